/* A C program that loads cbx with dlopen, and closes it while a copy is in flight. */
#define _POSIX_C_SOURCE 200809L

#include <cbx/cbx.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Large enough to start the workers. */
enum { size = 8 << 20, skipped = 77 };

static void* library;
static unsigned char sent[size];
static unsigned char received[size];

#define CALL(function) (__extension__(__typeof__(&(function))) find(#function))

static void expect(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "FAILED: %s\n", what);
    exit(1);
  }
}

static void* find(const char* name) {
  void* symbol = dlsym(library, name);
  expect(symbol != NULL, name);
  return symbol;
}

static void check(cbx_status status) {
  if (status != CBX_OK) {
    fprintf(stderr, "%s\n", CALL(cbx_last_error)());
    exit(status == CBX_ERROR_NO_DEVICE ? skipped : 1);
  }
}

static void load(const char* path) {
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  expect(library != NULL, library == NULL ? dlerror() : "");
}

static int entries_in(const char* folder) {
  DIR* listing = opendir(folder);
  int count = 0;
  expect(listing != NULL, folder);
  while (readdir(listing) != NULL) {
    ++count;
  }
  closedir(listing);
  return count;
}

static void expect_loading_to_do_nothing(const char* path) {
  const int threads = entries_in("/proc/self/task");
  const int files = entries_in("/proc/self/fd");
  load(path);
  expect(CALL(cbx_version)() == CBX_VERSION, "the library is of the header's version");
  expect(entries_in("/proc/self/task") == threads, "loading starts no thread");
  expect(entries_in("/proc/self/fd") == files, "loading opens no file");
  expect(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == NULL, "loading leaves the driver alone");
}

int main(int argc, char** argv) {
  void* device = NULL;
  cbx_stream stream = NULL;
  cbx_options options = {.struct_size = sizeof options, .order = CBX_ORDER_STREAM};
  expect(argc == 2, "the argument is the library's path");
  expect_loading_to_do_nothing(argv[1]);

  check(CALL(cbx_alloc)(size, CBX_SPACE_DEVICE, &device));
  check(CALL(cbx_stream_create)(&stream));
  for (size_t round = 1; round <= 3; ++round) {
    const cbx_chunk down = {received, device, size};
    for (size_t at = 0; at < size; at += 509) {
      sent[at] = (unsigned char)(at + round);
    }
    check(CALL(cbx_copy_bytes)(device, sent, size, stream));
    check(CALL(cbx_copy_bytes_ex)(&down, 1, &options, stream));
    expect(dlclose(library) == 0, "dlclose succeeds");
    /* Workers and queued host functions still need its code. */
    library = dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
    expect(library != NULL, "the library stays mapped after dlclose");
    check(CALL(cbx_stream_sync)(stream));
    expect(memcmp(sent, received, size) == 0, "the bytes arrive after dlclose");
  }
  check(CALL(cbx_stream_destroy)(stream));
  check(CALL(cbx_free)(device));
  return dlclose(library);
}
