#include "memory/table_store.hpp"

#include <utility>

namespace cbx::impl {

cbx_stream table_store::stream() {
  if (stream_ == nullptr) {
    cbx_stream none = nullptr;
    cbx_stream made = context_.create_stream();
    if (!stream_.compare_exchange_strong(none, made)) {
      context_.destroy_stream(made);
    }
  }
  return stream_;
}

void table_store::retire(std::list<holdings>& dead) noexcept {
  const std::scoped_lock lock(mutex_);
  retired_.splice(retired_.end(), dead);
}

bool table_store::try_freeing(holdings& dead) {
  // Each is forgotten before it is freed: a free that reports an error may still have happened.
  while (!dead.uses.empty()) {
    cbx_event last = dead.uses.back().last;
    if (!context_.event_done(last)) {
      return false;
    }
    dead.uses.pop_back();
    events_.give(last);
  }
  if (dead.uploaded != nullptr) {
    events_.give(std::exchange(dead.uploaded, nullptr));
  }
  while (!dead.tables.empty()) {
    void* const table = dead.tables.back();
    dead.tables.pop_back();
    context_.release_in_stream(table, stream());
  }
  return true;
}

void table_store::collect(std::size_t most_busy) {
  std::list<holdings> dead;
  {
    const std::scoped_lock lock(mutex_);
    dead.swap(retired_);
  }
  try {
    // The busy ones go to the back, so that they cannot hide others from the next call.
    std::size_t busy = 0;
    for (std::size_t left = dead.size(); left != 0 && busy != most_busy; --left) {
      if (try_freeing(dead.front())) {
        dead.pop_front();
      } else {
        dead.splice(dead.end(), dead, dead.begin());
        ++busy;
      }
    }
  } catch (...) {
    retire(dead);
    throw;
  }
  retire(dead);
}

void table_store::trim() {
  collect(SIZE_MAX);
  if (stream_ != nullptr) {
    context_.sync_stream(stream_);
  }
}

}  // namespace cbx::impl
