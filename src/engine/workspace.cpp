#include "engine/workspace.hpp"

#include <pthread.h>

#include <optional>

namespace cbx::impl {
namespace {

// What one huge list needed is not kept for ever.
constexpr std::size_t most_kept = 64 * mib;

// A key rather than a thread_local: the main thread's thread_locals are destroyed before static
// objects, whose destructors may call cbx.
const std::optional<pthread_key_t>& key() noexcept {
  static const auto made = []() -> std::optional<pthread_key_t> {
    pthread_key_t fresh{};
    const auto destroy = [](void* kept) { delete static_cast<workspace*>(kept); };
    return pthread_key_create(&fresh, destroy) == 0 ? std::optional(fresh) : std::nullopt;
  }();
  return made;
}

std::unique_ptr<workspace> take_kept() noexcept {
  void* const kept = key() ? pthread_getspecific(*key()) : nullptr;
  if (kept != nullptr) {
    pthread_setspecific(*key(), nullptr);
  }
  return std::unique_ptr<workspace>(static_cast<workspace*>(kept));
}

}  // namespace

workspace_loan::workspace_loan() : workspace_(take_kept()) {
  if (!workspace_) {
    workspace_ = std::make_unique<workspace>();
  }
}

workspace_loan::~workspace_loan() {
  if (key() && pthread_getspecific(*key()) == nullptr &&
      workspace_->sorter.memory() + workspace_->steps.memory() <= most_kept &&
      pthread_setspecific(*key(), workspace_.get()) == 0) {
    [[maybe_unused]] const workspace* const kept = workspace_.release();
  }
}

void workspace_loan::trim() noexcept { take_kept(); }

}  // namespace cbx::impl
