// The manual's blocks of C++ that need no CUDA header.
#include <algorithm>
#include <cbx/cbx.hpp>
#include <numeric>

#include "memory-spaces_2.inc"
#include "support/catch.hpp"

float sum(cbx::view<const float, cbx::space::pageable> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0F);
}

float sum(cbx::view<const float, cbx::space::device> numbers) {
  std::vector<float> fetched(numbers.size());
  cbx::copy(cbx::pageable_view(fetched), numbers, nullptr);
  return sum(cbx::pageable_view(fetched));
}

namespace {

using on_device = cbx::buffer<float, cbx::space::device>;
using pinned = cbx::buffer<float, cbx::space::pinned>;

// 0, 1, 2 and so on.
on_device counting(std::size_t count) {
  std::vector<float> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  on_device made(count);
  const cbx::stream in;
  cbx::copy(made, cbx::pageable_view(numbers), in);
  in.sync();
  return made;
}

}  // namespace

TEST_CASE("the manual's first copy") {
#include "memory-spaces_1.inc"
  std::vector<float> back(host.size(), 1);
  cbx::copy(cbx::pageable_view(back), device, stream);
  CHECK(back == host);
}

TEST_CASE("the manual's list") {
  const cbx::stream stream;
  on_device weights = counting(100);
  on_device biases = counting(17);
  const std::vector<float> host_weights(100, 2);
  const std::vector<float> host_biases(16, 3);
#include "memory-spaces_3.inc"
  stream.sync();
  CHECK(sum(weights.view()) == 100 * 2);
  CHECK(sum(biases.view()) == 16 * 3 + 16);
}

TEST_CASE("the manual's faces and blocks") {
  const std::size_t nz = 2;
  const std::size_t ny = 3;
  const std::size_t nx = 4;
  const std::size_t block_size = 2;
  const cbx::stream stream;
  const on_device field = counting(nz * ny * nx);
  const on_device cache = counting(5 * block_size);
  pinned west(nz * ny);
  pinned east(nz * ny);
  pinned swap(2 * block_size);
  const std::vector<int> numbers{4, 1};
  const auto evicted = cbx::pageable_view(numbers);
#include "memory-spaces_4.inc"
  stream.sync();
  using floats = std::vector<float>;
  CHECK(floats(west.begin(), west.end()) == floats{0, 4, 8, 12, 16, 20});
  CHECK(floats(east.begin(), east.end()) == floats{3, 7, 11, 15, 19, 23});
  CHECK(floats(swap.begin(), swap.end()) == floats{8, 9, 2, 3});
}
