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

static cbx_indices one_block_from(const int32_t* page) {
  const cbx_indices indices = {
      .struct_size = sizeof indices, .index_size = 4, .src = page, .count = 1};
  return indices;
}

/* A head of four halves is as large as one of the numbers. */
static void changes_the_layout(void) {
  enum { blocks = 8, slots = 1, tokens = 4, heads = 8, dim = 4 };
  void* const cache = matrix;
  void* const spill = pinned;
  const int32_t page = 5;
  const cbx_indices indices = one_block_from(&page);
#include "choosing-a-call_3.inc"
  EXPECT(cbx_stream_sync(stream) == CBX_OK);
  /* Head 6 of token 3, among the values. */
  EXPECT(pinned[(heads + 6) * tokens + 3] == ((blocks + page) * tokens + 3) * heads + 6);
}

static void run_layer(int layer, cbx_stream compute) {
  EXPECT(cbx_stream_sync(compute) == CBX_OK);
  EXPECT(pinned[2 * layer + 1] == numbers[6][2 * layer + 1]);
}

static void computes_layer_by_layer(void) {
  cbx_tensor_pair layers[columns];
  cbx_event arrived[columns / 2];
  cbx_stream compute = NULL;
  const int32_t page = 6;
  cbx_indices indices = one_block_from(&page);
  EXPECT(cbx_stream_create(&compute) == CBX_OK);
  for (int i = 0; i < columns; ++i) {
    layers[i] = (cbx_tensor_pair){pinned + i, matrix + i, 8, 8, sizeof *numbers, 1, rows};
    EXPECT(i % 2 != 0 || cbx_event_create(&arrived[i / 2]) == CBX_OK);
  }
#include "choosing-a-call_4.inc"
}

static void gathers_a_halo(void) {
  enum { count = 3, cells = rows * columns };
  const int32_t picked[count] = {500, 2, 77};
  void* const device = matrix;
  cbx_plan* plan = NULL;
#include "choosing-a-call_5.inc"
  EXPECT(cbx_stream_sync(stream) == CBX_OK);
  EXPECT(pinned[0] == 500 && pinned[1] == 2 && pinned[2] == 77);
  EXPECT(cbx_plan_destroy(plan) == CBX_OK);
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
  changes_the_layout();
  computes_layer_by_layer();
  gathers_a_halo();
  copies_through_a_ring();
  return 0;
}
