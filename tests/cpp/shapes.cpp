// Strided views, indexed blocks, device-side lists and plans in cbx.hpp.
#include <cbx/cbx.hpp>
#include <numeric>

#include "checked.hpp"
#include "support/catch.hpp"

namespace {

namespace space = cbx::space;
using cbx::test::contains;
using ints = std::vector<int>;

template <class T>
cbx::buffer<T, space::device> on_device(const std::vector<T>& values, cbx::stream_ref in) {
  cbx::buffer<T, space::device> result(values.size());
  cbx::copy(result, cbx::pageable_view(values), in);
  return result;
}

ints counting(std::size_t count) {
  ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

template <class Space>
ints contents(const cbx::buffer<int, Space>& numbers, cbx::stream_ref in) {
  ints values(numbers.size());
  cbx::copy(cbx::pageable_view(values), numbers, in);
  return values;
}

// In C's order.
template <class T>
ints contents(const cbx::strided_view<T, space::device>& numbers, cbx::stream_ref in) {
  std::vector<std::size_t> shape;
  shape.reserve(numbers.rank());
  for (std::size_t dimension = 0; dimension < numbers.rank(); ++dimension) {
    shape.push_back(numbers.extent(dimension));
  }
  ints values(std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()));
  cbx::copy(cbx::strided(cbx::pageable_view(values), shape), numbers, in, checked);
  return values;
}

}  // namespace

TEST_CASE("strided views slice, select, transpose, reverse and repeat") {
  const cbx::stream in;
  const auto numbers = on_device(counting(24), in);
  const auto cube = cbx::strided(numbers, {2, 3, 4});
  CHECK(contents(cube, in) == counting(24));
  CHECK(contents(cube.select(2, 3), in) == ints{3, 7, 11, 15, 19, 23});
  CHECK(contents(cube.select(0, 1).slice(0, 1, 2).slice(1, 0, 2, 3), in) == ints{16, 19, 20, 23});
  CHECK(contents(cube.select(1, 0).transposed(0, 1), in) == ints{0, 12, 1, 13, 2, 14, 3, 15});
  CHECK(contents(cube.select(0, 0).select(0, 2).slice(0, 3, 4, -1), in) == ints{11, 10, 9, 8});
  CHECK(contents(cbx::strided(numbers, {2, 2}, {0, -5}, 6), in) == ints{6, 1, 6, 1});
  CHECK(contents(cbx::strided(numbers, {}, {}, 9), in) == ints{9});
  CHECK(contents(cube.slice(1, 3, 0), in).empty());
}

TEST_CASE("a strided view cannot reach outside its memory") {
  const cbx::buffer<int, space::device> numbers(24);
  const auto outside = contains("reaches outside");
  CHECK_THROWS_WITH(cbx::strided(numbers, {5, 5}), outside);
  CHECK_THROWS_WITH(cbx::strided(numbers, {2, std::size_t{1} << 32, std::size_t{1} << 32}),
                    outside);
  CHECK_THROWS_WITH(cbx::strided(numbers, {2}, {-1}), outside);
  CHECK_THROWS_WITH(cbx::strided(numbers, {3}, {PTRDIFF_MIN}, 23), outside);
  CHECK_THROWS_WITH(cbx::strided(numbers, {1}, {1}, 24), outside);
  CHECK_THROWS_WITH(cbx::strided(numbers, {2, 2}, {1}), contains("2 extents and 1 strides"));
  CHECK_THROWS_AS(cbx::strided(numbers, std::vector<std::size_t>(16, 1)), cbx::error);
  const auto rows = cbx::strided(numbers, {4, 6});
  CHECK_THROWS_WITH(rows.slice(1, 1, 6), outside);
  CHECK_THROWS_WITH(rows.slice(0, 1, 3, -1), outside);
  CHECK_THROWS_WITH(rows.select(0, 4), outside);
  CHECK_THROWS_WITH(rows.transposed(0, 2), contains("no dimension 2"));
}

TEST_CASE("plans of chunks and of strided views move the data as it is at each launch") {
  const cbx::stream in;
  cbx::buffer<int, space::pinned> grid(6);
  auto columns = on_device(ints(4), in);
  auto row = on_device(ints(3), in);
  cbx::plan take_columns;
  cbx::plan take_row;
  {
    cbx::strided_list<space::device, space::pinned> sides;
    sides.add(cbx::strided(columns.subview(0, 2), {2}), cbx::strided(grid, {2, 3}).select(1, 0));
    sides.add(cbx::strided(columns.subview(2, 2), {2}), cbx::strided(grid, {2, 3}).select(1, 2));
    take_columns = cbx::plan(sides, in, checked);
    cbx::copy_list<space::device, space::pinned> chunks;
    chunks.add(row, grid.subview(3, 3));
    take_row = cbx::plan(chunks, in, checked);
  }
  for (const int first : {0, 10}) {
    std::iota(grid.begin(), grid.end(), first);
    cbx_report report{};
    take_columns.launch(in, &report);
    take_row.launch(in);
    CHECK(report.routes != 0);
    CHECK(contents(columns, in) == ints{first, first + 3, first + 2, first + 5});
    CHECK(contents(row, in) == ints{first + 3, first + 4, first + 5});
  }
  CHECK_THROWS_AS(cbx::plan().launch(in), cbx::error);
}

TEST_CASE("indexed copies take indices from the host or the device") {
  const cbx::stream in;
  // Three blocks of two, with a gap after all but the last.
  const auto cache = on_device(counting(8), in);
  auto swapped = on_device(ints(6, -1), in);
  cbx::tensor_list<space::device, space::device> tensors;
  tensors.add(cbx::blocks(swapped, 2), cbx::blocks(cache, 2, 3));
  CHECK_THROWS_WITH(tensors.add(cbx::blocks(swapped, 2), cbx::blocks(cache, 3)),
                    contains("blocks have 2"));
  CHECK_THROWS_WITH(tensors.add(cbx::blocks(swapped, 2, 1), cbx::blocks(cache, 2)),
                    contains("stride 1"));

  const std::vector<std::int64_t> two_and_zero{2, 0};
  const auto numbers = cbx::pageable_view(two_and_zero);
  cbx::copy(tensors, {cbx::in_order, numbers}, in, checked);
  CHECK(contents(swapped, in) == ints{6, 7, 0, 1, -1, -1});
  const cbx::indexed_plan plan(tensors, in);
  plan.launch({numbers, cbx::in_order}, in);
  CHECK(contents(swapped, in) == ints{3, 4, 0, 1, 0, 1});
  CHECK_THROWS_WITH(cbx::indices(numbers, numbers.subview(0, 1)),
                    contains("has 2 and the source 1"));

  cbx::buffer<std::uint32_t, space::pinned> status(1);
  status[0] = 0;
  const auto to = on_device(ints{1, 0}, in);
  const auto from = on_device(ints{2, 3}, in);
  plan.launch(cbx::indices(to, from).with_status(status), in);
  CHECK(contents(swapped, in) == ints{3, 4, 6, 7, 0, 1});
  CHECK(status[0] == 1);
}

TEST_CASE("a cache of any layout moves by strided indices of two widths, with events") {
  const cbx::stream in;
  // [2, blocks, 2] on the device, and [blocks, 2, 2] with its blocks transposed on the other side.
  const auto cache = on_device(counting(12), in);
  auto first = on_device(ints(8, -1), in);
  auto second = on_device(ints(8, -1), in);
  cbx::tensor_list<space::device, space::device> layers;
  for (auto* layer : {&first, &second}) {
    layers.add(cbx::strided(*layer, {2, 2, 2}).transposed(1, 2), cbx::strided(cache, {2, 3, 2}), 0,
               1);
  }
  CHECK_THROWS_WITH(layers.pairs(), contains("no cbx_tensor_pair"));
  CHECK_THROWS_WITH(layers.add(cbx::strided(first, {8}), cbx::strided(cache, {12}), 1),
                    contains("no dimension 1"));

  const std::vector<std::int64_t> mapping{2, 7, 0, 7};
  const auto table = cbx::strided(cbx::pageable_view(mapping), {2, 2});
  const auto to = on_device(ints{1, 0}, in);
  const cbx::indices moved(to, table.select(1, 0));
  const std::vector<cbx::event> arrived(2);
  CHECK_THAT(cbx::explain(layers, moved.with_events(arrived), in), contains("event 1 is recorded"));
  cbx::copy(layers, moved.with_events(arrived), in, checked);
  arrived[0].sync();
  CHECK(contents(first, cbx::stream_ref()) == ints{0, 6, 1, 7, 4, 10, 5, 11});
  CHECK(contents(second, in) == ints{0, 6, 1, 7, 4, 10, 5, 11});
  CHECK_THROWS_WITH(cbx::indices(table, cbx::in_order), contains("must have rank 1"));

  ints fixed{1, 2};
  const cbx::plan halo(layers, {cbx::in_order, cbx::pageable_view(fixed)}, in);
  fixed = {0, 0};
  halo.launch(in);
  CHECK(contents(first, in) == ints{2, 8, 3, 9, 4, 10, 5, 11});
  cbx::copy(layers, moved, in);
  halo.launch_with_events(std::vector{arrived[1].get()}, in);
  arrived[1].sync();
  CHECK(contents(second, cbx::stream_ref()) == ints{2, 8, 3, 9, 4, 10, 5, 11});
}

TEST_CASE("a device-side list is read, with its count, at each launch") {
  const cbx::stream in;
  const auto from = on_device(ints{7, 8}, in);
  auto to = on_device(ints(2), in);
  const auto chunks = on_device<cbx_chunk>(
      {{to.data(), from.data() + 1, sizeof(int)}, {to.data() + 1, from.data(), sizeof(int)}}, in);
  cbx::buffer<std::uint64_t, space::pinned> count(1);
  count[0] = 0;
  const cbx::device_list<space::device, space::device> counted(chunks, count);
  CHECK(counted.options_for(in).src_space == CBX_SPACE_DEVICE);
  const cbx::plan plan(counted, in);
  count[0] = 1;
  plan.launch(in);
  CHECK(contents(to, in) == ints{8, 0});
  cbx::copy(cbx::device_list(chunks), in);
  CHECK(contents(to, in) == ints{8, 7});
}

TEST_CASE("a face is packed into part of a flat buffer, in C's order, and unpacked") {
  const cbx::stream in;
  auto numbers = on_device(counting(24), in);
  const auto cube = cbx::strided(numbers, {2, 3, 4});
  ints flat(8, -1);
  const auto part = cbx::pageable_view(flat).subview(1, 6);
  cbx::copy(part, cube.select(2, 3), in, checked);
  CHECK(flat == ints{-1, 3, 7, 11, 15, 19, 23, -1});
  cbx::copy(cube.slice(2, 0, 1), cbx::strided(part, {6}).slice(0, 5, 6, -1), in, checked);
  CHECK(contents(cube.select(2, 0), in) == ints{23, 19, 15, 11, 7, 3});
  cbx::copy(cbx::strided(part, {2, 3}), cube.slice(2, 1, 1), in, checked);
  CHECK(flat == ints{-1, 1, 5, 9, 13, 17, 21, -1});

  const auto differ = contains("the shapes differ");
  CHECK_THROWS_WITH(cbx::copy(cbx::pageable_view(flat), cube.select(2, 3), in), differ);
  CHECK_THROWS_WITH(cbx::copy(cbx::strided(part, {3, 2}), cube.select(2, 3), in), differ);
}

TEST_CASE("every kind of copy and plan is explained, and nothing moves") {
  const cbx::stream in;
  const auto numbers = on_device(counting(24), in);
  ints host(24, -1);
  const ints picked{3, 1};
  const cbx::indices moved(cbx::in_order, cbx::pageable_view(picked));
  cbx::copy_list<space::pageable, space::device> chunks;
  chunks.add(cbx::pageable_view(host), numbers);
  cbx::tensor_list<space::pageable, space::device> tensors;
  tensors.add(cbx::blocks(cbx::pageable_view(host), 4), cbx::blocks(numbers, 4));
  const auto turned = cbx::strided(numbers, {4, 6}).transposed(0, 1);

  for (const std::string& text :
       {cbx::explain(chunks, in), cbx::explain(host, numbers, in), cbx::explain(host, turned, in),
        cbx::explain(tensors, moved, in), cbx::plan(chunks, in).explain(in),
        cbx::indexed_plan(tensors, in).explain(moved, in)}) {
    CHECK(!text.empty());
    CHECK(text.find('\0') == std::string::npos);
  }
  in.sync();
  CHECK(host == ints(24, -1));
  CHECK_THROWS_WITH(cbx::explain(host, turned.select(0, 0), in), contains("the shapes differ"));
}
