/* An OpenMP target program. libgomp opens the driver itself, and finds its functions by dlsym. */
#include <omp.h>
#include <stdio.h>

enum { count = 1 << 22 };

static unsigned x[count];
static unsigned y[count];

int main(void) {
  int on_host = 1;
  unsigned digest = 0;
  for (unsigned i = 0; i < count; ++i) {
    x[i] = i * 2654435761U;
    y[i] = i;
  }
#pragma omp target teams distribute parallel for map(to : x) map(tofrom : y, on_host)
  for (unsigned i = 0; i < count; ++i) {
    y[i] += 3 * x[i];
    on_host = omp_is_initial_device();
  }
  for (unsigned i = 0; i < count; ++i) {
    digest = digest * 31 + y[i];
  }
  printf("%u\n", digest);
  return on_host;
}
