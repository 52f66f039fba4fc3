#include "execute/pipeline.hpp"

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

constexpr std::size_t waves_with_workers = tuning::waves_in_flight / 2;

stores packing_stores(const step& work) {
  if (!is_staged(work.src)) {
    return stores_for(work.bytes);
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

  // Host functions do the packing, so nothing overlaps, and outside a graph one slice serves all.
  void run_in_stream(bool upload) {
    lane& only = lanes_.front();
    while (!source_.done()) {
      const std::size_t most = out_.slice_size();
      only.lease = out_.take_staging(source_.room_wanted(most, most), when_full::reuse_at_once);
      only.contents = source_.cut(0, only.lease.memory());
      auto task = out_.new_task();
      source_.give_packing(0, stores_, *task);
      only.lease.will_use(only.contents.used);
      source_.write_table(0, only.lease);
      if (upload) {
        out_.defer(std::move(task), worker_count_);
        submit(only);
      } else {
        submit(only);
        out_.defer(std::move(task), worker_count_);
      }
      only.lease.fence();
      only.lease.release();
    }
  }

 private:
  struct lane {
    staging_lease lease;
    wave_source::contents contents{};
    thread_pool::job job;  // last, so that after a failure it ends before the lease does
  };

  lane& lane_of(std::size_t wave) { return lanes_[wave % tuning::waves_in_flight]; }
  [[nodiscard]] std::size_t index_of(const lane& one) const {
    return static_cast<std::size_t>(&one - lanes_.data());
  }

  // False if there is no further wave, or no staging for it until an earlier one is retired.
  bool start() {
    if (source_.done()) {
      return false;
    }
    lane& next = lane_of(started_);
    next.lease = out_.take_staging(source_.room_wanted(target_, out_.slice_size()),
                                   started_ == retired_ ? when_full::wait : when_full::give_up);
    if (!next.lease) {
      return false;
    }
    next.contents = source_.cut(index_of(next), next.lease.memory());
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
  stores stores_;
  unsigned worker_count_;
  std::size_t target_;
  std::array<lane, tuning::waves_in_flight> lanes_;
  std::size_t started_ = 0;
  std::size_t retired_ = 0;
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
