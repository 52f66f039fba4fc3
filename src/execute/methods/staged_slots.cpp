// Staged chunks of about one size each get a slot of the same size in staging. A kernel moves them
// between the slots and the device, and its table follows the slots.
#include "execute/methods.hpp"
#include "execute/methods/kernel_waves.hpp"
#include "execute/offsets.hpp"
#include "execute/pipeline.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

class slot_waves final : public wave_source {
 public:
  slot_waves(stream_queue& out, const step& work)
      : out_(out),
        step_(work),
        slot_size_(round_up(work.largest, kernels::word_size)),
        writer_(work),
        uniform_(offset_writer::may_take(work)),
        rest_(work.chunks),
        bytes_left_(work.bytes) {}

  [[nodiscard]] bool done() const override { return rest_.empty(); }

  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    // Waves of one size, so that no short one is left over.
    const std::size_t waves =
        std::max<std::size_t>(1, (rest_.size() * each() + target / 2) / target);
    return std::min(divide_up(rest_.size(), waves), most / each()) * each();
  }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    const std::size_t count = staging.size / each();
    lanes_[lane] = {{rest_.data(), staging.host, slot_size_}, count, staging.device};
    rest_ = rest_.subspan(count);
    // Only the total is reported, so the last wave takes up what the mean leaves over.
    const std::size_t payload = done() ? bytes_left_ : step_.bytes / step_.chunks.size() * count;
    bytes_left_ -= payload;
    return {staging.size, payload, count * slot_size_};
  }

  void write_table(std::size_t lane, const staging_lease& lease) override {
    part& one = lanes_[lane];
    const chunk_span chunks(one.staged.chunks, one.count);
    std::byte* const place = one.staged.slots + one.count * slot_size_;
    one.by_offsets =
        uniform_ && out_.write_table(lease, place, one.count * sizeof(kernels::word_offsets),
                                     offset_job{writer_, chunks, out_.workers()});
    if (!one.by_offsets) {
      out_.write_table(lease, place, chunks.size_bytes(),
                       table_copy{out_.workers(), chunks.data(), chunks.size_bytes()});
    }
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    const auto run = how == stores::last_level  ? fill<stores::last_level>
                     : is_staged(step_.src)     ? fill<stores::streaming>
                     : how == stores::draining  ? drain<stores::draining>
                     : how == stores::streaming ? drain<stores::streaming>
                                                : drain<stores::cached>;
    return {run, &lanes_[lane].staged, lanes_[lane].count, lanes_[lane].count * slot_size_};
  }

  void give_packing(std::size_t lane, stores how, host_task& task) const override {
    slotted_chunks staged = lanes_[lane].staged;
    task.copies.append({staged.chunks, lanes_[lane].count});
    staged.chunks = task.copies.data();
    task.work = packing(lane, how);
    task.work.data = task.keep(&staged, sizeof staged);
  }

  void submit(std::size_t lane) override {
    const part& one = lanes_[lane];
    const address table = one.device + one.count * slot_size_;
    const std::size_t bytes = one.count * (step_.bytes / step_.count);
    if (one.by_offsets) {
      kernels::offset_arguments arguments{writer_.header(one.device), table};
      out_.launch_list(step_, arguments, one.count, bytes);
    } else {
      kernels::piece_arguments arguments{even_header(step_, one.device, one.device), table};
      out_.launch_list(step_, arguments, one.count, bytes);
    }
  }

 private:
  struct part {
    slotted_chunks staged;
    std::size_t count;
    address device;
    bool by_offsets = false;
  };

  template <stores How>
  static void fill(const void* data, std::size_t first, std::size_t last) noexcept {
    fill_slots(*static_cast<const slotted_chunks*>(data), first, last, How);
  }

  template <stores How>
  static void drain(const void* data, std::size_t first, std::size_t last) noexcept {
    drain_slots(*static_cast<const slotted_chunks*>(data), first, last, How);
  }

  [[nodiscard]] std::size_t each() const { return slot_size_ + sizeof(chunk); }

  stream_queue& out_;
  const step& step_;
  std::size_t slot_size_;
  offset_writer writer_;
  bool uniform_;
  chunk_span rest_;
  std::size_t bytes_left_;
  std::array<part, tuning::waves_in_flight> lanes_{};
};

[[gnu::hot]] bool fits_slots(const step& work, const plan_rules& /*rules*/) {
  return work.staged() && work.crosses_bus() && is_even(work);
}

}  // namespace

void with_slot_waves(stream_queue& out, const step& work, wave_user use) {
  slot_waves waves(out, work);
  use(waves);
}

constinit const method staged_slots{.summary = "through staging, with a slot for each chunk",
                                    .reported = route::kernel,
                                    .takes = payload::chunks,
                                    .applies = fits_slots,
                                    .cost = table_kernel_cost,
                                    .run = run_waves<with_slot_waves>,
                                    .fallback = &staged_table};

}  // namespace cbx::impl::methods
