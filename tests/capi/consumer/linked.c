/* A C program that links cbx: scatters rows to the device in reverse, and reads them back. */
#include <cbx/cbx.h>
#include <stdio.h>
#include <string.h>

enum { rows = 1000, row_size = 61, skipped = 77 };

static unsigned char sent[rows][row_size];
static unsigned char received[rows][row_size];
static cbx_chunk chunks[rows];

static int report(cbx_status status) {
  fprintf(stderr, "%s: %s\n", cbx_status_name(status), cbx_last_error());
  return status == CBX_ERROR_NO_DEVICE ? skipped : 1;
}

int main(void) {
  void* device = NULL;
  cbx_status status = cbx_alloc(sizeof sent, CBX_SPACE_DEVICE, &device);
  if (status != CBX_OK) {
    return report(status);
  }
  for (size_t row = 0; row < rows; ++row) {
    snprintf((char*)sent[row], row_size, "this is row %zu", row);
    chunks[row] = (cbx_chunk){(char*)device + (rows - 1 - row) * row_size, sent[row], row_size};
  }
  status = cbx_copy_bytes_ex(chunks, rows, NULL, NULL);
  if (status == CBX_OK) {
    status = cbx_copy_bytes(received, device, sizeof received, NULL);
  }
  if (status == CBX_OK) {
    status = cbx_free(device);
  }
  if (status != CBX_OK) {
    return report(status);
  }
  for (size_t row = 0; row < rows; ++row) {
    if (memcmp(sent[row], received[rows - 1 - row], row_size) != 0) {
      fprintf(stderr, "row %zu is wrong\n", row);
      return 1;
    }
  }
  return cbx_version() == CBX_VERSION ? 0 : 1;
}
