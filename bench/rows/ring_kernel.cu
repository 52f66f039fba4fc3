#include "rows/ring_kernel.hpp"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#include <cbx/ring.cuh>
#endif

namespace bench {
namespace {

__global__ void __launch_bounds__(1024) check_tickets([[maybe_unused]] void* port) {
#if __CUDA_ARCH__ >= 700
  cbx::serve_ring(port, [](cbx::ring_call& call) {
    uint64_t number = 0;
    return call.read(number) && number == call.ticket() ? cbx::ring_outcome::done
                                                        : cbx::ring_outcome::bad_payload;
  });
#endif
}

}  // namespace

int32_t launch_ticket_check(void* port, uint32_t threads, void* stream, void* /*user_data*/) {
  void* arguments[] = {&port};
  return cudaLaunchKernel(check_tickets, 1, threads, arguments, 0,
                          static_cast<cudaStream_t>(stream));
}

}  // namespace bench
