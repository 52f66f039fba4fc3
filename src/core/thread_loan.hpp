// Keeps a workspace for each thread between calls, so that repeated calls allocate nothing.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <optional>

#include "core/tuning.hpp"
#include "core/types.hpp"

namespace cbx::impl {

// Borrows the calling thread's own T, with the buffers that earlier calls grew, so that a steady
// state allocates nothing. T says how much it holds in `memory()`.
template <class T>
class thread_loan {
 public:
  thread_loan() : home_(own_slot()), object_(home_ != nullptr ? home_->take() : nullptr) {
    if (!object_) {
      object_ = std::make_unique<T>();
    }
  }
  thread_loan(const thread_loan&) = delete;
  thread_loan& operator=(const thread_loan&) = delete;

  ~thread_loan() {
    // Other threads only ever empty the slot, so it cannot fill between the load and the store.
    if (home_ != nullptr && home_->kept.load(std::memory_order_relaxed) == nullptr &&
        object_->memory() <= tuning::kept_workspace_bytes) {
      home_->kept.store(object_.release(), std::memory_order_release);
    }
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

  // Frees every thread's T, apart from those that are on loan now.
  static void trim() noexcept {
    for (slot* one = slots_.load(); one != nullptr; one = one->next) {
      one->take();
    }
  }

 private:
  // Where one thread keeps its T between calls. When the thread ends, another may claim the slot.
  struct alignas(cache_line) slot {
    std::atomic<T*> kept{nullptr};
    std::atomic<bool> claimed{true};
    slot* next = nullptr;

    std::unique_ptr<T> take() noexcept { return std::unique_ptr<T>(kept.exchange(nullptr)); }
  };

  // A key rather than a thread_local: the main thread's thread_locals are destroyed before static
  // objects, whose destructors may call cbx.
  static const std::optional<pthread_key_t>& key() noexcept {
    static const auto made = []() -> std::optional<pthread_key_t> {
      pthread_key_t fresh{};
      const auto vacate = [](void* own) {
        static_cast<slot*>(own)->take();
        static_cast<slot*>(own)->claimed = false;
      };
      return pthread_key_create(&fresh, vacate) == 0 ? std::optional(fresh) : std::nullopt;
    }();
    return made;
  }

  static slot& claim_slot() {
    for (slot* one = slots_.load(); one != nullptr; one = one->next) {
      if (!one->claimed && !one->claimed.exchange(true)) {
        return *one;
      }
    }
    auto* const added = new slot;
    added->next = slots_.load();
    while (!slots_.compare_exchange_weak(added->next, added)) {
    }
    return *added;
  }

  // Null if the system has no room for the key or its value. Nothing is then kept between calls.
  static slot* own_slot() {
    const std::optional<pthread_key_t>& made = key();
    if (!made) {
      return nullptr;
    }
    if (void* const known = pthread_getspecific(*made)) [[likely]] {
      return static_cast<slot*>(known);
    }
    slot& own = claim_slot();
    if (pthread_setspecific(*made, &own) != 0) {
      own.claimed = false;
      return nullptr;
    }
    return &own;
  }

  static inline constinit std::atomic<slot*> slots_{nullptr};  // only grows, so it needs no lock

  slot* home_;
  std::unique_ptr<T> object_;
};

}  // namespace cbx::impl
