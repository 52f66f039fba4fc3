// The kernels' alignment arithmetic, run on the CPU.
#include <algorithm>
#include <numeric>
#include <vector>

#include "planner/tiling.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;
using namespace cbx::impl::kernels;

namespace {

// Moves one piece with every thread of every part, and says whether exactly its bytes arrived. The
// source ends with its allocation, so that a sanitizer sees a read past it.
bool moves_exactly(u32 dst_offset, u32 src_offset, u32 size, const tiling& tiles) {
  std::vector<u8> from(src_offset + size);
  std::vector<u8> to(dst_offset + size + 40, 0xee);
  std::iota(from.begin(), from.end(), u8{1});
  auto expected = to;
  std::copy_n(from.begin() + src_offset, size, expected.begin() + dst_offset);
  for (u32 part = 0; part < tiles.parts; ++part) {
    for (u32 lane = 0; lane < 1U << tiles.group_shift; ++lane) {
      copy_part(address_of(&to[dst_offset]), address_of(&from[src_offset]), size, part, tiles, lane,
                part % 2 == 0);
    }
  }
  return to == expected;
}

}  // namespace

TEST_CASE("every pair of alignments and every short size moves exactly, in a group of any size") {
  const auto shift = GENERATE(as<u8>{}, 0, 1, 3, 5);
  for (u32 dst = 112; dst < 129; ++dst) {
    for (u32 src = 112; src < 129; ++src) {
      for (u32 size = 1; size <= 56; ++size) {
        if (!moves_exactly(dst, src, size, {1, line_size, shift, 0})) {
          FAIL("dst " << dst << ", src " << src << ", size " << size);
        }
      }
    }
  }
}

TEST_CASE("a tiling covers its size, wherever the piece lies") {
  const access_mode from = GENERATE(access_mode::pinned, access_mode::device);
  for (const u32 near :
       {128U, largest_tile(3), largest_tile(4), largest_tile(5), 3 * largest_tile(5)}) {
    for (const u32 size : {near - 16, near - 1, near, near + 1, near + 8}) {
      const tiling tiles = tiling_for(size, from);
      CHECK(tiles.tile_size <= largest_tile(tiles.group_shift));
      for (u32 offset = 0; offset < 128; offset += 9) {
        CAPTURE(size, offset);
        REQUIRE(moves_exactly(offset, offset * 5 % 64, size, tiles));
      }
    }
  }
}

TEST_CASE("a tile is found past 4 GiB") {
  constexpr u64 far = u64{5} << 30;
  alignas(line_size) const u8 from[16]{1, 2, 3};
  alignas(line_size) u8 to[16]{};
  const tiling tiles{0, 4096, 0, 0};
  constexpr u32 last = far / 4096;
  CHECK(copy_part(address_of(to) - far, address_of(from) - far, far + 2, last, tiles, 0, true));
  CHECK(
      !copy_part(address_of(to) - far, address_of(from) - far, far + 2, last + 1, tiles, 0, true));
  CHECK((to[0] == 1 && to[1] == 2 && to[2] == 0));
}
