#include "engine/launches.hpp"

#include <cstring>

#include "engine/pipeline.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;
using kernels::u32;
using kernels::word_size;

// The GPU starts on this many entries while the CPU writes the next, twice as many each time.
constexpr std::size_t first_table = 8192;

// Launches with the table in the arguments.
template <class Arguments>
bool try_inline(call& self, const step& work) {
  Arguments arguments;
  if (work.chunks.size() > std::size(arguments.table) || work.bytes > gib) {
    return false;
  }
  arguments.header = wave_cutter(work).cut_table(arguments.table, work.chunks.size());
  self.launch(arguments, share_words(arguments.header, self.blocks_for(work.dst, work.src)));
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
  self.launch(arguments, share_words(arguments.header, self.blocks_for(work.dst, work.src)));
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
             : try_inline<kernels::small_arguments>(self, work) ||
                   try_inline<kernels::large_arguments>(self, work) || try_compact(self, work);
}

void launch_even(call& self, const step& work, kernels::even_arguments arguments) {
  self.launch(arguments, share_words(arguments.header, self.blocks_for(work.dst, work.src)));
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
      with_table(self, rest.data(), count * sizeof(piece),
                 [&](address table) { launch_even(self, work, even->arguments(count, table, 0)); });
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
      : call_(self), step_(work), layout_(layout), rest_(work.chunks), bytes_left_(work.bytes) {}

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

  [[nodiscard]] chunk table(std::size_t lane) const override {
    const part& one = lanes_[lane];
    return {one.staged.slots + one.count * layout_.slot_size, one.staged.chunks,
            one.count * sizeof(chunk)};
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
    launch_even(
        call_, step_,
        layout_.arguments(one.count, one.device + one.count * layout_.slot_size, one.device));
  }

 private:
  struct part {
    slotted_chunks staged;
    std::size_t count;
    address device;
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
