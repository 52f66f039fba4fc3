#include "support/stalls.hpp"

#include <array>

namespace cbx::test {

waiting_host_function::waiting_host_function(const stream& in) {
  const auto wait = [](void* data) {
    auto& self = *static_cast<waiting_host_function*>(data);
    self.started_.set_value();
    self.release_.wait_for(gate::failure_deadline);
    self.waiting_ = false;
  };
  const std::future<void> started = started_.get_future();
  CUDA(cuLaunchHostFunc, 10000, in, wait, this);
  ending_.add([this, &in] {
    released_.set_value();
    TRY_CUDA(cuStreamSynchronize, 2000, in);
  });
  started.wait();
}

blocked_thread::blocked_thread() {
  std::promise<void> entering;
  const std::future<void> entered = entering.get_future();
  thread_ =
      std::jthread([this, entering = std::move(entering), context = ensure_context()]() mutable {
        const cleanup current = enter(context);
        std::array<char, 64> bytes{};
        entering.set_value();
        CUDA(cuMemcpyAsync, 4000, device_pointer(bytes.data()), device_pointer(source_.at(0)),
             bytes.size(), in_);
      });
  entered.wait();
  // Nothing shows when the thread has got as far as waiting.
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace cbx::test
