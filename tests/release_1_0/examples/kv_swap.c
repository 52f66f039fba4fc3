/* Swaps one request's blocks of a paged KV cache out to pinned memory, gives its pages to another
 * request, and swaps it back in at other pages. Each swap is one call for all layers.
 *
 *   cc kv_swap.c $(pkg-config --cflags --libs cbx)
 */
#include <cbx/cbx.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  tensors = 2 * 12, /* keys and values, for each layer */
  block_size = 4096,
  device_blocks = 64,
  host_blocks = 32,
  request_blocks = 10,
  words = block_size / sizeof(uint32_t)
};

static void check(cbx_status status) {
  if (status != CBX_OK) {
    fprintf(stderr, "%s\n", cbx_last_error());
    exit(status == CBX_ERROR_NO_DEVICE ? 77 : EXIT_FAILURE);
  }
}

/* Stands in for attention: different in every request, tensor, block and word. */
static uint32_t value(uint32_t request, uint32_t tensor, uint32_t block, uint32_t word) {
  return request << 28 | tensor << 20 | block << 12 | word;
}

static uint32_t image[device_blocks][words]; /* one tensor, on the host */

/* Writes a request's blocks to its pages of every tensor. */
static void compute(void* const* cache, uint32_t request, const int32_t* pages, cbx_stream stream) {
  for (uint32_t t = 0; t < tensors; ++t) {
    cbx_chunk chunks[request_blocks];
    for (uint32_t b = 0; b < request_blocks; ++b) {
      for (uint32_t w = 0; w < words; ++w) {
        image[b][w] = value(request, t, b, w);
      }
      chunks[b] = (cbx_chunk){(char*)cache[t] + pages[b] * block_size, image[b], block_size};
    }
    check(cbx_copy_bytes_ex(chunks, request_blocks, NULL, stream));
  }
}

static size_t count_wrong(void* const* cache, uint32_t request, const int32_t* pages,
                          cbx_stream stream) {
  size_t wrong = 0;
  for (uint32_t t = 0; t < tensors; ++t) {
    check(cbx_copy_bytes(image, cache[t], sizeof image, stream));
    for (uint32_t b = 0; b < request_blocks; ++b) {
      for (uint32_t w = 0; w < words; ++w) {
        wrong += image[pages[b]][w] != value(request, t, b, w);
      }
    }
  }
  return wrong;
}

static void swap(const cbx_plan* plan, const int32_t* to, const int32_t* from, cbx_stream stream) {
  const cbx_indices indices = {sizeof indices, sizeof *to, to, from, request_blocks, NULL};
  check(cbx_plan_launch_indexed(plan, &indices, NULL, stream));
}

int main(void) {
  cbx_stream stream = NULL;
  check(cbx_stream_create(&stream));

  /* Each tensor is an allocation of its own on the device. On the host, a block keeps all its
   * tensors together, which the stride says. */
  void* cache[tensors];
  void* store = NULL;
  const size_t host_stride = (size_t)tensors * block_size;
  check(cbx_alloc(host_blocks * host_stride, CBX_SPACE_PINNED, &store));
  cbx_tensor_pair down[tensors];
  cbx_tensor_pair up[tensors];
  for (size_t t = 0; t < tensors; ++t) {
    check(cbx_alloc(sizeof image, CBX_SPACE_DEVICE, &cache[t]));
    char* const host = (char*)store + t * block_size;
    down[t] = (cbx_tensor_pair){host,       cache[t],    block_size,   host_stride,
                                block_size, host_blocks, device_blocks};
    up[t] = (cbx_tensor_pair){cache[t],    host,          block_size, block_size,
                              host_stride, device_blocks, host_blocks};
  }

  /* The tensors are checked once, here. A swap only brings block numbers. */
  cbx_plan* swap_out = NULL;
  cbx_plan* swap_in = NULL;
  check(cbx_plan_create_indexed(down, tensors, NULL, stream, &swap_out));
  check(cbx_plan_create_indexed(up, tensors, NULL, stream, &swap_in));

  const int32_t pages[request_blocks] = {3, 17, 4, 60, 22, 9, 41, 0, 35, 12};
  const int32_t slots[request_blocks] = {8, 9, 10, 11, 2, 31, 30, 5, 6, 20};
  const int32_t new_pages[request_blocks] = {63, 1, 2, 50, 51, 7, 30, 29, 44, 18};
  compute(cache, 1, pages, stream);
  swap(swap_out, slots, pages, stream);
  compute(cache, 2, pages, stream); /* no need to wait: the stream keeps the order */
  swap(swap_in, new_pages, slots, stream);

  const size_t wrong =
      count_wrong(cache, 1, new_pages, stream) + count_wrong(cache, 2, pages, stream);
  printf("swapped %d blocks of %d tensors out and in: %zu wrong words\n", request_blocks, tensors,
         wrong);

  check(cbx_plan_destroy(swap_out));
  check(cbx_plan_destroy(swap_in));
  for (size_t t = 0; t < tensors; ++t) {
    check(cbx_free(cache[t]));
  }
  check(cbx_free(store));
  check(cbx_stream_destroy(stream));
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
