// Permutations of narrow elements that random shapes are too small or too plain for.
#include <algorithm>

#include "shapes/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

// A dense array whose axes lie in this order, the fastest first.
cbx_view dense(void* data, std::size_t element_size, const std::vector<std::size_t>& extents,
               const std::vector<std::size_t>& order) {
  std::vector<std::ptrdiff_t> strides(extents.size());
  std::size_t stride = element_size;
  for (const std::size_t axis : order) {
    strides[axis] = static_cast<std::ptrdiff_t>(stride);
    stride *= extents[axis];
  }
  return view_of(data, element_size, extents, strides);
}

struct permuted {
  const char* name;
  std::size_t element_size;
  std::vector<std::size_t> extents;
  std::vector<std::size_t> dst_order;
  std::vector<std::size_t> src_order;
};

bool is_tiled(const shape& what, const how& way, const stream& in) {
  const cbx_options options = way.options();
  const lines steps =
      explanation([&](auto... text) { return what.explain(&options, in, text...); });
  REQUIRE(!steps.empty());
  return steps[0].find("rearranges narrow elements in tiles") != std::string::npos;
}

}  // namespace

TEST_CASE("narrow elements are rearranged in tiles, in every direction", "[transposes]") {
  const permuted form = GENERATE(values<permuted>({
      {"a ragged transpose", 1, {301, 203}, {0, 1}, {1, 0}},
      {"a transpose of whole lines", 2, {128, 192}, {0, 1}, {1, 0}},
      {"NHWC to NCHW, with planes longer than a row", 4, {3, 8192 + 100, 2}, {1, 0, 2}, {0, 1, 2}},
      {"NCHW to NHWC", 1, {3, 33'000}, {0, 1}, {1, 0}},
      {"a reversal with three short axes", 2, {3, 3, 5, 7, 20}, {0, 1, 2, 3, 4}, {4, 3, 2, 1, 0}},
      {"a transpose of RGB pixels", 3, {70, 45}, {0, 1}, {1, 0}},
  }));
  const auto [to, from] = GENERATE(
      std::pair(memory::device, memory::pinned), std::pair(memory::pinned, memory::device),
      std::pair(memory::device, memory::pageable), std::pair(memory::pageable, memory::device),
      std::pair(memory::device, memory::device));
  const std::size_t offset = GENERATE(0U, 13U);
  CAPTURE(form.name, name_of(to), name_of(from), offset);
  stage on(200 * kib);
  const stream in;
  const shape what = of_views(
      on, {dense(on.dst(to).at(offset * 4), form.element_size, form.extents, form.dst_order)},
      {dense(on.src(from).at(offset), form.element_size, form.extents, form.src_order)});
  const how way{.route = on_host() ? CBX_ROUTE_KERNEL : CBX_ROUTE_AUTO};
  CHECK((is_tiled(what, way, in) || (offset != 0 && form.extents.size() > 3)));
  CHECK(verify(on, what, way, in).transfers == 0);
}

TEST_CASE("a large transpose of pageable memory goes in waves, through scratch if it may",
          "[cuda][transposes]") {
  // The loop that checks it is slow, and so is the stand-in driver.
  const std::size_t element_size = on_stand_in() ? 4 : GENERATE(1U, 2U, 4U);
  const bool up = GENERATE(true, false);
  const std::uint32_t order =
      on_stand_in() ? 0U : GENERATE(as<std::uint32_t>{}, CBX_ORDER_AUTO, CBX_ORDER_STREAM);
  stage on(8 * mib);
  const stream in;
  const std::vector<std::size_t> extents{1001, 8191 / element_size};
  const shape what = of_views(
      on,
      {dense(on.dst(up ? memory::device : memory::pageable).at(0), element_size, extents, {0, 1})},
      {dense(on.src(up ? memory::pageable : memory::device).at(0), element_size, extents, {1, 0})});
  CHECK(is_tiled(what, {order}, in));
  undo_warm_up();
  const cbx_report report = verify(on, what, {order}, in);
  CHECK(report.kernel_launches > 1);
  CHECK((order != CBX_ORDER_AUTO || report.transfers > 1));
}

TEST_CASE("elements too far apart for the kernel's steps still arrive", "[gpu][transposes]") {
  constexpr std::size_t count = 40;
  constexpr std::size_t gap = 450 * mib;
  const block far(memory::device, 2 * gap + count);
  const block near(memory::pinned, 3 * count);
  std::vector<std::uint8_t> bytes(3 * count);
  fill_pattern(bytes, 1);
  near.write(0, bytes);
  const stream in;
  const cbx_view planes = view_of(far.at(0), 1, {3, count}, {gap, 1});
  const cbx_view pixels = view_of(near.at(0), 1, {3, count}, {1, 3});
  REQUIRE_OK(cbx_copy_strided(&planes, &pixels, 1, nullptr, in));
  in.sync();
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    CHECK(far.read(at % 3 * gap + at / 3, 1)[0] == bytes[at]);
  }
}

TEST_CASE("other routes, and copies between host buffers, take the elements as they are") {
  stage on(4 * kib);
  const stream in;
  const auto transpose = [&](memory to) {
    return of_views(on, {dense(on.dst(to).at(0), 1, {40, 33}, {0, 1})},
                    {dense(on.src(memory::pinned).at(0), 1, {40, 33}, {1, 0})});
  };
  for (const auto& [what, way] :
       {std::pair(transpose(memory::device), how{.flags = CBX_FLAG_NO_KERNEL}),
        std::pair(transpose(memory::pinned), how{})}) {
    CHECK(!is_tiled(what, way, in));
    verify(on, what, way, in);
  }
}
