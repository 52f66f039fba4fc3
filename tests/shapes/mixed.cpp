// cbx_copy_mixed: chunks with a few views among them.
#include "shapes/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

constexpr std::size_t mixed_slot = 100;

// Each item has a slot of its own. The same items as views give the expected bytes.
struct mixed_list {
  mixed_list(stage& on, memory to, memory from, std::size_t count, std::size_t strided_every) {
    std::mt19937 random(static_cast<unsigned>(count));
    std::vector<cbx_view> all_dsts;
    std::vector<cbx_view> all_srcs;
    for (std::size_t n = 0; n < count; ++n) {
      void* const dst = on.dst(to).at(n * mixed_slot);
      void* const src = on.src(from).at(n * mixed_slot);
      const std::size_t size = random() % 12;
      const bool as_view = n % strided_every == strided_every - 1;
      // Some of the views are contiguous after all.
      const std::ptrdiff_t step = as_view && random() % 4 != 0 ? 8 : 4;
      all_dsts.push_back(view_of(dst, 4, {size}, {4}));
      all_srcs.push_back(view_of(src, 4, {size}, {step}));
      chunks.push_back(as_view ? cbx_chunk{nullptr, nullptr, CBX_NEXT_VIEW}
                               : cbx_chunk{dst, src, 4 * size});
      if (as_view) {
        dsts.push_back(all_dsts.back());
        srcs.push_back(all_srcs.back());
      }
    }
    whole = of_views(on, all_dsts, all_srcs);
    whole.copy = [this](const cbx_options* options, cbx_stream in) {
      return cbx_copy_mixed(chunks.data(), chunks.size(), dsts.data(), srcs.data(), dsts.size(),
                            options, in);
    };
  }

  std::vector<cbx_chunk> chunks;
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  shape whole;
};

}  // namespace

TEST_CASE("a mixed list moves what the same views would") {
  stage on(200 * mixed_slot);
  const stream in;
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      for (const auto& [count, every] : {std::pair<std::size_t, std::size_t>{0, 1},
                                         {1, 1},
                                         {1, 2},
                                         {9, 3},
                                         {200, 41},
                                         {60, 1}}) {
        CAPTURE(name_of(to), name_of(from), count, every);
        const mixed_list list(on, to, from, count, every);
        CHECK(verify(on, list.whole, {}, in).failed_chunk == UINT64_MAX);
      }
    }
  }
}

TEST_CASE("a refused mixed list queues nothing, and names the position in the whole list") {
  // With few chunks they join the views, and with many they go their own way.
  const std::size_t count = GENERATE(as<std::size_t>{}, 12, 200);
  stage on(count * mixed_slot);
  const stream in;
  mixed_list list(on, memory::device, memory::pageable, count, 5);
  list.dsts[1] = list.srcs[1] = view_of(on.dst(memory::device).at(9 * mixed_slot), 4, {3}, {8});
  list.srcs[1].data = on.src(memory::pageable).at(0);
  on.scramble_sources();
  const auto refused = [&](std::uint64_t culprit, const std::string& words) {
    cbx_report report{};
    report.struct_size = sizeof report;
    const cbx_options options = how{}.options(&report);
    CHECK(list.whole.copy(&options, in) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(cbx_last_error(), contains(words));
    CHECK(report.failed_chunk == culprit);
    in.sync();
    CHECK(on.mismatch() == all_well);
  };
  SECTION("a bad view") {
    list.srcs[1].shape[0] = 2;
    refused(9, "view 9: the shapes differ");
  }
  SECTION("a bad chunk after the views") {
    list.chunks[11] = {nullptr, list.srcs[1].data, 4};
    refused(11, "view 11: dst is null");
  }
  SECTION("a chunk that overlaps a view") {
    list.chunks[11] = {list.dsts[1].data, list.srcs[1].data, 4};
    cbx_report report{};
    report.struct_size = sizeof report;
    const cbx_options options = how{.flags = CBX_FLAG_CHECK}.options(&report);
    CHECK(list.whole.copy(&options, in) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(cbx_last_error(), contains("view 9") && contains("view 11"));
  }
  SECTION("too few views") {
    list.dsts.resize(1);
    refused(9, "chunk 9: its size is CBX_NEXT_VIEW, but all 1 views are taken");
  }
  SECTION("too many views") {
    list.chunks[9].size = 0;
    refused(UINT64_MAX, "chunks have the size CBX_NEXT_VIEW");
  }
}
