/* The manual's blocks of C. */
#include <string.h>

#include "plain.h"

enum { rows = 8, columns = 64 };

static double numbers[rows][columns];
static cbx_stream stream;
static double* matrix; /* the numbers, on the device */
static double* pinned;

static void packs_a_column(void) {
  const size_t j = 5;
#include "choosing-a-call_1.inc"
  EXPECT(cbx_stream_sync(stream) == CBX_OK);
  for (size_t i = 0; i < rows; ++i) {
    EXPECT(pinned[i] == numbers[i][j]);
  }
}

static void swaps_blocks_out(void) {
  const size_t row = sizeof *numbers;
  const cbx_tensor_pair layers[] = {{pinned, matrix, row, row, row, rows, rows}};
  const int32_t host_slots[] = {1, 0};
  const int32_t gpu_pages[] = {7, 3};
  const size_t layer_count = 1;
  const size_t count = 2;
#include "choosing-a-call_2.inc"
  EXPECT(cbx_stream_sync(stream) == CBX_OK);
  for (size_t i = 0; i < columns; ++i) {
    EXPECT(pinned[i] == numbers[3][i] && pinned[columns + i] == numbers[7][i]);
  }
}

static void copies_through_a_ring(void) {
  void* const device = matrix;
  memset(pinned, 0, sizeof numbers);
#include "ring_1.inc"
  EXPECT(result.outcome == CBX_RING_DONE);
  EXPECT(cbx_copy_bytes(numbers, matrix, sizeof numbers, stream) == CBX_OK);
  EXPECT(numbers[0][1] == 0 && numbers[rows - 1][columns - 1] == 0);
}

int main(void) {
  need_device();
  EXPECT(cbx_stream_create(&stream) == CBX_OK);
  matrix = allocated(sizeof numbers, CBX_SPACE_DEVICE);
  pinned = allocated(sizeof numbers, CBX_SPACE_PINNED);
  for (int i = 0; i < rows * columns; ++i) {
    numbers[i / columns][i % columns] = i;
  }
  EXPECT(cbx_copy_bytes(matrix, numbers, sizeof numbers, stream) == CBX_OK);
  packs_a_column();
  swaps_blocks_out();
  copies_through_a_ring();
  return 0;
}
