#include "execute/recording.hpp"

#include <algorithm>

#include "copy/chunks.hpp"

namespace cbx::impl {
namespace {

// Past this many streams, a new one takes over the event of one that is done.
constexpr std::size_t uses_kept = 16;

}  // namespace

cbx_stream recording_store::stream() {
  if (stream_ == nullptr) {
    cbx_stream none = nullptr;
    cbx_stream made = context_.create_stream();
    if (!stream_.compare_exchange_strong(none, made)) {
      context_.destroy_stream(made);
    }
  }
  return stream_;
}

void recording_store::retire(std::list<holdings>& dead) noexcept {
  const std::scoped_lock lock(mutex_);
  retired_.splice(retired_.end(), dead);
}

bool recording_store::try_freeing(holdings& dead) {
  // Each is forgotten before it is freed: a free that reports an error may still have happened.
  while (!dead.uses.empty()) {
    cbx_event last = dead.uses.back().last;
    if (!context_.event_done(last)) {
      return false;
    }
    dead.uses.pop_back();
    context_.destroy_event(last);
  }
  while (!dead.tables.empty()) {
    void* const table = dead.tables.back();
    dead.tables.pop_back();
    context_.release_in_stream(table, stream());
  }
  return true;
}

void recording_store::collect(std::size_t most_busy) {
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

void recording_store::trim() {
  collect(SIZE_MAX);
  if (stream_ != nullptr) {
    context_.sync_stream(stream_);
  }
}

address recording::add_table(call& self, const void* bytes, std::size_t size) {
  std::vector<void*>& tables = holdings_.front().tables;
  tables.reserve(tables.size() + 1);
  cbx_stream own = store_.stream();
  tables.push_back(self.target().allocate_in_stream(size, own));
  outcome unused;
  call upload(own,
              {.when = order::during_call,
               .dst_promise = space::device,
               .src_promise = space::pageable,
               .preferred = route::async},
              {}, unused);
  const chunk table{tables.back(), bytes, size};
  copy_chunks(upload, {&table, 1});
  self.target().sync_stream(own);
  return address_of(table.dst);
}

void recording::add_launch(const kernel& which, const void* arguments, unsigned blocks) {
  const auto* const bytes = static_cast<const std::byte*>(arguments);
  launches_.push_back({&which, blocks, {bytes, bytes + which.argument_size}});
}

recording_store::use& recording::use_by(call& self) {
  auto& uses = holdings_.front().uses;
  const std::uint64_t id = self.stream_id();
  auto found =
      std::find_if(uses.begin(), uses.end(), [&](const auto& one) { return one.stream_id == id; });
  if (found == uses.end() && uses.size() >= uses_kept) {
    found = std::find_if(uses.begin(), uses.end(),
                         [&](const auto& one) { return self.target().event_done(one.last); });
  }
  if (found == uses.end()) {
    uses.reserve(uses.size() + 1);
    return uses.emplace_back(recording_store::use{id, self.target().create_event()});
  }
  found->stream_id = id;
  return *found;
}

void recording::replay(call& self) {
  const auto launch_all = [&] {
    for (const launch& one : launches_) {
      self.launch(*one.which, one.arguments.data(), one.blocks);
    }
  };
  if (holdings_.front().tables.empty()) {
    launch_all();
    return;
  }
  if (self.capturing()) {
    self.graph().keep(shared_from_this());
    launch_all();
    return;
  }
  // The launches are made without the lock, since a full queue can hold one up.
  const auto fence = [&] {
    const std::scoped_lock lock(mutex_);
    self.target().record_event(use_by(self).last, self.stream());
  };
  try {
    launch_all();
    fence();
  } catch (...) {
    // Without a fence, only the stream itself can say when the tables are free.
    if (self.result().queued) {
      self.target().sync_stream(self.stream());
    }
    throw;
  }
}

}  // namespace cbx::impl
