// Moves rows of narrow elements that are contiguous on one side only, as in a transpose. That
// *dense* side is the one across the bus, or else the destination. Each thread reads or writes a
// whole word of it, so a group covers whole lines. The word's elements are gathered from the other
// side, or scattered there, one by one. A warp's groups take neighbouring rows, so that those
// accesses share sectors too.
#pragma once

#include "backend/kernels/tile.hpp"

namespace cbx::impl::kernels {

// Where a row's elements lie on the side that is not dense: along up to three nested axes.
struct alignas(u64) element_walk {
  std::int32_t step;        // from one element to the next
  std::int32_t carries[2];  // added to it at the end of each of the two innermost axes
  u32 periods[2];           // how many elements lie between those ends
};

class element_cursor {
 public:
  CBX_ANYWHERE element_cursor(const element_walk& walk, u64 row, u32 element) : walk_(walk) {
    at_ = row + times(walk.step, element);
    CBX_UNROLL
    for (u32 level = 0; level < 2; ++level) {
      // Most rows lie along one axis, and need no division.
      left_[level] = word_size;
      if (walk.carries[level] != 0) {
        const u32 passed = element / walk.periods[level];
        at_ += times(walk.carries[level], passed);
        left_[level] = (passed + 1) * walk.periods[level] - element;
      }
    }
  }

  [[nodiscard]] CBX_ANYWHERE u64 at() const { return at_; }

  CBX_ANYWHERE void advance() {
    std::int32_t distance = walk_.step;
    CBX_UNROLL
    for (u32 level = 0; level < 2; ++level) {
      if (--left_[level] == 0) {
        left_[level] = walk_.periods[level];
        distance += walk_.carries[level];
      }
    }
    at_ += times(distance, 1);
  }

 private:
  CBX_ANYWHERE static u64 times(std::int32_t distance, u32 count) {
    return static_cast<u64>(std::int64_t{distance} * static_cast<std::int32_t>(count));
  }

  element_walk walk_;
  u64 at_;
  u32 left_[2];
};

// Bytes go half a word at a time, since sixteen addresses would not fit in the registers.
template <class Element>
CBX_ANYWHERE void move_word(u64 dense, element_cursor spread, bool scatters) {
  constexpr u32 size = sizeof(Element);
  constexpr u32 at_once = size == 1 ? word_size / 2 : word_size;
  constexpr u32 later = word_size - at_once;
  word value{};
  if (scatters) {
    value = load<word>(dense);
    CBX_NO_UNROLL
    for (u32 done = 0; done < word_size; done += at_once) {
      CBX_UNROLL
      for (u32 at = 0; at < at_once; at += size, spread.advance()) {
        store(spread.at(), static_cast<Element>(value.cell[at / 4] >> (8 * (at % 4))));
      }
      value = {{value.cell[2], value.cell[3], 0, 0}};
    }
    return;
  }
  CBX_NO_UNROLL
  for (u32 done = 0; done < word_size; done += at_once) {
    value = {{value.cell[2], value.cell[3], 0, 0}};
    CBX_UNROLL
    for (u32 at = later; at < word_size; at += size, spread.advance()) {
      value.cell[at / 4] |= u32{load<Element>(spread.at())} << (8 * (at % 4));
    }
  }
  store(dense, value);
}

// As `copy_part`, for a row whose elements have `1 << element_shift` bytes, and are aligned.
CBX_ANYWHERE void transpose_part(u64 dst, u64 src, u32 size, u32 part, tiling tiles, u32 thread,
                                 const element_walk& walk, u32 element_shift) {
  const bool scatters = tiles.src_on_bus != 0;
  const u64 dense = scatters ? src : dst;
  const u64 spread = scatters ? dst : src;
  const u32 lanes = 1U << tiles.group_shift;
  const u32 lane = thread & (lanes - 1);
  // The bytes before the row's first whole word, and after its last, go one for each thread.
  const u32 head = lesser(size, static_cast<u32>(0 - dense) % word_size);
  const u32 body = (size - head) & ~(word_size - 1);
  CBX_NO_UNROLL
  for (u32 edge = lane; part == 0 && edge < size - body; edge += lanes) {
    const u32 at = edge < head ? edge : edge + body;
    const u64 other =
        element_cursor(walk, spread, at >> element_shift).at() + (at & ((1U << element_shift) - 1));
    store(scatters ? other : dense + at, load<u8>(scatters ? dense + at : other));
  }
  // Tiles are counted from the start of the row's first line, and the last takes all that is left.
  const u32 begin = part * tiles.tile_size - static_cast<u32>(dense) % line_size;
  const u32 end =
      part + 1 == tiles.parts ? head + body : lesser(head + body, begin + tiles.tile_size);
  CBX_NO_UNROLL
  for (u32 at = begin + lane * word_size; static_cast<std::int32_t>(at - end) < 0;
       at += lanes * word_size) {
    if (static_cast<std::int32_t>(at) < 0) {
      continue;
    }
    const element_cursor first(walk, spread, at >> element_shift);
    if (element_shift == 0) {
      move_word<u8>(dense + at, first, scatters);
    } else if (element_shift == 1) {
      move_word<u16>(dense + at, first, scatters);
    } else {
      move_word<u32>(dense + at, first, scatters);
    }
  }
}

}  // namespace cbx::impl::kernels
