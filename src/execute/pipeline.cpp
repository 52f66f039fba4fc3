#include "execute/pipeline.hpp"

#include <utility>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

constexpr std::size_t waves_with_workers = tuning::waves_in_flight / 2;

stores packing_stores(const step& work) {
  if (!is_staged(work.src)) {
    return work.how->uses_scratch ? stores::draining : stores_for(work.bytes);
  }
  // The GPU reads staging more slowly from a core's own cache than from anywhere else.
  const bool by_kernel = work.how->reported == route::kernel && !work.how->uses_scratch;
  return by_kernel && work.bytes >= tuning::last_level_upload_bytes ? stores::last_level
                                                                    : stores::streaming;
}

// A row costs the CPU a fraction of what a chunk does, since there is no list to read.
std::size_t items_of(const step& work) {
  return work.kind == payload::rows ? work.count / tuning::rows_for_an_item : work.count;
}

class pipeline {
 public:
  pipeline(stream_queue& out, wave_source& source, const step& work)
      : out_(out),
        source_(source),

        may_pack_late_(out.may_read_late() && is_staged(work.src)),
        stores_(packing_stores(work)),
        worker_count_(out.workers().count_for(items_of(work), work.bytes)),
        target_(std::max(
            worker_count_ != 0 ? tuning::smallest_shared_wave_bytes : tuning::smallest_wave_bytes,
            round_up(work.bytes / tuning::waves_for_a_step, tuning::pack_part_bytes))) {}

  // Workers pack later waves while this thread finishes and queues the oldest.
  void upload_now() {
    const std::size_t depth = worker_count_ != 0 ? waves_with_workers : 1;
    out_.workers().pool.wake(worker_count_);
    while (!source_.done() || retired_ != started_) {
      while (started_ - retired_ < depth && start()) {
        lane& newest = lane_of(started_ - 1);
        source_.write_table(index_of(newest), newest.lease);
        newest.job.start(out_.workers().pool, source_.packing(index_of(newest), stores_),
                         worker_count_);
      }
      if (retired_ == started_) {
        // Staging is at its cap, and the caller would rather not wait.
        source_.pack_in_stream();
        run_in_stream(true);
        return;
      }
      lane& oldest = lane_of(retired_++);
      oldest.job.finish();
      submit(oldest);
      oldest.lease.fence();
      oldest.lease.release();
    }
  }

  // Transfers run ahead; each wave is drained as it lands, while this thread waits for the next.
  void download_now() {
    std::size_t landed = 0;
    while (!source_.done() || retired_ != started_) {
      while (started_ - retired_ < tuning::waves_in_flight && start()) {
        lane& newest = lane_of(started_ - 1);
        source_.write_table(index_of(newest), newest.lease);
        submit(newest);
        if (!source_.done()) {
          newest.lease.fence();
        }
        out_.workers().pool.wake(worker_count_);
      }
      if (landed != started_) {
        lane& next = lane_of(landed++);
        // Waiting for the stream itself spares the last wave its event.
        next.lease.wait(source_.done() && landed == started_);
        next.job.start(out_.workers().pool, source_.packing(index_of(next), stores_),
                       worker_count_);
      }
      if (landed == started_ || landed - retired_ >= waves_with_workers || worker_count_ == 0) {
        lane& oldest = lane_of(retired_++);
        oldest.job.finish();
        oldest.lease.release();
      }
    }
  }

  // Tasks do the packing. Two leases take turns, so that the CPU works on one wave while the other
  // is transferred.
  void run_in_stream(bool upload) {
    // A graph's host functions overlap nothing, so it gets as few as it can.
    target_ =
        std::max(target_, out_.capturing() ? out_.slab_size() : tuning::smallest_task_wave_bytes);
    try {
      upload ? upload_in_stream() : download_in_stream();
      out_.await_task(out_.last_task());
    } catch (...) {
      // No task may outlive the leases.
      out_.cancel_tasks();
      throw;
    }
    for (lane& one : std::span(lanes_).first(2)) {
      one.lease.fence();
    }
  }

 private:
  struct lane {
    staging_lease lease;
    wave_source::contents contents{};
    stream_queue::task_ticket task = 0;  // the last that uses the lease
    thread_pool::job job;  // last, so that after a failure it ends before the lease does
  };

  lane& lane_of(std::size_t wave) { return lanes_[wave % tuning::waves_in_flight]; }
  [[nodiscard]] std::size_t index_of(const lane& one) const {
    return static_cast<std::size_t>(&one - lanes_.data());
  }

  void upload_in_stream() {
    lane* packing = nullptr;
    const auto send = [&] {
      out_.await_task(packing->task);
      submit(*std::exchange(packing, nullptr));
    };
    while (!source_.done()) {
      lane& next = lane_in_stream();
      if (&next == packing) {
        send();
      }
      cut_in_stream(next);
      next.task = start_packing(next);
      if (packing != nullptr) {
        send();
      }
      packing = &next;
    }
    send();
  }

  // A wave's table is written before the wave ahead of it is drained, so that its transfer waits
  // only for the table.
  void download_in_stream() {
    lane* landing = nullptr;
    while (!source_.done()) {
      lane& next = lane_in_stream();
      if (&next == landing) {
        start_packing(*std::exchange(landing, nullptr));
      }
      cut_in_stream(next);
      const stream_queue::task_ticket lease_is_ready = out_.last_task();
      if (landing != nullptr) {
        start_packing(*landing);
      }
      out_.await_task(lease_is_ready);
      submit(next);
      landing = &next;
    }
    start_packing(*landing);
  }

  // The lane for the next wave: the other of the two, if that has or can get a lease. A graph gets
  // new memory for each wave.
  lane& lane_in_stream() {
    lane& next = lanes_[turn_ % 2];
    if (next.lease && !out_.capturing()) {
      next.lease.share();
    } else {
      next.lease =
          out_.take_staging(source_.room_wanted(target_, out_.slab_size()),
                            turn_ == 0 ? when_full::reuse_at_once : when_full::reuse_or_give_up,
                            tuning::smallest_wave_bytes);
    }
    ++turn_;
    return next.lease ? next : lane_in_stream();
  }

  void cut_in_stream(lane& next) {
    cut(next);
    next.lease.will_use(next.contents.used);
    source_.write_table(index_of(next), next.lease);
  }

  stream_queue::task_ticket start_packing(const lane& one) {
    auto task = out_.new_task();
    source_.give_packing(index_of(one), stores_, *task);
    return out_.start_task(std::move(task), worker_count_);
  }

  void cut(lane& next) {
    pinned_block room = next.lease.memory();
    room.size = source_.room_wanted(target_, room.size);
    next.contents = source_.cut(index_of(next), room);
  }

  // False if there is no further wave, or no staging for it until an earlier one is retired.
  bool start() {
    if (source_.done()) {
      return false;
    }
    lane& next = lane_of(started_);
    const bool waits = started_ == retired_ && !may_pack_late_;
    next.lease = out_.take_staging(source_.room_wanted(target_, out_.slab_size()),
                                   waits ? when_full::wait : when_full::give_up,
                                   tuning::smallest_wave_bytes);
    if (!next.lease) {
      return false;
    }
    cut(next);
    ++started_;
    return true;
  }

  void submit(lane& one) {
    one.lease.will_use(one.contents.used);
    source_.submit(index_of(one));
    out_.result().report.staged_bytes += one.contents.payload;
  }

  stream_queue& out_;
  wave_source& source_;

  bool may_pack_late_;
  stores stores_;
  unsigned worker_count_;
  std::size_t target_;
  std::array<lane, tuning::waves_in_flight> lanes_;
  std::size_t started_ = 0;
  std::size_t retired_ = 0;
  std::size_t turn_ = 0;  // of the two lanes that work in stream order
};

}  // namespace

void run_pipeline(stream_queue& out, wave_source& source, const step& work) {
  pipeline line(out, source, work);
  const bool upload = is_staged(work.src);
  if ((upload ? work.src : work.dst) == access_mode::in_stream) {
    line.run_in_stream(upload);
  } else if (upload) {
    line.upload_now();
  } else {
    line.download_now();
  }
}

}  // namespace cbx::impl
