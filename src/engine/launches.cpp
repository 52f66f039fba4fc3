#include "engine/launches.hpp"

#include <atomic>
#include <cstring>

#include "engine/offsets.hpp"
#include "engine/pipeline.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;
using kernels::u32;
using kernels::word_offsets;
using kernels::word_size;

// The GPU starts on this many entries while the CPU writes the next, twice as many each time.
constexpr std::size_t first_table = 8192;

// Shorter tables of offsets are written before a worker could wake.
constexpr std::size_t shared_offsets_from = 32768;

template <class Arguments>
void launch_shared(call& self, const step& work, Arguments&& arguments) {
  const unsigned blocks = share_words(arguments.header, self.blocks_for(work.dst, work.src));
  self.launch(arguments, blocks);
}

template <class Arguments>
bool try_inline_offsets(call& self, const step& work, const offset_writer& writer) {
  Arguments arguments;
  if (work.chunks.size() > std::size(arguments.table) || work.bytes > gib ||
      !writer.write(work.chunks, arguments.table, stores::cached)) {
    return false;
  }
  arguments.header = writer.header(work.chunks.size());
  launch_shared(self, work, arguments);
  return true;
}

[[gnu::hot]] bool try_inline_offsets(call& self, const step& work) {
  const auto writer = offset_writer::of(work);
  return writer && (try_inline_offsets<kernels::small_uniform_arguments>(self, work, *writer) ||
                    try_inline_offsets<kernels::large_uniform_arguments>(self, work, *writer));
}

// Writes the table of some chunks of an even step into a lease: their offsets if that can be done,
// for which it returns true, and else the chunks themselves.
bool write_even_table(call& self, const std::optional<offset_writer>& writer, chunk_span chunks,
                      const staging_lease& lease, std::byte* place) {
  // Threads share the table by its lines.
  constexpr std::size_t line = cache_line / sizeof(word_offsets);
  struct table_job {
    const offset_writer& writer;
    chunk_span chunks;
    word_offsets* table;
    mutable std::atomic<bool> fits{true};
  };
  if (writer && lease.writable()) {
    const table_job shared{*writer, chunks, reinterpret_cast<word_offsets*>(place)};
    const auto write = [](const void* data, std::size_t first, std::size_t last) noexcept {
      const auto& job = *static_cast<const table_job*>(data);
      const chunk_span part =
          job.chunks.first(std::min(last * line, job.chunks.size())).subspan(first * line);
      if (job.fits && !job.writer.write(part, job.table + first * line, stores::streaming)) {
        job.fits = false;
      }
    };
    crew::job().start(
        self.workers(), {write, &shared, divide_up(chunks.size(), line), chunks.size_bytes()},
        chunks.size() >= shared_offsets_from ? self.helpers_for(chunks.size(), 0) : 0);
    if (shared.fits) {
      return true;
    }
  }
  write_staging(self, lease, {place, chunks.data(), chunks.size_bytes()});
  return false;
}

// Launches with the table in the arguments.
template <class Arguments>
bool try_inline(call& self, const step& work) {
  Arguments arguments;
  if (work.chunks.size() > std::size(arguments.table) || work.bytes > gib) {
    return false;
  }
  arguments.header = wave_cutter(work).cut_table(arguments.table, work.chunks.size());
  launch_shared(self, work, arguments);
  return true;
}

bool try_compact(call& self, const step& work) {
  kernels::compact_arguments arguments;
  const std::size_t count = work.chunks.size();
  const auto even = count <= std::size(arguments.table) ? even_layout_of(work) : std::nullopt;
  if (!even || count > even->most_pieces) {
    return false;
  }
  // The first chunk lies in the middle of what an offset can reach.
  arguments.dst_base = address_of(work.chunks.front().dst) - 2 * gib;
  arguments.src_base = address_of(work.chunks.front().src) - 2 * gib;
  for (std::size_t i = 0; i < count; ++i) {
    const address dst = address_of(work.chunks[i].dst) - arguments.dst_base;
    const address src = address_of(work.chunks[i].src) - arguments.src_base;
    if ((dst | src) > UINT32_MAX) {
      return false;
    }
    arguments.table[i] = {static_cast<u32>(dst), static_cast<u32>(src),
                          static_cast<u32>(work.chunks[i].size)};
  }
  arguments.header = even->arguments(count, 0, 0).header;
  arguments.words_per_piece = even->words_per_piece;
  launch_shared(self, work, arguments);
  return true;
}

// Launches with the sources' bytes in the arguments.
template <class Arguments>
bool try_payload(call& self, const step& work) {
  Arguments arguments;
  constexpr std::size_t capacity = sizeof arguments.sizes;
  if (work.chunks.size() > capacity || work.bytes > capacity * word_size) {
    return false;
  }
  u32 count = 0;
  for (const chunk& one : work.chunks) {
    for (std::size_t done = 0; done < one.size; ++count) {
      if (count == capacity) {
        return false;
      }
      const address dst = address_of(one.dst) + done;
      const std::size_t size = std::min(one.size - done, word_size - dst % word_size);
      const std::byte* const src = pointer_to(address_of(one.src) + done);
      size == word_size ? std::memcpy(&arguments.words[count], src, word_size)
                        : std::memcpy(&arguments.words[count], src, size);
      arguments.dsts[count] = dst;
      arguments.sizes[count] = static_cast<kernels::u8>(size);
      done += size;
    }
  }
  arguments.count = count;
  self.launch(kernel_for<Arguments>(), &arguments, 1, count);
  self.result().report.staged_bytes += work.bytes;
  return true;
}

[[gnu::hot]] bool try_arguments(call& self, const step& work) {
  if (!self.target().caps().inline_arguments || is_staged(work.dst) ||
      work.src == side::in_stream) {
    return false;
  }
  return work.src == side::at_call
             ? try_payload<kernels::few_words_arguments>(self, work) ||
                   try_payload<kernels::more_words_arguments>(self, work)
             : try_inline_offsets(self, work) || try_inline<kernels::small_arguments>(self, work) ||
                   try_inline<kernels::large_arguments>(self, work) || try_compact(self, work);
}

void launch_even(call& self, const step& work, const even_layout& layout, chunk_span chunks) {
  const auto launch_list = [&](address table) {
    launch_shared(self, work, layout.arguments(chunks.size(), table, 0));
  };
  if (self.recorder() != nullptr) {
    with_table(self, chunks.data(), chunks.size_bytes(), launch_list);
    return;
  }
  const auto writer = offset_writer::of(work);
  staging_lease lease = self.take_staging(chunks.size_bytes(), when_full::reuse);
  lease.will_use(lease.writable() ? 0 : chunks.size_bytes());
  if (write_even_table(self, writer, chunks, lease, lease.memory().host)) {
    lease.will_use(chunks.size() * sizeof(word_offsets));
    launch_shared(self, work,
                  kernels::uniform_arguments{writer->header(chunks.size()), lease.memory().device});
  } else {
    lease.will_use(chunks.size_bytes());
    launch_list(lease.memory().device);
  }
  lease.fence();
}

// The kernel works on the chunks where they are; only its table goes through staging.
void run_in_place(call& self, const step& work) {
  const std::optional<even_layout> even = even_layout_of(work);
  const std::size_t most =
      std::min(largest_table(self) / sizeof(piece), even ? even->most_pieces : SIZE_MAX);
  wave_cutter cutter(work);
  chunk_span rest = work.chunks;
  for (std::size_t wanted = self.recorder() != nullptr ? most : std::min(first_table, most);
       even ? !rest.empty() : !cutter.done(); wanted = std::min(2 * wanted, most)) {
    if (even) {
      const std::size_t count = std::min(rest.size(), wanted);
      launch_even(self, work, *even, rest.first(count));
      rest = rest.subspan(count);
    } else {
      const std::size_t count = std::min(cutter.pieces_left(), wanted);
      buffer<piece>& scratch = self.scratch().waves[0].pieces;
      scratch.clear();
      piece* const entries = scratch.room(count);
      const kernels::list_header header = cutter.cut_table(entries, count);
      with_table(self, entries, header.pieces * sizeof(piece),
                 [&](address table) { launch_table(self, work, header, entries, table); });
    }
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
    one.by_offsets = write_even_table(call_, writer_, {one.staged.chunks, one.count}, lease,
                                      one.staged.slots + one.count * layout_.slot_size);
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    const auto run = is_staged(step_.src)       ? fill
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

  static void fill(const void* data, std::size_t first, std::size_t last) noexcept {
    fill_slots(*static_cast<const slotted_chunks*>(data), first, last);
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
  if (!is_staged(work.dst) && !is_staged(work.src)) {
    run_in_place(self, work);
    return true;
  }
  const std::optional<even_layout> even = even_layout_of(work);
  if (even) {
    even_waves waves(self, work, *even);
    run_pipeline(self, waves, load_of(work));
  }
  return even.has_value();
}

}  // namespace cbx::impl
