// A table of offsets names exactly the chunks' addresses, or the list is declined.
#include "execute/offsets.hpp"

#include <random>
#include <vector>

#include "support/catch.hpp"

using namespace cbx::impl;

namespace {

constexpr address first_dst = 0x7f00'0000'0000;
constexpr address first_src = 0x1000;  // so near zero that its base wraps

std::vector<chunk> list_of(std::size_t count, std::size_t size) {
  std::vector<chunk> chunks;
  std::mt19937_64 random(count);
  for (std::size_t i = 0; i < count; ++i) {
    const address reach = i == 0 ? 1 : 31 * gib / 128;
    chunks.push_back({pointer_to(first_dst - random() % reach * 128),
                      pointer_to(first_src + random() % reach * 128), size});
  }
  return chunks;
}

step step_of(access_mode dst, access_mode src, const std::vector<chunk>& chunks) {
  return step_of(group_of(dst, src, chunks));
}

bool is_taken(access_mode dst, access_mode src, const std::vector<chunk>& chunks) {
  std::vector<kernels::word_offsets> table(chunks.size());
  const step work = step_of(dst, src, chunks);
  return offset_writer::may_take(work) &&
         offset_writer(work).write(chunks, table.data(), stores::cached);
}

}  // namespace

TEST_CASE("offsets lead back to each chunk") {
  const std::size_t count = GENERATE(1U, 2U, 127U, 128U, 129U, 1001U);
  const std::vector<chunk> chunks = list_of(count, 1024);
  std::vector<kernels::word_offsets> table(count);
  const stores how = GENERATE(stores::cached, stores::streaming);
  const step work = step_of(access_mode::device, access_mode::pinned, chunks);
  REQUIRE(offset_writer::may_take(work));
  const offset_writer writer(work);
  CHECK(writer.write(chunks, table.data(), how));
  const kernels::list_header header = writer.header();
  CHECK(header.slot_size == 1024);
  for (std::size_t i = 0; i < count; ++i) {
    REQUIRE(header.dst_base + 16 * address{table[i].dst} == address_of(chunks[i].dst));
    REQUIRE(header.src_base + 16 * address{table[i].src} == address_of(chunks[i].src));
  }
}

TEST_CASE("one chunk out of reach or out of line declines the list, unless that side is staged") {
  const std::size_t odd_one = GENERATE(1U, 128U, 299U, 300U);
  const auto src = GENERATE(as<address>{}, first_src + 8, first_src + 32 * gib,
                            first_src - 32 * gib - 16, first_src + 64 * gib);
  std::vector<chunk> chunks = list_of(301, 64);
  chunks[odd_one].src = pointer_to(src);
  CHECK(!is_taken(access_mode::device, access_mode::pinned, chunks));
  CHECK(!is_taken(access_mode::during_call, access_mode::device, chunks));
  CHECK(is_taken(access_mode::device, access_mode::during_call, chunks));
}

TEST_CASE("sizes are uniform only if all are the same whole words") {
  const std::vector<chunk> chunks = list_of(3, 32);
  step work = step_of(access_mode::device, access_mode::device, chunks);
  CHECK(offset_writer::may_take(work));
  work.bytes -= 16;
  CHECK(!offset_writer::may_take(work));
  CHECK(
      !offset_writer::may_take(step_of(access_mode::device, access_mode::device, list_of(3, 24))));
}
