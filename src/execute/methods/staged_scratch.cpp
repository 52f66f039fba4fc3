// A large staged step crosses the bus by copy engine, a wave at a time, and a kernel scatters or
// gathers each wave within the device. The waves are those of the staged kernel methods, which here
// see a copy of their staging in scratch.
#include "execute/methods.hpp"
#include "execute/methods/kernel_waves.hpp"
#include "execute/scratch_relay.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

class scratch_waves final : public wave_source {
 public:
  scratch_waves(stream_queue& out, wave_source& inner, scratch_relay& relay, bool upload)
      : out_(out), inner_(inner), relay_(relay), upload_(upload) {}

  [[nodiscard]] bool done() const override { return inner_.done(); }
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    const std::size_t larger = target * tuning::waves_for_a_step / tuning::scratch_waves_for_a_step;
    return inner_.room_wanted(std::max(larger, tuning::smallest_scratch_wave_bytes), most);
  }

  // Tasks are ordered with the caller's stream, and not with the relay's.
  void pack_in_stream() override { bypassed_ = true; }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    if (bypassed_) {
      return inner_.cut(lane, staging);
    }
    const pinned_block mirrored{staging.host, relay_.region_of(waves_++), staging.size};
    lanes_[lane] = {mirrored, inner_.cut(lane, mirrored)};
    return lanes_[lane].held;
  }

  void write_table(std::size_t lane, const staging_lease& lease) override {
    inner_.write_table(lane, lease);
  }
  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    return inner_.packing(lane, how);
  }
  void give_packing(std::size_t lane, stores how, host_task& task) const override {
    inner_.give_packing(lane, how, task);
  }

  void submit(std::size_t lane) override {
    if (bypassed_) {
      inner_.submit(lane);
      return;
    }
    const mirror& wave = lanes_[lane];
    const chunk up{pointer_to(wave.memory.device), wave.memory.host, wave.held.used};
    const std::size_t table = wave.held.table_offset;
    const auto launch = [&] { inner_.submit(lane); };
    if (upload_) {
      relay_.pass([&] { out_.transfer({&up, 1}, false); }, launch);
      return;
    }
    const chunk down{wave.memory.host, up.dst, table};
    // A kernel that read its table across the busy bus would take half as long again.
    const auto gather = [&] {
      out_.transfer_table(part_of(up, table, up.size - table));
      launch();
    };
    relay_.pass(gather, [&] { out_.transfer({&down, 1}, false); });
  }

 private:
  struct mirror {
    pinned_block memory;  // the staging, and its region of scratch
    contents held{};
  };

  stream_queue& out_;
  wave_source& inner_;
  scratch_relay& relay_;
  bool upload_;
  bool bypassed_ = false;
  std::size_t waves_ = 0;
  std::array<mirror, tuning::waves_in_flight> lanes_{};
};

void copy_through_scratch(stream_queue& out, const step& work) {
  const bool upload = on_device(work.dst);
  scratch_relay relay(out, !upload);
  if (!relay) {
    out.fall_back(work, work.chunks);
    return;
  }
  const auto with_waves = work.kind == payload::rows ? with_row_waves
                          : is_even(work)            ? with_slot_waves
                                                     : with_table_waves;
  with_waves(out, work, [&](wave_source& inner) {
    scratch_waves waves(out, inner, relay, upload);
    run_pipeline(out, waves, work);
  });
}

// Packing in stream order would come between the two streams.
[[gnu::hot]] bool is_staged_during_call(const step& work, const plan_rules& /*rules*/) {
  return work.bytes > tuning::smallest_scratch_wave_bytes && work.crosses_bus() &&
         (work.dst == access_mode::during_call || work.src == access_mode::during_call);
}

constexpr const char* scratch_summary =
    "through staging, across the bus by driver copies, and through scratch";

}  // namespace

constinit const method staged_scratch{.summary = scratch_summary,
                                      .reported = route::kernel,
                                      .takes = payload::chunks,
                                      .applies = is_staged_during_call,
                                      .cost = scratch_cost,
                                      .run = copy_through_scratch,
                                      .fallback = &staged_slots,
                                      .uses_scratch = true};

constinit const method staged_row_scratch{.summary = scratch_summary,
                                          .reported = route::kernel,
                                          .takes = payload::rows,
                                          .applies = is_staged_during_call,
                                          .cost = scratch_cost,
                                          .run = copy_through_scratch,
                                          .fallback = &staged_row_kernel,
                                          .uses_scratch = true};

}  // namespace cbx::impl::methods
