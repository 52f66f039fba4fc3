// The driver's copy calls, with the timing and the refusals that were measured on a real one.
#include <cstring>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

// A pageable source above this makes the call wait for its stream.
constexpr std::size_t largest_buffered_source = std::size_t{1} << 20;
// From here on the batch call reads a "during call" source after it has returned.
constexpr std::size_t smallest_late_source = std::size_t{256} << 10;
constexpr std::size_t crashing_batch = 52'000;

enum class side { pageable, pinned, device };

struct transfer {
  std::byte* dst;
  const std::byte* src;
  std::size_t size;
  side to;
  side from;
  std::shared_ptr<std::vector<std::byte>> snapshot = {};

  void read_now() {
    snapshot = std::make_shared<std::vector<std::byte>>(src, src + size);
    src = snapshot->data();
  }

  void operator()() const { std::memmove(dst, src, size); }
};

// A range must lie in one allocation or registration, in touching mappings, or in none.
side side_of(CUdeviceptr at, std::size_t size, bool written) {
  require(at != 0 && at + size > at);
  const allocation* memory = allocation_at(at);
  if (memory == nullptr) {
    require(!overlaps_allocation(at, size));
    return side::pageable;
  }
  require(!written || !memory->read_only);
  while (at + size > memory->end()) {
    require(memory->kind == allocation::mapped);
    memory = allocation_at(memory->end());
    require(memory != nullptr && memory->kind == allocation::mapped);
  }
  return memory->on_host() ? side::pinned : side::device;
}

transfer transfer_of(CUdeviceptr dst, CUdeviceptr src, std::size_t size) {
  return {bytes_at(dst), bytes_at(src), size, side_of(dst, size, true), side_of(src, size, false)};
}

void memcpy_async(CUdeviceptr dst, CUdeviceptr src, std::size_t size, CUstream in) {
  const std::shared_ptr<stream> to = stream_of(in);
  if (size == 0) {
    return;
  }
  transfer copy = transfer_of(dst, src, size);
  const bool waits = copy.to == side::pageable ||
                     (copy.to != side::device && copy.from != side::device) ||
                     (copy.from == side::pageable && size > largest_buffered_source);
  if (!to->capturing && !waits && copy.from == side::pageable) {
    copy.read_now();
  }
  submit(to, {operation::copy, copy});
  if (!to->capturing && waits) {
    block_on(tail_of(to));
  }
}

// Only what the library uses of it: unified addresses, none pageable, and no offsets.
void memcpy_2d_async(const CUDA_MEMCPY2D* given, CUstream in) {
  const CUDA_MEMCPY2D plane = *given;
  const std::size_t width = plane.WidthInBytes;
  require(plane.dstMemoryType == CU_MEMORYTYPE_UNIFIED &&
          plane.srcMemoryType == CU_MEMORYTYPE_UNIFIED);
  const auto check = [&](CUdeviceptr at, std::size_t pitch, bool written) {
    require(pitch >= width && pitch <= INT32_MAX);
    if (side_of(at, (plane.Height - 1) * pitch + width, written) == side::pageable) {
      violation("a 2-D copy of pageable memory keeps no access order");
    }
  };
  check(plane.dstDevice, plane.dstPitch, true);
  check(plane.srcDevice, plane.srcPitch, false);
  submit(stream_of(in), {operation::copy, [=] {
                           for (std::size_t row = 0; row < plane.Height; ++row) {
                             std::memmove(bytes_at(plane.dstDevice + row * plane.dstPitch),
                                          bytes_at(plane.srcDevice + row * plane.srcPitch), width);
                           }
                         }});
}

// CUmemcpyAttributes, which headers before 12.8 lack.
struct attributes {
  enum { stream_order = 1, during_call, any_order };

  int source_order;
  int hints[4];
  unsigned flags;
};

void memcpy_batch(CUdeviceptr* dsts, CUdeviceptr* srcs, std::size_t* sizes, std::size_t count,
                  attributes* kinds, std::size_t* firsts, std::size_t kind_count, CUstream in) {
  require(!is_legacy(in) && count > 0 && kind_count > 0 && kind_count <= count && firsts[0] == 0);
  const std::shared_ptr<stream> to = stream_of(in);
  require(!to->capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (count >= crashing_batch) {
    violation("a batch this long crashes some drivers");
  }
  std::vector<transfer> copies;
  bool waits = false;
  for (std::size_t i = 0, kind = 0; i < count; ++i) {
    kind += kind + 1 < kind_count && firsts[kind + 1] == i ? 1 : 0;
    const int order = kinds[kind].source_order;
    require(sizes[i] > 0 && order >= attributes::stream_order && order <= attributes::any_order);
    transfer& copy = copies.emplace_back(transfer_of(dsts[i], srcs[i], sizes[i]));
    waits |= order == attributes::stream_order && copy.from == side::pageable;
    waits |= order == attributes::during_call && copy.from == side::pinned;
    if (order == attributes::during_call && copy.from == side::pageable &&
        (copy.size < smallest_late_source || to->queue.empty())) {
      copy.read_now();
    }
  }
  // Backwards, since entries have no order among themselves.
  submit(to, {operation::copy, [all = std::move(copies)] {
                for (auto copy = all.rbegin(); copy != all.rend(); ++copy) {
                  (*copy)();
                }
              }});
  if (waits) {
    block_on(tail_of(to));
  }
}

void memcpy_batch_12_8(CUdeviceptr* dsts, CUdeviceptr* srcs, std::size_t* sizes, std::size_t count,
                       attributes* kinds, std::size_t* firsts, std::size_t kind_count,
                       std::size_t* failed, CUstream in) {
  require(failed != nullptr);
  *failed = SIZE_MAX;
  memcpy_batch(dsts, srcs, sizes, count, kinds, firsts, kind_count, in);
}

void memset_async(CUdeviceptr dst, unsigned char value, std::size_t size, CUstream in) {
  require(side_of(dst, size, true) != side::pageable);
  submit(stream_of(in), {operation::copy, [=] { std::memset(bytes_at(dst), value, size); }});
}

const entry_points copy_entries = {
    STAND_IN(cuMemcpyAsync, 4000, memcpy_async),
    STAND_IN(cuMemcpy2DAsync, 3020, memcpy_2d_async),
    STAND_IN(cuMemsetD8Async, 3020, memset_async),
    STAND_IN_UNCHECKED(cuMemcpyBatchAsync, 12080, memcpy_batch_12_8),
    STAND_IN_UNCHECKED(cuMemcpyBatchAsync, 13000, memcpy_batch),
};

}  // namespace

unsigned checked_type(CUdeviceptr at, std::size_t size, bool written) {
  const side found = side_of(at, size, written);
  return found == side::device   ? CU_MEMORYTYPE_DEVICE
         : found == side::pinned ? CU_MEMORYTYPE_HOST
                                 : 0;
}

}  // namespace cbx::stand_in
