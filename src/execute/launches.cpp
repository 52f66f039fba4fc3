#include "execute/launches.hpp"

#include <atomic>
#include <utility>

#include "execute/inline_launch.hpp"
#include "execute/pipeline.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;
using kernels::word_offsets;

// The GPU starts on this many entries while the CPU writes the next, twice as many each time.
constexpr std::size_t first_table = 8192;

// Shorter tables of offsets are written before a worker could wake.
constexpr std::size_t shared_offsets_from = 32768;

// Writes the uniform kernel's table at `place`, in a lease. False if the chunks rule that kernel
// out.
bool write_offsets(call& self, const offset_writer& writer, chunk_span chunks,
                   const staging_lease& lease, std::byte* place) {
  // Threads share the table by its lines.
  constexpr std::size_t line = cache_line / sizeof(word_offsets);
  struct table_job {
    const offset_writer& writer;
    chunk_span chunks;
    word_offsets* table;
    mutable std::atomic<bool> fits{true};
  };
  const auto write = [](const void* data, std::size_t first, std::size_t last) noexcept {
    const auto& job = *static_cast<const table_job*>(data);
    const chunk_span part =
        job.chunks.first(std::min(last * line, job.chunks.size())).subspan(first * line);
    if (job.fits && !job.writer.write(part, job.table + first * line, stores::streaming)) {
      job.fits = false;
    }
  };
  word_offsets* const table = lease.writable() ? reinterpret_cast<word_offsets*>(place)
                                               : self.scratch().offsets.room(chunks.size());
  const table_job shared{writer, chunks, table};
  thread_pool::job().start(
      self.workers(), {write, &shared, divide_up(chunks.size(), line), chunks.size_bytes()},
      chunks.size() >= shared_offsets_from ? self.workers_for(chunks.size(), 0) : 0);
  if (shared.fits && !lease.writable()) {
    write_staging(self, lease, {place, table, chunks.size() * sizeof(word_offsets)});
  }
  return shared.fits;
}

bool try_uniform(call& self, const step& work, const offset_writer& writer, chunk_span chunks,
                 bool after_head) {
  const std::size_t size = chunks.size() * sizeof(word_offsets);
  staging_lease lease = self.take_staging(size, when_full::reuse);
  lease.will_use(size);
  if (!write_offsets(self, writer, chunks, lease, lease.memory().host)) {
    return false;
  }
  kernels::uniform_arguments arguments{writer.header(chunks.size()), lease.memory().device};
  const unsigned blocks = share_words(arguments.header, self.blocks_for(work.dst, work.src));
  after_head ? self.launch_beside(arguments, blocks) : self.launch(arguments, blocks);
  lease.fence();
  return true;
}

// How many entries each table of a step may have in turn.
class table_sizes {
 public:
  table_sizes(const call& self, std::size_t entry_size, std::size_t most)
      : most_(std::min(most, largest_table(self) / entry_size)),
        next_(self.recorder() != nullptr ? most_ : std::min(first_table, most_)) {}

  std::size_t take(std::size_t left) {
    return std::min(left, std::exchange(next_, std::min(2 * next_, most_)));
  }

 private:
  std::size_t most_;
  std::size_t next_;
};

// Takes chunks for as long as the uniform kernel can, and returns the rest.
[[gnu::hot]] chunk_span run_uniform(call& self, const step& work, std::size_t most) {
  const auto writer = self.recorder() == nullptr ? offset_writer::of(work) : std::nullopt;
  if (!writer) {
    return work.chunks;
  }
  std::size_t head = launch_head(self, work, *writer);
  chunk_span rest = work.chunks.subspan(head);
  for (table_sizes sizes(self, sizeof(word_offsets), most); !rest.empty(); head = 0) {
    const std::size_t count = sizes.take(rest.size());
    if (!try_uniform(self, work, *writer, rest.first(count), head != 0)) {
      break;
    }
    rest = rest.subspan(count);
  }
  return rest;
}

// These two work on the chunks where they are; only the table goes through staging.
[[gnu::hot]] void run_even(call& self, const step& work, const even_layout& layout) {
  chunk_span rest = run_uniform(self, work, layout.most_pieces);
  for (table_sizes sizes(self, sizeof(chunk), layout.most_pieces); !rest.empty();) {
    const std::size_t count = sizes.take(rest.size());
    with_table(self, rest.data(), count * sizeof(chunk), [&](address table) {
      launch_shared(self, work, layout.arguments(count, table, 0));
    });
    rest = rest.subspan(count);
  }
}

void run_uneven(call& self, const step& work) {
  table_sizes sizes(self, sizeof(piece), SIZE_MAX);
  for (wave_cutter cutter(work); !cutter.done();) {
    const std::size_t count = sizes.take(cutter.pieces_left());
    buffer<piece>& scratch = self.scratch().waves[0].pieces;
    scratch.clear();
    piece* const entries = scratch.room(count);
    const kernels::list_header header = cutter.cut_table(entries, count);
    with_table(self, entries, header.pieces * sizeof(piece),
               [&](address table) { launch_table(self, work, header, entries, table); });
  }
}

// Staged chunks of about one size: slots, then the list.
class even_waves final : public wave_source {
 public:
  even_waves(call& self, const step& work, const even_layout& layout)
      : call_(self),
        step_(work),
        layout_(layout),
        writer_(offset_writer::of(work)),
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
    lanes_[lane] = {{rest_.data(), staging.host, layout_.slot_size}, count, staging.device};
    rest_ = rest_.subspan(count);
    // Only the total is reported, so the last wave takes up what the mean leaves over.
    const std::size_t payload = done() ? bytes_left_ : step_.bytes / step_.chunks.size() * count;
    bytes_left_ -= payload;
    return {staging.size, payload};
  }

  void write_table(std::size_t lane, const staging_lease& lease) override {
    part& one = lanes_[lane];
    const chunk_span chunks(one.staged.chunks, one.count);
    std::byte* const place = one.staged.slots + one.count * layout_.slot_size;
    one.by_offsets = writer_ && write_offsets(call_, *writer_, chunks, lease, place);
    if (!one.by_offsets) {
      write_staging(call_, lease, {place, chunks.data(), chunks.size_bytes()});
    }
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    const auto run = how == stores::last_level  ? fill<stores::last_level>
                     : is_staged(step_.src)     ? fill<stores::streaming>
                     : how == stores::streaming ? drain<stores::streaming>
                                                : drain<stores::cached>;
    return {run, &lanes_[lane].staged, lanes_[lane].count, lanes_[lane].count * layout_.slot_size};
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
    const address table = one.device + one.count * layout_.slot_size;
    if (writer_ && one.by_offsets) {
      launch_shared(call_, step_,
                    kernels::uniform_arguments{writer_->header(one.count, one.device), table});
    } else {
      launch_shared(call_, step_, layout_.arguments(one.count, table, one.device));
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

  [[nodiscard]] std::size_t each() const { return layout_.slot_size + sizeof(chunk); }

  call& call_;
  const step& step_;
  even_layout layout_;
  std::optional<offset_writer> writer_;
  chunk_span rest_;
  std::size_t bytes_left_;
  std::array<part, waves_in_flight> lanes_{};
};

}  // namespace

void launch_table(call& self, const step& work, const kernels::list_header& header,
                  const piece* entries, address table) {
  kernels::list_arguments arguments{header, table, {}};
  self.launch(arguments, share_table(arguments, entries, self.blocks_for(work.dst, work.src)));
}

[[gnu::hot]] bool try_launching(call& self, const step& work) {
  if (try_arguments(self, work)) {
    return true;
  }
  const std::optional<even_layout> even = even_layout_of(work);
  if (!is_staged(work.dst) && !is_staged(work.src)) {
    even ? run_even(self, work, *even) : run_uneven(self, work);
    return true;
  }
  if (even) {
    even_waves waves(self, work, *even);
    run_pipeline(self, waves, load_of(work));
  }
  return even.has_value();
}

}  // namespace cbx::impl
