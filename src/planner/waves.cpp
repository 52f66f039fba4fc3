#include "planner/waves.hpp"

#include <algorithm>
#include <bit>

#include "core/tuning.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;
using kernels::u32;

using kernels::word_size;

static_assert(sizeof(piece) == sizeof(chunk) && offsetof(piece, size) == offsetof(chunk, size) &&
                  std::endian::native == std::endian::little,
              "a list of small chunks must read as a table of pieces");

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

wave_cutter::wave_cutter(const step& work)
    : step_(work),
      entry_size_(work.how->reported == route::kernel ? sizeof(piece) : 0),
      piece_limit_(entry_size_ != 0 ? piece_limit(uneven_tiling(work)) : SIZE_MAX),
      bytes_left_(work.bytes) {}

// Offers each next piece to `take`, until it takes less than all of one.
template <class Take>
void wave_cutter::feed(Take take) {
  const chunk* at = step_.chunks.data() + index_;
  const chunk* const end = step_.chunks.data() + step_.chunks.size();
  const std::size_t limit = piece_limit_;
  std::size_t offset = offset_;
  std::size_t left = bytes_left_;
  for (bool full = false; at != end && !full;) {
    const std::size_t size = std::min(at->size - offset, limit);
    const std::size_t taken =
        take(address_of(at->dst) + offset, address_of(at->src) + offset, size);
    full = taken != size;
    left -= taken;
    offset += taken;
    const bool finished = offset == at->size;
    offset = finished ? 0 : offset;
    at += finished ? 1 : 0;
  }
  index_ = static_cast<std::size_t>(at - step_.chunks.data());
  offset_ = offset;
  bytes_left_ = left;
}

std::size_t wave_cutter::cut_table(piece* table, std::size_t capacity) {
  std::size_t count = 0;
  feed([&](address dst, address src, std::size_t size) -> std::size_t {
    if (count == capacity) {
      return 0;
    }
    table[count++] = {dst, src, static_cast<u32>(size)};
    return size;
  });
  return count;
}

std::size_t wave_cutter::room_wanted(std::size_t target, std::size_t most) const {
  if (!step_.runs.empty()) {
    const std::size_t all = bytes_left_ + (step_.runs.size() - run_) * word_size;
    return std::min(most, std::clamp(target, step_.runs[run_].size - offset_, all));
  }
  return std::min(
      {most, target, bytes_left_ + pieces_left() * (word_size + entry_size_) + word_size});
}

void wave_cutter::cut(const room& staging, wave& out) {
  out.staging = staging;
  out.packs.clear();
  out.transfers.clear();
  out.payload = out.runs = out.coalesced_chunks = 0;
  if (!step_.runs.empty()) {
    cut_runs(staging, out);
  } else {
    is_staged(step_.src) ? cut_chunks<true>(staging, out) : cut_chunks<false>(staging, out);
  }
}

template <bool Upload>
void wave_cutter::cut_chunks(const room& staging, wave& out) {
  const std::size_t entry = entry_size_;
  const address host_base = staging.host;
  const address mover_base = staging.mover;
  const std::size_t size_of_room = staging.size & ~std::size_t{word_size - 1};
  const std::size_t most = std::min(pieces_left(), size_of_room / (word_size + entry));
  chunk* pack = out.packs.room(most + size_of_room / tuning::pack_part_bytes);
  chunk* transfer = out.transfers.room(most);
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
    *transfer++ = {pointer_to(Upload ? dst : staged), pointer_to(Upload ? staged : src), size};
    const std::size_t taken = round_up(size, word_size);
    used += taken;
    free -= taken + entry;
    return size;
  });

  out.packs.settle(pack);
  out.transfers.settle(transfer);
  out.payload = bytes_before - bytes_left_;
  out.table_offset = used;
  out.used = size_of_room - free;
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

}  // namespace cbx::impl
