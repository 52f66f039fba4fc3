/* Spoils the last chunk of each list: FAULT=short leaves out its last byte, long copies one more,
 * and shifted reads one byte late. */
#define _GNU_SOURCE

#include <cbx/cbx.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cbx_status cbx_copy_bytes_ex(const cbx_chunk* chunks, size_t count, const cbx_options* options,
                             cbx_stream stream) {
  __typeof__(&cbx_copy_bytes_ex) real =
      __extension__(__typeof__(real)) dlsym(RTLD_NEXT, "cbx_copy_bytes_ex");
  const char* fault = getenv("FAULT");
  const cbx_status status = real(chunks, count - 1, options, stream);
  cbx_chunk last = chunks[count - 1];
  if (fault != NULL) {
    last.size += strcmp(fault, "long") == 0;
    last.size -= strcmp(fault, "short") == 0;
    last.src = (const char*)last.src + (strcmp(fault, "shifted") == 0);
  }
  return status != CBX_OK ? status : real(&last, 1, options, stream);
}
