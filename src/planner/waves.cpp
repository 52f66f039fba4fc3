#include "planner/waves.hpp"

#include <algorithm>
#include <bit>

#include "core/tuning.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;
using kernels::u32;
using kernels::u8;
using kernels::word_size;

static_assert(sizeof(piece) == sizeof(chunk) && offsetof(piece, size) == offsetof(chunk, size) &&
                  std::endian::native == std::endian::little,
              "a list of small chunks must read as a table of pieces");

constexpr std::size_t largest_piece = gib;
constexpr std::size_t short_list = 1024;

u32 tile_shift_for(const step& work) {
  return work.bytes >= tuning::line_tile_bytes * work.chunks.size() ? kernels::line_shift
                                                                    : kernels::word_shift;
}

}  // namespace

void add_packs(buffer<chunk>& packs, const chunk& bytes) {
  chunk* next = packs.room(divide_up(bytes.size, tuning::pack_part_bytes));
  for (std::size_t done = 0; done < bytes.size; done += tuning::pack_part_bytes) {
    *next = part_of(bytes, done, std::min(tuning::pack_part_bytes, bytes.size - done));
    next->src = bytes.src != nullptr ? next->src : nullptr;
    ++next;
  }
  packs.settle(next);
}

// Offers the rest of each chunk to `take`, until it takes less than all.
template <class Take>
void wave_cutter::feed(Take take) {
  const chunk* at = step_.chunks.data() + index_;
  const chunk* const end = step_.chunks.data() + step_.chunks.size();
  std::size_t offset = offset_;
  std::size_t left = bytes_left_;
  for (; at != end; ++at, offset = 0) {
    const std::size_t size = at->size - offset;
    const std::size_t taken =
        take(address_of(at->dst) + offset, address_of(at->src) + offset, size);
    left -= taken;
    if (taken != size) {
      offset += taken;
      break;
    }
  }
  index_ = static_cast<std::size_t>(at - step_.chunks.data());
  offset_ = offset;
  bytes_left_ = left;
}

std::size_t wave_cutter::pieces_left() const { return step_.chunks.size() - index_; }

kernels::list_header wave_cutter::cut_table(piece* table, std::size_t capacity) {
  const bool on_src = !on_device(step_.src);
  const u32 shift = tile_shift_for(step_);
  piece* next = table;
  piece* const end = table + capacity;
  u32 words = 0;
  feed([&](address dst, address src, std::size_t size) -> std::size_t {
    if (next == end || words >= most_words) {
      return 0;
    }
    size = std::min(size, largest_piece);
    *next++ = {dst, src, static_cast<u32>(size), words};
    words += kernels::words_of(on_src ? src : dst, size, shift);
    return size;
  });
  return {static_cast<u32>(next - table), words, 0, static_cast<u8>(shift), on_src};
}

std::size_t wave_cutter::room_wanted(std::size_t target, std::size_t most) const {
  if (!step_.runs.empty()) {
    const std::size_t all = bytes_left_ + (step_.runs.size() - run_) * word_size;
    return std::min(most, std::clamp(target, step_.runs[run_].size - offset_, all));
  }
  const std::size_t each = word_size + (step_.how->reported == route::kernel ? sizeof(piece) : 0);
  return std::min({most, target, bytes_left_ + pieces_left() * each + word_size});
}

void wave_cutter::cut(const room& staging, wave& out) {
  out.staging = staging;
  out.packs.clear();
  out.transfers.clear();
  out.pieces.clear();
  out.payload = out.runs = out.coalesced_chunks = 0;
  const bool upload = is_staged(step_.src);
  if (!step_.runs.empty()) {
    cut_runs(staging, out);
  } else if (step_.how->reported == route::kernel) {
    upload ? cut_chunks<true, true>(staging, out) : cut_chunks<false, true>(staging, out);
  } else {
    upload ? cut_chunks<true, false>(staging, out) : cut_chunks<false, false>(staging, out);
  }
}

template <bool Upload, bool Kernel>
void wave_cutter::cut_chunks(const room& staging, wave& out) {
  constexpr std::size_t entry = Kernel ? sizeof(piece) : 0;
  const address host_base = staging.host;
  const address mover_base = staging.mover;
  const std::size_t size_of_room = staging.size & ~std::size_t{word_size - 1};
  const std::size_t most = std::min(pieces_left(), size_of_room / (word_size + entry));
  chunk* pack = out.packs.room(most + size_of_room / tuning::pack_part_bytes);
  chunk* transfer = Kernel ? nullptr : out.transfers.room(most);
  piece* next = Kernel ? out.pieces.room(most) : nullptr;
  const std::size_t bytes_before = bytes_left_;
  std::size_t used = 0;
  std::size_t free = size_of_room;

  feed([&](address dst, address src, std::size_t size) -> std::size_t {
    if (round_up(size, word_size) + entry > free) [[unlikely]] {
      // A chunk that a later wave could hold whole waits for it.
      if (used != 0 && (size <= size_of_room / 2 || free < size_of_room / 4)) {
        return 0;
      }
      size = (free - entry) & ~std::size_t{word_size - 1};
    }
    const address host = host_base + used;
    const address staged = mover_base + used;
    std::size_t done = 0;
    do {
      const std::size_t part = std::min(tuning::pack_part_bytes, size - done);
      *pack++ = Upload ? chunk{pointer_to(host + done), pointer_to(src + done), part}
                       : chunk{pointer_to(dst + done), pointer_to(host + done), part};
      done += part;
    } while (done < size);
    if constexpr (Kernel) {
      *next++ = {Upload ? dst : staged, Upload ? staged : src, static_cast<u32>(size),
                 static_cast<u32>(used / word_size)};
    } else {
      *transfer++ = {pointer_to(Upload ? dst : staged), pointer_to(Upload ? staged : src), size};
    }
    const std::size_t taken = round_up(size, word_size);
    used += taken;
    free -= taken + entry;
    return size;
  });

  out.packs.settle(pack);
  out.payload = bytes_before - bytes_left_;
  out.table_offset = used;
  out.used = size_of_room - free;
  if constexpr (Kernel) {
    out.pieces.settle(next);
    out.header = {static_cast<u32>(out.pieces.size()), static_cast<u32>(used / word_size), 0,
                  kernels::word_shift, Upload};
  } else {
    out.transfers.settle(transfer);
  }
}

void wave_cutter::cut_runs(const room& staging, wave& out) {
  const bool upload = is_staged(step_.src);
  out.used = 0;
  while (run_ < step_.runs.size()) {
    const run& whole = step_.runs[run_];
    const std::size_t at = round_up(out.used, word_size);
    const std::size_t rest = whole.size - offset_;
    if (at != 0 && at + rest > staging.size) {
      break;
    }
    if (offset_ == 0) {
      ++out.runs;
      out.coalesced_chunks += whole.count;
    }
    const std::size_t size = std::min(rest, staging.size);
    const address begin = whole.begin + offset_;
    pack_run(whole, begin, begin + size, staging.host + at, out);
    std::byte* const staged = pointer_to(staging.mover + at);
    out.transfers.push(upload ? chunk{pointer_to(begin), staged, size}
                              : chunk{staged, pointer_to(begin), size});
    out.used = at + size;
    out.payload += size;
    bytes_left_ -= size;
    offset_ = size == rest ? 0 : offset_ + size;
    run_ += size == rest ? 1 : 0;
  }
}

// Lists the host copies for the part of a run from `begin` to `end`, which is staged at `staged`.
void wave_cutter::pack_run(const run& whole, address begin, address end, address staged,
                           wave& out) {
  const bool upload = is_staged(step_.src);
  const auto in_staging = [&](address at) { return pointer_to(staged + (at - begin)); };
  address filled = begin;
  const auto zero_up_to = [&](address at) {
    if (upload && at > filled) {
      add_packs(out.packs, {in_staging(filled), nullptr, at - filled});
    }
  };
  for (std::size_t i = index_; i < whole.first + whole.count; ++i) {
    const chunk& one = step_.chunks[i];
    const address at = device_address(one, upload);
    if (at >= end) {
      break;
    }
    // The sources of a download may overlap, so a later chunk can end before an earlier one.
    index_ += index_ == i && at + one.size <= end ? 1 : 0;
    const address from = std::max(at, begin);
    const address to = std::min(at + one.size, end);
    if (from < to) {
      zero_up_to(from);
      const chunk part = part_of(one, from - at, to - from);
      add_packs(out.packs, upload ? chunk{in_staging(from), part.src, part.size}
                                  : chunk{part.dst, in_staging(from), part.size});
      filled = to;
    }
  }
  zero_up_to(end);
}

[[gnu::hot]] bool is_even(const step& work) {
  // Slack is idle threads, and with staging also idle memory.
  const std::size_t mean = work.bytes / work.count;
  return work.largest <= (work.staged() ? tuning::largest_slot_bytes : gib / 4) &&
         work.largest <= mean + (work.staged() ? mean / 4 : mean) + word_size;
}

[[gnu::hot]] even_layout even_layout_of(const step& work) {
  const bool staged = work.staged();
  const std::size_t count = work.count;
  const u32 shift = staged ? kernels::word_shift : tile_shift_for(work);
  // A slot is aligned, and a chunk in place may start on the last byte of a tile. Idle words can
  // cost a short list a second round of reads, so there it pays to look.
  address lead = staged || count <= short_list ? 0 : last_address;
  for (const chunk& one : work.chunks.first(staged || count > short_list ? 0 : count)) {
    lead |= address_of(on_device(work.src) ? one.dst : one.src);
  }
  const u32 each = kernels::words_of(lead % (1U << shift), work.largest, shift);
  return even_layout{each, staged ? std::size_t{each} * word_size : 0, most_words / each,
                     static_cast<u8>(shift), !on_device(work.src)};
}

[[gnu::hot]] kernels::even_arguments even_layout::arguments(std::size_t count, address table,
                                                            address slots) const {
  const auto pieces = static_cast<u32>(count);
  return {{pieces, pieces * words_per_piece, 0, tile_shift, anchor_on_src},
          table,
          slots,
          words_per_piece};
}

unsigned share_table(kernels::list_arguments& arguments, const piece* table, unsigned most_blocks) {
  const kernels::list_header& header = arguments.header;
  const unsigned blocks = share_words(arguments.header, most_blocks);
  const double pieces_per_word = static_cast<double>(header.pieces) / header.words;
  const auto start_of = [&](u32 i) { return table[i].first_word; };
  u32 owner = 0;
  for (u32 block = 0; block < blocks; ++block) {
    const u32 word = block * header.words_per_block;
    // With chunks of one size the guess is right, and the search ends at once.
    const u32 guess = std::min(static_cast<u32>(word * pieces_per_word), header.pieces - 1);
    owner =
        kernels::find_owner(start_of(guess) <= word ? guess : owner, header.pieces, word, start_of);
    arguments.first_piece[block] = owner;
  }
  arguments.first_piece[blocks] = header.pieces - 1;
  return blocks;
}

}  // namespace cbx::impl
