#include "backend/residents.hpp"

#include <mutex>
#include <vector>

#include "core/immortal.hpp"

namespace cbx::impl {
namespace {

struct registry {
  std::mutex mutex;
  std::vector<resident*> members;
  unsigned pauses = 0;
};

}  // namespace

void enlist(resident& member) {
  auto& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  all.members.push_back(&member);
  if (all.pauses != 0) {
    member.pause();
  }
}

void delist(resident& member) noexcept {
  auto& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  std::erase(all.members, &member);
}

residents_paused::residents_paused() {
  auto& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  if (all.pauses++ == 0) {
    for (resident* member : all.members) {
      member->pause();
    }
  }
}

residents_paused::~residents_paused() {
  auto& all = immortal<registry>();
  const std::scoped_lock lock(all.mutex);
  if (--all.pauses == 0) {
    for (resident* member : all.members) {
      member->resume();
    }
  }
}

}  // namespace cbx::impl
