// Bad input is refused before anything is queued, and the message names the chunk and the cause.
#include <cstring>

#include "contract/common.hpp"

using namespace cbx::test;

namespace {

// A good list, which a test then spoils.
class spoilt_list {
 public:
  explicit spoilt_list(memory to = memory::device, memory from = memory::pageable,
                       std::size_t count = 40)
      : good(to, from, sizes(count, 64)), chunks(good.chunks().begin(), good.chunks().end()) {}

  // Returns the chunk that was blamed.
  std::uint64_t refusal(const how& way, const std::string& cause) {
    const std::uint64_t queued = on_stand_in() ? stand_in_controls().work_queued() : 0;
    const outcome refused = try_copy(chunks, way, in);
    CHECK(refused.status == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(refused.error, contains(cause) && contains("nothing was queued"));
    if (refused.failed_chunk != no_chunk) {
      CHECK_THAT(refused.error, contains("chunk " + std::to_string(refused.failed_chunk) + ":"));
    }
    CHECK(refused.routes + refused.transfers + refused.kernel_launches == 0);
    CHECK(queued == (on_stand_in() ? stand_in_controls().work_queued() : 0));
    in.sync();
    CHECK(good.mismatch() == all_well);
    good.verify({}, in);
    good.scramble_sources();
    return refused.failed_chunk;
  }

  transfer good;
  std::vector<cbx_chunk> chunks;
  stream in;
};

constexpr how checked{.flags = CBX_FLAG_CHECK};

}  // namespace

TEST_CASE("a null pointer or a range that wraps is refused", "[bad_input]") {
  const std::size_t count = GENERATE(1U, 3U, 5000U);
  const bool promised = GENERATE(false, true);
  const how way{.dst_space = promised ? space_of(memory::device) : 0,
                .src_space = promised ? space_of(memory::pageable) : 0};
  spoilt_list list(memory::device, memory::pageable, count);
  const cbx_chunk last = list.chunks.back();
  auto* near_the_top = reinterpret_cast<void*>(UINTPTR_MAX - 10);

  list.chunks.back() = {nullptr, last.src, 64};
  CHECK(list.refusal(way, "null") == count - 1);
  list.chunks.back() = {last.dst, nullptr, 64};
  CHECK(list.refusal(way, "null") == count - 1);
  list.chunks.back() = {near_the_top, last.src, 64};
  CHECK(list.refusal(way, "wraps") == count - 1);
  list.chunks.back() = {last.dst, near_the_top, 64};
  CHECK(list.refusal(way, "wraps") == count - 1);
  list.chunks.back() = {last.dst, last.src, SIZE_MAX};
  CHECK(list.refusal(way, "wraps") == count - 1);
}

TEST_CASE("a chunk that runs one byte past its device allocation is refused", "[bad_input]") {
  const memory kind = GENERATE(memory::device, memory::managed);
  const std::size_t count = GENERATE(1U, 40U);
  spoilt_list up(kind, memory::pinned, count);
  spoilt_list down(memory::pageable, kind, count);
  up.chunks.back().dst = up.good.dst.at(up.good.dst.size() - 63);
  down.chunks.back().src = down.good.src.at(down.good.src.size() - 63);
  for (const std::uint32_t route : all_routes) {
    CHECK(up.refusal({.route = route}, "past") == count - 1);
    CHECK(down.refusal({.route = route}, "past") == count - 1);
  }
}

TEST_CASE("a chunk that runs past pool memory, or into a hole, is refused", "[bad_input][cuda]") {
  spoilt_list list(GENERATE(memory::pooled, memory::mapped), memory::pinned);
  list.chunks[17].dst = list.good.dst.at(list.good.dst.size() - 63);
  CHECK(list.refusal({}, "past") == 17);
  if (list.good.dst.kind() == memory::mapped) {
    list.chunks[17].dst = list.good.dst.at(list.good.dst.size() + 4096);
    CHECK(list.refusal({}, "mapp") == 17);
  }
}

TEST_CASE("the first bad chunk is the one that is named", "[bad_input]") {
  const cleanup threads = set_setting("CBX_THREADS", "3");
  spoilt_list list(memory::device, memory::pageable, 40'000);
  list.chunks[39'000].src = nullptr;
  list.chunks[21'000].dst = nullptr;
  CHECK(list.refusal({}, "null") == 21'000);
}

TEST_CASE("an unknown enum or flag is refused", "[bad_input]") {
  spoilt_list list;
  for (const std::uint32_t value : {5U, 256U, UINT32_MAX}) {
    CHECK(list.refusal({.order = value - 1}, "order") == no_chunk);
    CHECK(list.refusal({.route = value}, "route") == no_chunk);
    CHECK(list.refusal({.dst_space = value}, "dst_space") == no_chunk);
    CHECK(list.refusal({.src_space = value}, "src_space") == no_chunk);
    CHECK(list.refusal({.flags = value}, "flag") == no_chunk);
  }
  CHECK(list.refusal({.fresh = list.good.dst.at(0), .fresh_size = SIZE_MAX}, "fresh") == no_chunk);
  CHECK(list.refusal({.fresh_size = 1}, "fresh") == no_chunk);
}

TEST_CASE("a count past the limit is refused without reading the list", "[bad_input]") {
  const block last_bytes(memory::pageable, sizeof(cbx_chunk));
  const auto* unreadable = reinterpret_cast<const cbx_chunk*>(last_bytes.at(last_bytes.size()));
  for (const std::size_t count : {(std::size_t{1} << 28) + 1, SIZE_MAX}) {
    CHECK(cbx_copy_bytes_ex(unreadable, count, nullptr, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(cbx_last_error(), contains("count") && contains(std::to_string(count)));
  }
  CHECK(cbx_copy_bytes_ex(nullptr, 1, nullptr, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("null"));
}

TEST_CASE("the check refuses an overlap of one byte, and allows chunks that touch", "[bad_input]") {
  spoilt_list list(memory::device, memory::device);
  buffer spare(memory::device, 256);
  const auto blames_either = [](std::uint64_t chunk) { return chunk == 5 || chunk == 30; };

  list.chunks[5].dst = spare.at(0);
  list.chunks[30].dst = spare.at(63);
  CHECK(blames_either(list.refusal(checked, "overlaps")));
  {
    const cleanup always = set_setting("CBX_CHECK", "1");
    CHECK(blames_either(list.refusal({}, "overlaps")));
  }
  list.chunks[30] = {spare.at(128), spare.at(63), 64};
  CHECK(blames_either(list.refusal(checked, "overlaps")));
  list.chunks[30] = {spare.at(128), spare.at(191), 64};
  CHECK(list.refusal(checked, "overlaps") == 30);
  CHECK(spare.mismatch() == all_well);

  // Two chunks may share a source.
  const cbx_chunk touching[] = {{spare.at(0), spare.at(128), 64},
                                {spare.at(64), spare.at(128), 64}};
  CHECK(try_copy(touching, checked, list.in).error == all_well);
}

TEST_CASE("the check refuses a source inside fresh", "[bad_input]") {
  spoilt_list list(memory::device, memory::device);
  const buffer spare(memory::device, 256);
  list.chunks[9].src = spare.at(0);
  const how way{.flags = CBX_FLAG_CHECK, .fresh = spare.at(63), .fresh_size = 100};
  CHECK(list.refusal(way, "fresh") == 9);
}

TEST_CASE("the check refuses a false promise", "[bad_input]") {
  for (const memory real : four_spaces) {
    spoilt_list list(real, real, 3);
    for (const memory promised : four_spaces) {
      INFO(name_of(real) << " promised as " << name_of(promised));
      const how of_dst{.dst_space = space_of(promised), .flags = CBX_FLAG_CHECK};
      const how of_src{.src_space = space_of(promised), .flags = CBX_FLAG_CHECK};
      if (promised == real || (promised == memory::pageable && is_host(real))) {
        CHECK_NOTHROW(list.good.verify(of_dst, list.in));
        CHECK_NOTHROW(list.good.verify(of_src, list.in));
      } else {
        CHECK(list.refusal(of_dst, "promise") == 0);
        CHECK(list.refusal(of_src, "promise") == 0);
      }
    }
  }
}

TEST_CASE("the check brings back the bounds check that a promise skips", "[bad_input]") {
  spoilt_list list;
  list.chunks[2].dst = list.good.dst.at(list.good.dst.size() - 63);
  CHECK(list.refusal({.dst_space = CBX_SPACE_DEVICE, .flags = CBX_FLAG_CHECK}, "past") == 2);
}

TEST_CASE("the last error belongs to its thread, and outlives later successes", "[bad_input]") {
  char byte = 0;
  CHECK(cbx_copy_bytes(nullptr, &byte, 1, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  const std::string message = cbx_last_error();
  CHECK_THAT(message, contains("cbx_copy_bytes: "));
  on_new_thread([] {
    CHECK(std::strlen(cbx_last_error()) == 0);
    CHECK(cbx_stream_create(nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  });
  CHECK(cbx_copy_bytes(nullptr, nullptr, 0, nullptr) == CBX_OK);
  CHECK(message == cbx_last_error());
}
