// The functions of a CUDA context for streams, events, copies and graph capture.
#include <array>

#include "backend/cuda/cuda_context.hpp"
#include "core/error.hpp"
#include "core/tuning.hpp"

namespace cbx::impl::cuda {
namespace {

CUstream as_stream(cbx_stream stream) { return static_cast<CUstream>(stream); }
CUevent as_event(cbx_event event) { return static_cast<CUevent>(event); }

bool is_done(const driver& api, CUresult result, const char* call) {
  if (result == CUDA_ERROR_NOT_READY) {
    return false;
  }
  api.check(result, call);
  return true;
}

}  // namespace

cbx_stream cuda_context::create_stream() {
  const relaxed_capture relaxed(api_);
  CUstream stream = nullptr;
  api_.check(api_.stream_create(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  return stream;
}

cbx_stream cuda_context::create_urgent_stream() {
  const relaxed_capture relaxed(api_);
  CUstream stream = nullptr;
  // The driver clamps this to the highest priority that it has.
  constexpr int highest = -1000;
  api_.check(api_.stream_create_with_priority(&stream, CU_STREAM_NON_BLOCKING, highest),
             "cuStreamCreateWithPriority");
  return stream;
}

void cuda_context::destroy_stream(cbx_stream stream) {
  const relaxed_capture relaxed(api_, std::nothrow);
  api_.check(api_.stream_destroy(as_stream(stream)), "cuStreamDestroy");
}

bool cuda_context::stream_done(cbx_stream stream) {
  const relaxed_capture relaxed(api_);
  return is_done(api_, api_.stream_query(as_stream(stream)), "cuStreamQuery");
}

bool cuda_context::is_idle(cbx_stream stream) {
  // A query of the legacy stream sees the work of every stream that it would wait for.
  if (const bool done = stream_done(stream); !done || is_legacy(stream)) {
    return done;
  }
  unsigned flags = 0;
  if (!is_default(stream)) {
    api_.check(api_.stream_get_flags(as_stream(stream), &flags), "cuStreamGetFlags");
  }
  if ((flags & CU_STREAM_NON_BLOCKING) != 0) {
    return true;
  }
  // A blocking stream also waits for the legacy stream, which a query does not see and a new event
  // does. Asking the legacy stream itself would invalidate any capture in a blocking stream.
  const std::scoped_lock lock(asking_if_idle_);
  record_event(idle_event(), stream);
  for (unsigned asked = 0; asked < tuning::idle_event_queries; ++asked) {
    if (event_done(idle_event_)) {
      return true;
    }
  }
  return false;
}

cbx_event cuda_context::idle_event() {
  return idle_event_ = idle_event_ != nullptr ? idle_event_ : create_event();
}

void cuda_context::warm_up() {
  const relaxed_capture relaxed(api_);
  if (caps().memory_pools) {
    pool();
  }
  const std::scoped_lock lock(asking_if_idle_);
  idle_event();
}

void cuda_context::sync_stream(cbx_stream stream) {
  const relaxed_capture relaxed(api_);
  api_.check(api_.stream_synchronize(as_stream(stream)), "cuStreamSynchronize");
}

std::uint64_t cuda_context::stream_id(cbx_stream stream) {
  unsigned long long id = 0;
  api_.check(api_.stream_get_id(as_stream(stream), &id), "cuStreamGetId");
  return id;
}

[[gnu::hot]] bool cuda_context::is_capturing(cbx_stream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  api_.check(api_.stream_is_capturing(as_stream(stream), &status), "cuStreamIsCapturing");
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    fail(CBX_ERROR_DRIVER, "an earlier error invalidated the stream's capture; end the capture");
  }
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void cuda_context::give_to_graph(cbx_stream stream, host_function release, void* data) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  CUuserObject object = nullptr;
  const char* call = "cuStreamGetCaptureInfo";
  CUresult result =
      api_.stream_get_capture_info(as_stream(stream), &status, nullptr, &graph, nullptr, nullptr);
  if (result == CUDA_SUCCESS) {
    call = "cuUserObjectCreate";
    result = api_.user_object_create(&object, data, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  }
  if (result != CUDA_SUCCESS) {
    release(data);
    api_.raise(result, call);
  }
  result = api_.graph_retain_user_object(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (result != CUDA_SUCCESS) {
    api_.user_object_release(object, 1);
    api_.raise(result, "cuGraphRetainUserObject");
  }
}

cbx_event cuda_context::create_event() {
  const relaxed_capture relaxed(api_);
  CUevent event = nullptr;
  api_.check(api_.event_create(&event, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  return event;
}

void cuda_context::destroy_event(cbx_event event) {
  const relaxed_capture relaxed(api_, std::nothrow);
  api_.check(api_.event_destroy(as_event(event)), "cuEventDestroy");
}

void cuda_context::record_event(cbx_event event, cbx_stream stream) {
  api_.check(api_.event_record(as_event(event), as_stream(stream)), "cuEventRecord");
}

bool cuda_context::event_done(cbx_event event) {
  const relaxed_capture relaxed(api_);
  return is_done(api_, api_.event_query(as_event(event)), "cuEventQuery");
}

void cuda_context::sync_event(cbx_event event) {
  const relaxed_capture relaxed(api_);
  api_.check(api_.event_synchronize(as_event(event)), "cuEventSynchronize");
}

void cuda_context::wait_event(cbx_stream stream, cbx_event event) {
  api_.check(api_.stream_wait_event(as_stream(stream), as_event(event), 0), "cuStreamWaitEvent");
}

[[gnu::hot]] void cuda_context::copy(const chunk& bytes, cbx_stream stream) {
  api_.check(api_.memcpy_async(address_of(bytes.dst), address_of(bytes.src), bytes.size,
                               as_stream(stream)),
             "cuMemcpyAsync");
}

[[gnu::hot]] bool cuda_context::try_copy(const chunk& bytes, cbx_stream stream) {
  const relaxed_capture relaxed(api_);
  const CUresult result = api_.memcpy_async(address_of(bytes.dst), address_of(bytes.src),
                                            bytes.size, as_stream(stream));
  if (result == CUDA_ERROR_INVALID_VALUE) {
    return false;
  }
  api_.check(result, "cuMemcpyAsync");
  return true;
}

bool cuda_context::try_copy_plane(const plane& bytes, cbx_stream stream) {
  CUDA_MEMCPY2D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  copy.dstMemoryType = copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.dstDevice = address_of(bytes.first.dst);
  copy.srcDevice = address_of(bytes.first.src);
  copy.dstPitch = bytes.dst_pitch;
  copy.srcPitch = bytes.src_pitch;
  copy.WidthInBytes = bytes.first.size;
  copy.Height = bytes.rows;
  const CUresult result = api_.memcpy_2d_async(&copy, as_stream(stream));
  if (result == CUDA_ERROR_INVALID_VALUE) {
    return false;
  }
  api_.check(result, "cuMemcpy2DAsync");
  return true;
}

void cuda_context::copy_batch(chunk_span entries, cbx_stream stream) {
  const relaxed_capture relaxed(api_);
  std::array<CUdeviceptr, tuning::batch_entries> dsts;
  std::array<CUdeviceptr, tuning::batch_entries> srcs;
  std::array<std::size_t, tuning::batch_entries> sizes;
  const std::size_t count = entries.size();
  for (std::size_t i = 0; i < count; ++i) {
    dsts.at(i) = address_of(entries[i].dst);
    srcs[i] = address_of(entries[i].src);
    sizes[i] = entries[i].size;
  }
  batch_attributes attributes;
  std::size_t first = 0;
  std::size_t failed = 0;
  api_.check(api_.memcpy_batch_13_0 != nullptr
                 ? api_.memcpy_batch_13_0(dsts.data(), srcs.data(), sizes.data(), count,
                                          &attributes, &first, 1, as_stream(stream))
                 : api_.memcpy_batch_12_8(dsts.data(), srcs.data(), sizes.data(), count,
                                          &attributes, &first, 1, &failed, as_stream(stream)),
             "cuMemcpyBatchAsync");
}

void cuda_context::call_on_host(host_function function, void* data, cbx_stream stream) {
  api_.check(api_.launch_host_func(as_stream(stream), function, data), "cuLaunchHostFunc");
}

// A batch takes one entry of the stream's queue, where two calls would take two.
void cuda_context::write_and_wait(flag_value written, flag_value awaited, cbx_stream stream) {
  std::array<CUstreamBatchMemOpParams, 2> both{};
  both[0].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  both[0].writeValue.address = written.flag;
  both[0].writeValue.value = written.value;
  both[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  both[1].waitValue.address = awaited.flag;
  both[1].waitValue.value = awaited.value;
  both[1].waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
  const unsigned skipped = written.flag == 0 ? 1 : 0;
  api_.check(api_.stream_batch_mem_op(as_stream(stream), 2 - skipped, &both[skipped], 0),
             "cuStreamBatchMemOp");
}

}  // namespace cbx::impl::cuda
