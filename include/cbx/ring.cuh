// The device side of a cbx ring: you write a handler, and serve_ring is the rest of the kernel.
//
//   struct square {
//     __device__ std::uint32_t operator()(cbx::ring_call& call) const {
//       float x;
//       return call.read(x) ? call.reply_with(x * x) : cbx::ring_outcome::bad_payload;
//     }
//   };
//
//   __global__ void serve(void* port) { cbx::serve_ring(port, square{}); }
//
//   int32_t launch(void* port, uint32_t threads, cbx_stream stream, void*) {  // a cbx_ring_launch
//     void* arguments[] = {&port};
//     return cudaLaunchKernel(serve, 1, threads, arguments, 0, static_cast<cudaStream_t>(stream));
//   }
//
// The launch runs on whichever thread wakes the ring. So do not return cudaGetLastError(), which
// may hold an older error of that thread's.
//
// A handler is called once by each of a command's threads, and returns a cbx::ring_outcome or a
// value of its own from ring_outcome::first_user on. The highest value that any thread returns is
// the command's outcome.
//
// The kernel ends whenever the ring parks, which it does when it is idle. So keep in global memory
// whatever must outlive a command. Commands marked independent run at the same time in one block,
// and share its __shared__ variables.
//
// Needs C++17 and compute capability 7.0. Links nothing.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "cbx rings need compute capability 7.0 or later: compile with -arch=sm_70 or above"
#endif

#include <cbx/ring/builtins.hpp>
#include <cbx/ring/call.hpp>
#include <cbx/ring/consumer.hpp>
#include <chrono>
#include <thread>

#ifdef __CUDACC__
#include <cbx/ring/block.cuh>
#endif

namespace cbx {

#ifdef __CUDACC__
// Runs commands until the ring parks. Every thread of the kernel calls it, once.
template <class Handler>
__device__ __forceinline__ void serve_ring(void* port, Handler&& handler) {
  ring_detail::serve_block(static_cast<ring_detail::port*>(port), handler);
}
#endif

namespace ring_detail {

struct thread_poller {
  static constexpr bool is_block = false;

  static bool is_first() { return true; }
  static void converge() {}
  static word cycles() { return 0; }

  template <unsigned Count>
  static void gather(const word* const (&from)[Count], word (&got)[Count]) {
    for (unsigned k = 0; k < Count; ++k) {
      got[k] = load_acquire(*from[k]);
    }
  }

  template <unsigned Count>
  static bool poll(const word* const (&from)[Count], word (&got)[Count], word lap, unsigned tries) {
    for (; tries != 0; --tries) {
      gather(from, got);
      if (is_whole({{got[0], got[1], got[2], got[3]}}, lap)) {
        return true;
      }
      std::this_thread::yield();
    }
    return false;
  }

  static word now_ns() {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<word>(now.count());
  }

  template <class Handler>
  static std::uint32_t invoke(Handler& handler, ring_call& call) {
    return handler(call);
  }
};

}  // namespace ring_detail

// The same on the calling thread, for the cbx_ring_launch of a ring on the host back end. It needs
// no CUDA compiler.
template <class Handler>
void serve_ring_on_host(void* port, Handler&& handler) {
  using ring_detail::thread_poller;
  auto session = ring_detail::open_session<thread_poller>(static_cast<ring_detail::port*>(port));
  ring_detail::desk desk{};
  ring_detail::lead<thread_poller>(session, desk, handler);
}

}  // namespace cbx
