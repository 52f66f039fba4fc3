// One short run, such as the scalars of a mapping, is packed by a plain loop and makes one driver
// copy. An upload needs no staging, since the driver takes a small pageable source as it is.
#include <cstring>

#include "execute/methods.hpp"
#include "execute/stream_queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

[[gnu::hot]] bool is_one_short_run(const step& work, const plan_rules& rules) {
  const bool upload = work.dst == access_mode::device && work.src == access_mode::during_call;
  return work.runs.size() == 1 && work.bytes <= tuning::short_run_bytes &&
         (upload ? rules.driver_reads_pageable : work.dst == access_mode::during_call);
}

bool upload_run(stream_queue& out, const step& work) {
  const run whole = work.runs.front();
  std::byte* const packed = out.workspace().bytes.room(whole.size);
  std::memset(packed, 0, whole.size);
  for (const chunk& one : work.chunks) {
    copy_cached(packed + (address_of(one.dst) - whole.begin),
                static_cast<const std::byte*>(one.src), one.size);
  }
  return out.transfer_pageable({pointer_to(whole.begin), packed, whole.size});
}

void download_run(stream_queue& out, const step& work) {
  const run whole = work.runs.front();
  staging_lease lease = out.take_staging(whole.size, when_full::wait);
  const chunk transfer{lease.memory().host, pointer_to(whole.begin), whole.size};
  lease.will_use(whole.size);
  out.transfer({&transfer, 1}, false);
  lease.wait(true);
  const std::byte* const packed = lease.memory().host;
  for (const chunk& one : work.chunks) {
    copy_cached(static_cast<std::byte*>(one.dst), packed + (address_of(one.src) - whole.begin),
                one.size);
  }
}

[[gnu::hot]] void copy_short_run(stream_queue& out, const step& work) {
  if (!on_device(work.dst)) {
    download_run(out, work);
  } else if (!upload_run(out, work)) {
    out.fall_back(work, work.chunks);
    return;
  }
  cbx_report& report = out.result().report;
  ++report.runs;
  report.coalesced_chunks += work.count;
  report.staged_bytes += work.bytes;
}

[[gnu::hot]] double short_run_cost(const step& work, const plan_rules& rules) {
  return driver_cost<false>(work, rules) - (on_device(work.dst) ? tuning::staging_us : 0);
}

}  // namespace

constinit const method short_run{.summary = "one driver copy",
                                 .reported = route::coalesce,
                                 .takes = payload::runs,
                                 .applies = is_one_short_run,
                                 .cost = short_run_cost,
                                 .run = copy_short_run,
                                 .fallback = &run_copies};

}  // namespace cbx::impl::methods
