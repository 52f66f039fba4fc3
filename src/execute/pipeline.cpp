#include "execute/pipeline.hpp"

namespace cbx::impl {
namespace {

// The first wave's packing and the last one's transfer overlap nothing, so a call is cut into
// several; but each costs about 5 microseconds to queue.
constexpr std::size_t waves_for_a_call = 8;

constexpr std::size_t waves_with_workers = waves_in_flight / 2;

constexpr std::size_t smallest_shared_wave = 512 * kib;

// Smaller tables are written before a worker could wake.
constexpr std::size_t shared_tables_from = 3 * mib / 2;

// Beyond a core's own cache.
constexpr std::size_t streaming_calls_from = 2 * mib;

// The GPU reads staging faster from memory than from a core's own cache. A kernel reads it 6 to 18%
// faster still from the shared cache, where a call this long has pushed most of it by then. The
// copy engine does not.
constexpr std::size_t last_level_from = 8 * mib;

stores packing_stores(const pipeline_load& load) {
  if (!load.upload) {
    return stores_for(load.bytes);
  }
  return load.by_kernel && load.bytes >= last_level_from ? stores::last_level : stores::streaming;
}

class pipeline {
 public:
  pipeline(call& self, wave_source& source, const pipeline_load& load)
      : call_(self),
        source_(source),
        stores_(packing_stores(load)),
        helpers_(self.workers_for(load.items, load.bytes)),
        target_(std::max(helpers_ != 0 ? smallest_shared_wave : smallest_wave,
                         round_up(load.bytes / waves_for_a_call, pack_part))) {}

  // Workers pack later waves while this thread finishes and queues the oldest.
  void upload_now() {
    const std::size_t depth = helpers_ != 0 ? waves_with_workers : 1;
    call_.workers().wake(helpers_);
    while (!source_.done() || retired_ != started_) {
      while (started_ - retired_ < depth && start()) {
        lane& newest = lane_of(started_ - 1);
        source_.write_table(index_of(newest), newest.lease);
        newest.job.start(call_.workers(), source_.packing(index_of(newest), stores_), helpers_);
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
      while (started_ - retired_ < waves_in_flight && start()) {
        lane& newest = lane_of(started_ - 1);
        source_.write_table(index_of(newest), newest.lease);
        submit(newest);
        if (!source_.done()) {
          newest.lease.fence();
        }
        call_.workers().wake(helpers_);
      }
      if (landed != started_) {
        lane& next = lane_of(landed++);
        // Waiting for the stream itself spares the last wave its event.
        next.lease.wait(source_.done() && landed == started_);
        next.job.start(call_.workers(), source_.packing(index_of(next), stores_), helpers_);
      }
      if (landed == started_ || landed - retired_ >= waves_with_workers || helpers_ == 0) {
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
      const std::size_t most = call_.slice_size();
      only.lease = call_.take_staging(source_.room_wanted(most, most), when_full::reuse_at_once);
      only.contents = source_.cut(0, only.lease.memory());
      auto task = call_.new_task();
      source_.give_packing(0, stores_, *task);
      only.lease.will_use(only.contents.used);
      source_.write_table(0, only.lease);
      if (upload) {
        call_.defer(std::move(task), helpers_);
        submit(only);
      } else {
        submit(only);
        call_.defer(std::move(task), helpers_);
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

  lane& lane_of(std::size_t wave) { return lanes_[wave % waves_in_flight]; }
  [[nodiscard]] std::size_t index_of(const lane& one) const {
    return static_cast<std::size_t>(&one - lanes_.data());
  }

  // False if there is no further wave, or no staging for it until an earlier one is retired.
  bool start() {
    if (source_.done()) {
      return false;
    }
    lane& next = lane_of(started_);
    next.lease = call_.take_staging(source_.room_wanted(target_, call_.slice_size()),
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
    call_.result().report.staged_bytes += one.contents.payload;
  }

  call& call_;
  wave_source& source_;
  stores stores_;
  unsigned helpers_;
  std::size_t target_;
  std::array<lane, waves_in_flight> lanes_;
  std::size_t started_ = 0;
  std::size_t retired_ = 0;
};

}  // namespace

stores stores_for(std::size_t bytes) {
  return bytes >= streaming_calls_from ? stores::streaming : stores::cached;
}

void write_staging(call& self, const staging_lease& lease, const chunk& bytes) {
  if (bytes.size == 0) {
    return;
  }
  if (lease.writable()) {
    const auto copy_parts = [](const void* data, std::size_t first, std::size_t last) noexcept {
      const chunk& whole = *static_cast<const chunk*>(data);
      const chunk part = part_of(whole, first * pack_part,
                                 std::min(last * pack_part, whole.size) - first * pack_part);
      copy_on_host({&part, 1}, stores::streaming);
    };
    thread_pool::job job;
    job.start(self.workers(), {copy_parts, &bytes, divide_up(bytes.size, pack_part), bytes.size},
              bytes.size >= shared_tables_from ? self.workers_for(0, bytes.size) : 0);
    return;
  }
  auto task = self.new_task();
  task->copies.push({bytes.dst, task->keep(bytes.src, bytes.size), bytes.size});
  task->work = copying(task->copies.view(), bytes.size, stores::streaming);
  self.defer(std::move(task), 0);
}

void run_pipeline(call& self, wave_source& source, const pipeline_load& load) {
  pipeline line(self, source, load);
  if (load.host == access_mode::in_stream) {
    line.run_in_stream(load.upload);
  } else if (load.upload) {
    line.upload_now();
  } else {
    line.download_now();
  }
}

}  // namespace cbx::impl
