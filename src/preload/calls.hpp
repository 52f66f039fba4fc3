// The handlers of the driver's entry points. Each has its entry point's parameters after the first.
#pragma once

#include "preload/copies.hpp"

namespace cbx::impl::preload {

struct hooked_call {
  function_ref<CUresult()> forward;  // makes the call as the program made it
  void* target;                      // the function that it goes to
  CUstream default_stream;           // what a null stream means to that function

  // A synchronous call names no stream.
  [[nodiscard]] CUstream stream(CUstream given = nullptr) const {
    return given != nullptr ? given : default_stream;
  }
};

CUresult handle_lone(const hooked_call& call, const lone_copy& copy);
CUresult handle_work(const hooked_call& call);
CUresult handle_wait(const hooked_call& call);
CUresult handle_capture(const hooked_call& call);
CUresult end_capture(const hooked_call& call, CUstream stream, CUgraph* graph);

// Handlers that need not look at the arguments.
template <class Signature>
struct as;

template <class... Args>
struct as<CUresult (*)(Args...)> {
  static CUresult work(const hooked_call& call, Args... /*unused*/) { return handle_work(call); }
  static CUresult wait(const hooked_call& call, Args... /*unused*/) { return handle_wait(call); }
  static CUresult capture(const hooked_call& call, Args... /*unused*/) {
    return handle_capture(call);
  }
};

inline side side_of(CUmemorytype said, CUdeviceptr at) { return {said, at}; }
inline side side_of(CUmemorytype said, const void* at) { return {said, address_of(at)}; }

// In these `Stream` is CUstream for an asynchronous call, and nothing for a synchronous one.
template <class Dst, class Src, CUmemorytype To, CUmemorytype From, class... Stream>
CUresult copy_1d(const hooked_call& call, Dst dst, Src src, std::size_t size, Stream... stream) {
  return handle_lone(call, {{side_of(To, dst), side_of(From, src), size},
                            call.stream(stream...),
                            sizeof...(Stream) == 0});
}

template <class... Stream>
CUresult copy_peer(const hooked_call& call, CUdeviceptr dst, CUcontext /*to*/, CUdeviceptr src,
                   CUcontext /*from*/, std::size_t size, Stream... stream) {
  return copy_1d<CUdeviceptr, CUdeviceptr, device, device>(call, dst, src, size, stream...);
}

box box_of(const CUDA_MEMCPY2D& given);
box box_of(const CUDA_MEMCPY3D& given);

template <class Description, class... Stream>
CUresult copy_box(const hooked_call& call, const Description* given, Stream... stream) {
  return given == nullptr
             ? call.forward()
             : handle_lone(call, {box_of(*given), call.stream(stream...), sizeof...(Stream) == 0});
}

// CUmemcpyAttributes and CUDA_MEMCPY3D_BATCH_OP, which headers before 12.8 lack.
struct batch_attributes;
struct batch_operation;

CUresult copy_batch(const hooked_call& call, CUdeviceptr* dsts, CUdeviceptr* srcs,
                    std::size_t* sizes, std::size_t count, batch_attributes* attributes,
                    std::size_t* firsts, std::size_t attribute_count, CUstream stream);
CUresult copy_batch_12_8(const hooked_call& call, CUdeviceptr* dsts, CUdeviceptr* srcs,
                         std::size_t* sizes, std::size_t count, batch_attributes* attributes,
                         std::size_t* firsts, std::size_t attribute_count, std::size_t* failed,
                         CUstream stream);
CUresult copy_3d_batch(const hooked_call& call, std::size_t count, batch_operation* operations,
                       unsigned long long flags, CUstream stream);
CUresult copy_3d_batch_12_8(const hooked_call& call, std::size_t count, batch_operation* operations,
                            std::size_t* failed, unsigned long long flags, CUstream stream);

}  // namespace cbx::impl::preload
