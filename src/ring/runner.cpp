#include "ring/runner.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "backend/kernels/images.hpp"
#include "core/error.hpp"
#include "ring/builtin.hpp"

namespace cbx::impl::rings {
namespace {

class stream_runner final : public runner {
 public:
  stream_runner(context& owner, const launch_order& order) : owner_(owner), order_(order) {
    const binding bound(owner_);
    stream_ = owner_.create_stream();
  }

  ~stream_runner() override {
    try {
      require_context();
      const binding bound(owner_);
      owner_.destroy_stream(stream_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The stream went with its context.
    }
  }

  void launch() override {
    require_context();
    const binding bound(owner_);
    if (order_.function == nullptr) {
      owner_.launch(builtin_image.kernels[0], {1, order_.threads}, &order_.port, stream_);
    } else if (const auto code =
                   order_.function(order_.port, order_.threads, stream_, order_.user_data)) {
      fail(CBX_ERROR_DRIVER, "the launch function returned {}", code);
    }
  }

  bool idle() override {
    require_context();
    const binding bound(owner_);
    return owner_.stream_done(stream_);
  }

 private:
  void require_context() const {
    if (!active_backend().is_alive(owner_)) {
      fail(CBX_ERROR_DRIVER, "its context was reset or destroyed");
    }
  }

  context& owner_;
  launch_order order_;
  cbx_stream stream_ = nullptr;
};

// A launch on the host back end returns only when its kernel ends, so a thread of its own makes the
// launches.
class thread_runner final : public runner {
 public:
  thread_runner(context& owner, const launch_order& order)
      : stream_(owner, order), thread_([this] { work(); }) {}

  ~thread_runner() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void launch() override {
    const std::lock_guard lock(mutex_);
    ++unfinished_;
    changed_.notify_one();
  }

  bool idle() override {
    const std::lock_guard lock(mutex_);
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    return unfinished_ == 0;
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (!failure_) {
      changed_.wait(lock, [this] { return closing_ || unfinished_ != 0; });
      if (closing_) {
        return;
      }
      lock.unlock();
      std::exception_ptr failure;
      try {
        stream_.launch();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      failure_ = failure;
      --unfinished_;
    }
  }

  stream_runner stream_;
  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned unfinished_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<runner> make_runner(context& owner, const launch_order& order) {
  if (owner.caps().synchronous) {
    return std::make_unique<thread_runner>(owner, order);
  }
  if (owner.caps().compute_capability < 70) {
    fail(CBX_ERROR_UNSUPPORTED, "rings need compute capability 7.0, and device {} has {}.{}",
         owner.device(), owner.caps().compute_capability / 10,
         owner.caps().compute_capability % 10);
  }
  const binding bound(owner);
  static_cast<void>(owner.load(copy_kernels));  // if they do not load, copies do without them
  if (order.function == nullptr) {
    if (const std::string& why_not = owner.load(builtin_image); !why_not.empty()) {
      fail(CBX_ERROR_UNSUPPORTED, "the built-in ring kernel cannot be loaded: {}", why_not);
    }
  }
  return std::make_unique<stream_runner>(owner, order);
}

}  // namespace cbx::impl::rings
