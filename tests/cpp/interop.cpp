// The standard library's types and CCCL's, in cbx.hpp.
#include <cbx/cbx.hpp>
#include <numeric>
#include <span>

#include "checked.hpp"
#include "support/catch.hpp"

TEST_CASE("spans and containers are copied, wherever their memory is") {
  const cbx::stream in;
  cbx::buffer<int, cbx::space::device> device(4);
  const std::vector<int> numbers{1, 2, 3, 4};
  std::vector<int> back(4);
  cbx::copy(device, cbx::pageable_view(std::span(numbers)), in, checked);
  cbx::copy(back, std::span(device.data(), 4), in, checked);
  CHECK(back == numbers);

  cbx::copy_list<cbx::space::unknown, cbx::space::device> halves;
  halves.add(std::span(back).first(2), device.subview(2, 2));
  halves.add(std::span(back).last(2), device.subview(0, 2));
  cbx::copy(halves, in, checked);
  CHECK(back == std::vector{3, 4, 1, 2});

  cbx::tensor_list<cbx::space::unknown, cbx::space::device> tensors;
  tensors.add(cbx::blocks(back, 1), cbx::blocks(device, 1));
  cbx::copy(tensors, {cbx::in_order, std::span(numbers).first(3)}, in, checked);
  CHECK(back == std::vector{2, 3, 4, 2});
}

// The earliest 12.x toolkits have neither.
#if __has_include(<cuda/std/mdspan>) && __has_include(<cuda/stream_ref>)
#include <cuda/std/mdspan>
#include <cuda/stream_ref>

TEST_CASE("streams pass to and from CUDA's own types") {
  const cbx::stream own;
  cudaStream_t raw = own.native();
  CHECK(cbx::stream_ref(cuda::stream_ref{raw}).get() == raw);
  STATIC_REQUIRE(std::is_same_v<decltype(cbx::event().native()), cudaEvent_t>);
  // Programs deduce their own types from these.
  STATIC_REQUIRE(std::is_same_v<decltype(own.get()), cbx_stream>);
  STATIC_REQUIRE(std::is_same_v<decltype(cbx::stream_ref().get()), cbx_stream>);
  STATIC_REQUIRE(std::is_same_v<decltype(cbx::event().get()), cbx_event>);
}

TEST_CASE("an mdspan is copied with its own strides") {
  using cuda::std::mdspan;
  using matrix = cuda::std::dextents<int, 2>;
  const cbx::stream in;
  cbx::buffer<int, cbx::space::device> device(6);
  std::vector<int> numbers(12);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<int> back(6);

  const mdspan<const int, matrix, cuda::std::layout_left> columns(numbers.data(), 2, 3);
  const mdspan<int, matrix> rows_on_device(device.data(), 2, 3);
  cbx::copy(rows_on_device, columns, in, checked);
  cbx::copy(back, device, in);
  CHECK(back == std::vector{0, 2, 4, 1, 3, 5});

  const cuda::std::layout_stride::mapping<matrix> apart(matrix(2, 3), cuda::std::array{6, 2});
  const mdspan<int, matrix, cuda::std::layout_stride> evens(numbers.data(), apart);
  cbx::copy(device, evens, in, checked);
  cbx::copy(back, cbx::strided(rows_on_device).transposed(0, 1), in, checked);
  CHECK(back == std::vector{0, 6, 2, 8, 4, 10});

  cbx::copy(back, cbx::strided(rows_on_device, {3, 2}).transposed(0, 1), in, checked);
  CHECK(back == std::vector{0, 4, 8, 2, 6, 10});
  CHECK_THROWS_WITH(cbx::strided(evens, {6}), cbx::test::contains("with gaps"));

  cbx::copy(mdspan<int, cuda::std::extents<int>>(back.data()), device.subview(5, 1), in);
  CHECK(back[0] == 10);
}
#endif
