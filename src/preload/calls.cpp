#include "preload/calls.hpp"

#include <algorithm>

#include "preload/driver.hpp"
#include "preload/take.hpp"
#include "preload/tally.hpp"
#include "preload/traffic.hpp"

namespace cbx::impl::preload {

struct location_hint {
  enum { none, of_device, of_host };

  int type;
  int id;
};

struct batch_attributes {
  enum { in_stream_order = 1, during_call, any_order };
  enum { overlap_with_compute = 1 };

  int source_order;
  location_hint source_hint;
  location_hint destination_hint;
  unsigned flags;
};

struct batch_operation {
  struct operand {
    enum { is_pointer = 1 };

    int type;
    CUdeviceptr pointer;
    std::size_t pitch;  // this and the next are 0 for those of the copy itself
    std::size_t rows;
    location_hint hint;
  };

  operand src;
  operand dst;
  std::size_t width;
  std::size_t height;
  std::size_t depth;
  int source_order;
  unsigned flags;
};

#if CUDA_VERSION >= 12080
static_assert(sizeof(batch_attributes) == sizeof(CUmemcpyAttributes));
static_assert(sizeof(batch_operation) == sizeof(CUDA_MEMCPY3D_BATCH_OP));
static_assert(offsetof(batch_operation, dst.hint) ==
              offsetof(CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.locHint));
#endif

namespace {

// One side of a 2-D or 3-D copy, as the driver is told of it.
struct pitched {
  CUmemorytype said;
  const void* on_host;
  CUdeviceptr on_device;
  std::size_t pitch;
  std::size_t rows;
  std::size_t x = 0;
  std::size_t y = 0;
  std::size_t z = 0;
};

// The limits are the driver's on a pitch, and for the rest keep every address from wrapping.
box box_between(const pitched& dst, const pitched& src, std::size_t width, std::size_t height,
                std::size_t depth) {
  const auto fits = [](std::size_t start, std::size_t extent, std::size_t room) {
    return extent != 0 && extent <= room && start <= room - extent;
  };
  box made{.dst = {}, .src = {}, .width = width, .height = height, .depth = depth};
  const auto convert = [&](const pitched& given) {
    const bool one_plane = given.rows == 0 && given.z == 0 && depth == 1;
    const std::size_t rows = one_plane ? given.y + height : given.rows;
    made.ordinary = made.ordinary && given.pitch <= INT32_MAX && rows <= INT32_MAX &&
                    given.pitch * rows <= 1024 * gib && fits(given.x, width, given.pitch) &&
                    fits(given.y, height, rows) && fits(given.z, depth, UINT16_MAX);
    return side{given.said, given.said == host ? address_of(given.on_host) : given.on_device,
                (given.z * rows + given.y) * given.pitch + given.x, given.pitch,
                given.pitch * rows};
  };
  made.dst = convert(dst);
  made.src = convert(src);
  return made;
}

// The driver ignores the hints of memory that cbx would take, but checks them.
bool is_valid(const location_hint& hint) {
  CUdevice unused = 0;
  return hint.type == location_hint::none || hint.type == location_hint::of_host ||
         (hint.type == location_hint::of_device && driver() != nullptr &&
          driver()->device_get(&unused, hint.id) == CUDA_SUCCESS);
}

void note(batch& list, const batch_attributes& some) {
  list.read_during_call |= some.source_order == batch_attributes::during_call;
  list.overlaps_compute |= some.flags != 0;
  list.ordinary = list.ordinary && some.source_order >= batch_attributes::in_stream_order &&
                  some.source_order <= batch_attributes::any_order &&
                  some.flags <= batch_attributes::overlap_with_compute &&
                  is_valid(some.source_hint) && is_valid(some.destination_hint);
}

CUresult forward(const hooked_call& call) {
  const driver_call counted;
  return call.forward();
}

// The forms of CUDA 12.8 have somewhere to say which entry `failed`.
CUresult handle_batch(const hooked_call& call, const batch& list, std::size_t* failed) {
  const stopwatch watch;
  const bool taken = failed != nullptr && take(list);
  if (taken) {
    *failed = SIZE_MAX;
  }
  const CUresult result = taken ? CUDA_SUCCESS : forward(call);
  if (watch && result == CUDA_SUCCESS) {
    tally(list, taken, watch.elapsed());
  }
  return result;
}

}  // namespace

box box_of(const CUDA_MEMCPY2D& given) {
  return box_between({given.dstMemoryType, given.dstHost, given.dstDevice, given.dstPitch, 0,
                      given.dstXInBytes, given.dstY},
                     {given.srcMemoryType, given.srcHost, given.srcDevice, given.srcPitch, 0,
                      given.srcXInBytes, given.srcY},
                     given.WidthInBytes, given.Height, 1);
}

box box_of(const CUDA_MEMCPY3D& given) {
  box made = box_between({given.dstMemoryType, given.dstHost, given.dstDevice, given.dstPitch,
                          given.dstHeight, given.dstXInBytes, given.dstY, given.dstZ},
                         {given.srcMemoryType, given.srcHost, given.srcDevice, given.srcPitch,
                          given.srcHeight, given.srcXInBytes, given.srcY, given.srcZ},
                         given.WidthInBytes, given.Height, given.Depth);
  made.ordinary = made.ordinary && given.dstLOD == 0 && given.srcLOD == 0 &&
                  given.reserved0 == nullptr && given.reserved1 == nullptr;
  return made;
}

CUresult handle_lone(const hooked_call& call, const lone_copy& copy) {
  const stopwatch watch;
  const lone_outcome outcome = take(copy);
  CUresult result = CUDA_SUCCESS;
  if (outcome == lone_outcome::left) {
    const driver_call counted;
    keep_clear_of_engine(copy);
    result = call.forward();
  } else if (outcome == lone_outcome::left_on_idle_stream) {
    // It cannot block for long. Counted, it would keep other threads' copies from being taken, and
    // those in turn this thread's next.
    result = call.forward();
  }
  if (watch && result == CUDA_SUCCESS) {
    tally(copy, outcome == lone_outcome::taken, watch.elapsed());
  }
  return result;
}

CUresult copy_batch_12_8(const hooked_call& call, CUdeviceptr* dsts, CUdeviceptr* srcs,
                         std::size_t* sizes, std::size_t count, batch_attributes* attributes,
                         std::size_t* firsts, std::size_t attribute_count, std::size_t* failed,
                         CUstream stream) {
  if (dsts == nullptr || srcs == nullptr || sizes == nullptr || attributes == nullptr ||
      firsts == nullptr || attribute_count == 0 || attribute_count > count) {
    return forward(call);
  }
  const auto entry = [=](std::size_t i) {
    return box{{unified, dsts[i]}, {unified, srcs[i]}, sizes[i]};
  };
  batch list{count, entry, stream, dsts, srcs, sizes};
  for (std::size_t i = 0; i < attribute_count; ++i) {
    note(list, attributes[i]);
    list.ordinary &= i == 0 ? firsts[i] == 0 : firsts[i] > firsts[i - 1] && firsts[i] < count;
  }
  return handle_batch(call, list, failed);
}

CUresult copy_batch(const hooked_call& call, CUdeviceptr* dsts, CUdeviceptr* srcs,
                    std::size_t* sizes, std::size_t count, batch_attributes* attributes,
                    std::size_t* firsts, std::size_t attribute_count, CUstream stream) {
  std::size_t unused = 0;
  return copy_batch_12_8(call, dsts, srcs, sizes, count, attributes, firsts, attribute_count,
                         &unused, stream);
}

CUresult copy_3d_batch_12_8(const hooked_call& call, std::size_t count, batch_operation* operations,
                            std::size_t* failed, unsigned long long flags, CUstream stream) {
  if (operations == nullptr || count == 0 || flags != 0) {
    return forward(call);
  }
  const auto entry = [=](std::size_t i) {
    const batch_operation& one = operations[i];
    const auto convert = [&](const batch_operation::operand& given) {
      return pitched{given.type == given.is_pointer ? unified : CU_MEMORYTYPE_ARRAY, nullptr,
                     given.pointer, given.pitch != 0 ? given.pitch : one.width,
                     given.rows != 0 ? given.rows : one.height};
    };
    return box_between(convert(one.dst), convert(one.src), one.width, one.height, one.depth);
  };
  batch list{count, entry, stream};
  for (const batch_operation& one : std::span(operations, count)) {
    note(list, {one.source_order, one.src.hint, one.dst.hint, one.flags});
  }
  return handle_batch(call, list, failed);
}

CUresult copy_3d_batch(const hooked_call& call, std::size_t count, batch_operation* operations,
                       unsigned long long flags, CUstream stream) {
  std::size_t unused = 0;
  return copy_3d_batch_12_8(call, count, operations, &unused, flags, stream);
}

CUresult handle_work(const hooked_call& call) {
  tally_work();
  return forward(call);
}

// Not a driver_call: a thread that waits here holds none of the driver's locks.
CUresult handle_wait(const hooked_call& call) {
  const stopwatch watch;
  const CUresult result = call.forward();
  if (watch) {
    tally_wait(watch.elapsed());
  }
  return result;
}

CUresult handle_capture(const hooked_call& call) {
  const driver_call counted;
  count_capture(+1);
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS) {
    count_capture(-1);
  }
  return result;
}

// Some errors end the capture, and others leave it.
CUresult end_capture(const hooked_call& call, CUstream stream, CUgraph* /*graph*/) {
  const bool was_capturing = is_capturing(call.stream(stream));
  const CUresult result = call.forward();
  if (was_capturing && !is_capturing(call.stream(stream))) {
    count_capture(-1);
  }
  return result;
}

}  // namespace cbx::impl::preload
