// Keeps a workspace for each thread between calls, so that repeated calls allocate nothing.
#pragma once

#include <pthread.h>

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
  thread_loan() : object_(take_kept()) {
    if (!object_) {
      object_ = std::make_unique<T>();
    }
  }
  thread_loan(const thread_loan&) = delete;
  thread_loan& operator=(const thread_loan&) = delete;

  ~thread_loan() {
    if (key() && pthread_getspecific(*key()) == nullptr &&
        object_->memory() <= tuning::kept_workspace_bytes &&
        pthread_setspecific(*key(), object_.get()) == 0) {
      [[maybe_unused]] const T* const kept = object_.release();
    }
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

  // Frees the calling thread's.
  static void trim() noexcept { take_kept(); }

 private:
  // A key rather than a thread_local: the main thread's thread_locals are destroyed before static
  // objects, whose destructors may call cbx.
  static const std::optional<pthread_key_t>& key() noexcept {
    static const auto made = []() -> std::optional<pthread_key_t> {
      pthread_key_t fresh{};
      const auto destroy = [](void* kept) { delete static_cast<T*>(kept); };
      return pthread_key_create(&fresh, destroy) == 0 ? std::optional(fresh) : std::nullopt;
    }();
    return made;
  }

  static std::unique_ptr<T> take_kept() noexcept {
    void* const kept = key() ? pthread_getspecific(*key()) : nullptr;
    if (kept != nullptr) {
      pthread_setspecific(*key(), nullptr);
    }
    return std::unique_ptr<T>(static_cast<T*>(kept));
  }

  std::unique_ptr<T> object_;
};

}  // namespace cbx::impl
