#include "execute/recording.hpp"

#include <algorithm>

#include "execute/methods.hpp"

namespace cbx::impl {

void recorder::execute(const step& work) {
  // A step that gave everything to its fallback left no launch.
  if (!into_.steps_.empty() && into_.steps_.back().launches.empty()) {
    into_.steps_.pop_back();
  }
  into_.steps_.push_back(
      {{work.dst, work.src, work.kind, work.how, work.count, work.bytes, work.largest}, {}});
  into_.steps_.back().totals.narrow = work.narrow;
  work.how->launch(*this, work);
}

void recorder::launch(const kernel& which, const void* arguments, const launch_grid& grid) {
  const auto* const bytes = static_cast<const std::byte*>(arguments);
  into_.steps_.back().launches.push_back({&which, grid, {bytes, bytes + which.argument_size}});
}

bool recorder::with_table(std::size_t size, table_writer write, function_ref<void(address)> use) {
  const auto table = std::make_unique_for_overwrite<std::byte[]>(size);
  if (!write(table.get())) {
    return false;
  }
  std::vector<void*>& tables = into_.holdings_.front().tables;
  tables.reserve(tables.size() + 1);
  cbx_stream own = into_.store_.stream();
  tables.push_back(target().allocate_in_stream(size, own));
  // A kernel uploads it, because the copy engines may be busy with other streams' copies.
  const chunk whole{tables.back(), table.get(), size};
  step upload = step_of(group_of(access_mode::device, access_mode::during_call, {&whole, 1}));
  upload.how = &methods::staged_table;
  outcome unused;
  stream_queue out(resources(), own, {}, unused);
  upload.how->run(out, upload);
  cbx_event& uploaded = into_.holdings_.front().uploaded;
  uploaded = uploaded != nullptr ? uploaded : resources().state.events.take();
  target().record_event(uploaded, own);
  use(address_of(tables.back()));
  return true;
}

table_store::use& recording::use_by(stream_queue& out) {
  auto& uses = holdings_.front().uses;
  const std::uint64_t id = out.stream_id();
  auto found =
      std::find_if(uses.begin(), uses.end(), [&](const auto& one) { return one.stream_id == id; });
  if (found == uses.end() && uses.size() >= tuning::plan_events) {
    found = std::find_if(uses.begin(), uses.end(),
                         [&](const auto& one) { return out.target().event_done(one.last); });
  }
  if (found == uses.end()) {
    uses.reserve(uses.size() + 1);
    return uses.emplace_back(table_store::use{id, out.resources().state.events.take()});
  }
  found->stream_id = id;
  return *found;
}

void recording::follow_upload(stream_queue& out) {
  cbx_event uploaded = holdings_.front().uploaded;
  if (is_uploaded_ || out.target().event_done(uploaded)) {
    is_uploaded_ = true;
  } else if (out.capturing()) {
    // A graph cannot depend on work outside it.
    out.target().sync_event(uploaded);
  } else {
    out.target().wait_event(out.stream(), uploaded);
  }
}

void recording::replay(stream_queue& out) {
  const auto launch_all = [&] {
    for (const recorded_step& work : steps_) {
      out.result().begin(work.totals);
      for (const recorded_launch& one : work.launches) {
        out.launch(*one.which, one.arguments.data(), one.grid);
      }
    }
  };
  if (holdings_.front().tables.empty()) {
    launch_all();
    return;
  }
  follow_upload(out);
  if (out.capturing()) {
    out.graph().keep(shared_from_this());
    launch_all();
    return;
  }
  try {
    // The launches are made without the lock, since a full driver queue can hold one up.
    launch_all();
    const std::scoped_lock lock(mutex_);
    out.target().record_event(use_by(out).last, out.stream());
  } catch (...) {
    // With no event, only the stream itself can say when the tables are free.
    if (out.result().queued) {
      out.target().sync_stream(out.stream());
    }
    throw;
  }
}

}  // namespace cbx::impl
