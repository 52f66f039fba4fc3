// The manual's blocks that launch kernels.
#include <cbx/cbx.hpp>

#include "plain.h"

namespace {

constexpr unsigned blocks = 1;
constexpr unsigned threads = 1;
cudaStream_t stream;

// Moves the source of the first entry on by a word, so that a list read too early shows.
__global__ void find_misses(cbx_chunk* chunks, std::uint64_t* count) {
  chunks[0].src = static_cast<const int*>(chunks[0].src) + 1;
  *count = 1;
}

void copies_what_a_kernel_listed() {
  const std::size_t capacity = 4;
  auto* const chunks =
      static_cast<cbx_chunk*>(allocated(capacity * sizeof(cbx_chunk), CBX_SPACE_DEVICE));
  auto* const count = static_cast<std::uint64_t*>(allocated(8, CBX_SPACE_DEVICE));
  auto* const words = static_cast<int*>(allocated(2 * sizeof(int), CBX_SPACE_PINNED));
  words[0] = 11;
  words[1] = 12;
  const cbx_chunk first{allocated(sizeof(int), CBX_SPACE_DEVICE), words, sizeof(int)};
  EXPECT(cbx_copy_bytes(chunks, &first, sizeof first, stream) == CBX_OK);
#include "choosing-a-call_6.inc"
  int arrived = 0;
  EXPECT(cbx_copy_bytes(&arrived, first.dst, sizeof arrived, stream) == CBX_OK);
  EXPECT(arrived == 12);
}

// The table is n, x and the sum.
__global__ void kernel(void* const* table) {
  int sum = 0;
  for (std::size_t i = 0; i < reinterpret_cast<std::uintptr_t>(table[0]); ++i) {
    sum += static_cast<const int*>(table[1])[i];
  }
  *static_cast<int*>(table[2]) = sum;
}

void maps_variables() {
  std::size_t n = 3;
  int x[] = {1, 20, 300};
  int sum = 0;
  {
#include "mapping_1.inc"
  } EXPECT(sum == 321);
  n = 2;
#include "mapping_2.inc"
  EXPECT(sum == 21);
}

}  // namespace

int main() {
  need_device();
  EXPECT(cudaStreamCreate(&stream) == cudaSuccess);
  copies_what_a_kernel_listed();
  maps_variables();
}
