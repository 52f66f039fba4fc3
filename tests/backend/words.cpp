// The kernels' index and alignment arithmetic, run on the CPU.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "backend/kernels/list.hpp"
#include "support/catch.hpp"

using namespace cbx::impl::kernels;

namespace {

u64 at(const void* pointer) { return reinterpret_cast<u64>(pointer); }

// Moves one chunk word by word, and says whether exactly its bytes arrived.
bool moves_exactly(u32 dst_offset, u32 src_offset, u32 size, bool on_src, u32 shift) {
  alignas(128) std::array<u8, 512> from{};
  alignas(128) std::array<u8, 512> to{};
  std::iota(from.begin(), from.end(), u8{1});
  to.fill(0xee);
  auto expected = to;
  std::copy_n(from.begin() + src_offset, size, expected.begin() + dst_offset);

  const u64 dst = at(to.data()) + dst_offset;
  const u64 src = at(from.data()) + src_offset;
  bool aligned = true;
  move_words(0U, words_of(on_src ? src : dst, size, shift), 1U, [&](u32 index) {
    const word_move move = word_of(dst, src, size, index, on_src, shift);
    const u64 anchor = on_src ? move.src : move.dst;
    aligned =
        aligned && (move.size == 0 || anchor / word_size == (anchor + move.size - 1) / word_size);
    return move;
  });
  return aligned && to == expected;
}

}  // namespace

TEST_CASE("every pair of alignments and every short size moves exactly, in aligned words") {
  const bool on_src = GENERATE(false, true);
  const u32 shift = GENERATE(word_shift, line_shift);
  for (u32 dst = 112; dst < 130; ++dst) {
    for (u32 src = 112; src < 130; ++src) {
      for (u32 size = 1; size <= 50; ++size) {
        if (!moves_exactly(dst, src, size, on_src, shift)) {
          FAIL("dst " << dst << ", src " << src << ", size " << size);
        }
      }
    }
  }
  CHECK(moves_exactly(1, 127, 300, on_src, shift));
}

TEST_CASE("tiles are counted past 4 GiB") {
  CHECK(tiles_touched(0, 1, word_shift) == 1);
  CHECK(tiles_touched(15, 2, word_shift) == 2);
  CHECK(tiles_touched(127, 130, line_shift) == 3);
  CHECK(tiles_touched(1, u64{1} << 40, word_shift) == (u64{1} << 36) + 1);

  const word_move last = word_of(0x1003, 0x2000, u64{1} << 40, u64{1} << 36, false, word_shift);
  CHECK(last.dst == 0x1000 + (u64{1} << 40));
  CHECK(last.src == 0x2000 + (u64{1} << 40) - 3);
  CHECK(last.size == 3);
}

TEST_CASE("a word's owner is the last piece that starts at or before it") {
  const std::vector<u32> starts{0, 1, 1, 5, 6, 40, 41, 41, 41, 100};
  const auto start_of = [&](u32 i) { return starts.at(i); };
  for (u32 count = 1; count <= starts.size(); ++count) {
    for (u32 key = 0; key < 110; ++key) {
      const auto owner = static_cast<u32>(
          std::upper_bound(starts.begin(), starts.begin() + count, key) - starts.begin() - 1);
      for (u32 from = 0; from <= owner; ++from) {
        REQUIRE(find_owner(from, count, key, start_of) == owner);
      }
    }
  }
}
