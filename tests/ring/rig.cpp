#include "rig.hpp"

#include <chrono>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "kernels.hpp"
#include "support/cuda.hpp"

namespace cbx::test {
namespace {

std::int32_t launch(void* port, std::uint32_t threads, cbx_stream stream, void* user_data) {
  const handler& commands = *static_cast<const handler*>(user_data);
  if (on_host()) {
    serve_ring_on_host(port, commands);
    return 0;
  }
  return launch_handler(port, 1, threads, stream, commands);
}

}  // namespace

block allocate(std::size_t size, std::uint32_t space) {
  void* memory = nullptr;
  check_cbx(cbx_alloc(size, space, &memory));
  return {static_cast<char*>(memory), cbx_free};
}

void copy_now(void* dst, const void* src, std::size_t size) {
  check_cbx(cbx_copy_bytes(dst, src, size, nullptr));
  check_cbx(cbx_stream_sync(nullptr));
}

void wait_for(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(patience_us);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("what the test waited for did not happen");
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

cbx_ring_options ring_options() {
  cbx_ring_options options{};
  options.struct_size = sizeof options;
  return options;
}

cbx_ring_command bare(std::uint32_t opcode, std::uint32_t flags, std::uint32_t threads) {
  return {nullptr, 0, opcode, flags, threads, 0};
}

cbx_ring_command echo_of(const std::string& text, std::uint32_t flags) {
  return {text.data(), text.size(), CBX_RING_ECHO, flags, 0, static_cast<uint32_t>(text.size())};
}

rig::rig(kernel which, cbx_ring_options options)
    : state_(allocate(sizeof(device_state), CBX_SPACE_DEVICE)),
      gate_(allocate(sizeof(gate), CBX_SPACE_PINNED)),
      handler_{reinterpret_cast<device_state*>(state_.get()), new(gate_.get()) gate{}} {
  if (which == kernel::tests) {
    copy_now(state_.get(), std::vector<char>(sizeof(device_state)).data(), sizeof(device_state));
    options.launch = launch;
    options.user_data = &handler_;
  }
  check_cbx(cbx_ring_create(&options, &ring_));
}

rig::~rig() {
  if (ring_ != nullptr) {
    open_gate();
    if (cbx_ring_destroy(ring_) != CBX_OK) {
      std::terminate();  // its kernel would go on using the memory freed here
    }
  }
}

cbx_ring* rig::release() { return std::exchange(ring_, nullptr); }

std::uint64_t rig::push(const cbx_ring_command& command) const {
  std::uint64_t ticket = 0;
  check_cbx(cbx_ring_push(ring_, &command, 1, patience_us, &ticket));
  return ticket;
}

answer rig::take() const {
  answer taken{};
  taken.data.resize(info().max_size);
  check_cbx(cbx_ring_wait(ring_, &taken, taken.data.data(), taken.data.size(), patience_us));
  taken.data.resize(taken.size);
  return taken;
}

answer rig::call(const cbx_ring_command& command) const {
  push(command);
  return take();
}

cbx_ring_info rig::info() const {
  cbx_ring_info now{};
  now.struct_size = sizeof now;
  check_cbx(cbx_ring_get_info(ring_, &now));
  return now;
}

void rig::hold() const {
  push(bare(op_hold));
  wait_for([this] { return ring_detail::load_acquire(handler_.door->entered) != 0; });
}

void rig::open_gate() const { ring_detail::store_released(handler_.door->open, 1); }

}  // namespace cbx::test
