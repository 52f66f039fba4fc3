// A context's spare events. Creating one can block, as allocating can (see allocator_thread.hpp).
#pragma once

#include <mutex>
#include <vector>

#include "backend/backend.hpp"

namespace cbx::impl {

class event_pool {
 public:
  explicit event_pool(context& owner) : context_(owner) {}

  [[nodiscard]] std::size_t spare() const { return count_; }
  // Creates events until that many are spare.
  void stock(std::size_t count);
  // A spare event, or else a new one.
  [[nodiscard]] cbx_event take();
  void give(cbx_event event) noexcept;
  // Destroys the spare ones.
  void trim();

 private:
  cbx_event try_take();
  cbx_event create();

  context& context_;
  std::mutex mutex_;
  std::vector<cbx_event> spare_;  // has room for all that exist, so that `give` cannot fail
  std::atomic<std::size_t> existing_{0};
  std::atomic<std::size_t> count_{0};
};

}  // namespace cbx::impl
