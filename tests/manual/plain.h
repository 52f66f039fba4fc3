/* For the programs here that have no test framework. */
#pragma once

#include <cbx/cbx.h>
#include <stdio.h>
#include <stdlib.h>

static inline void expect(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "failed: %s; the last error was '%s'\n", what, cbx_last_error());
    exit(1);
  }
}

#define EXPECT(condition) expect(condition, #condition)

/* Ends the program as skipped if CBX_BACKEND asks for a GPU and there is none. */
static inline void need_device(void) {
  int32_t count = 0;
  if (cbx_device_count(&count) == CBX_ERROR_NO_DEVICE) {
    puts("skipped: no GPU");
    exit(77);
  }
}

/* Never freed: the programs are short. */
static inline void* allocated(size_t size, uint32_t space) {
  void* memory;
  EXPECT(cbx_alloc(size, space, &memory) == CBX_OK);
  return memory;
}
