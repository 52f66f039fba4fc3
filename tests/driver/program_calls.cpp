// What programs under cbx-run use, and the library does not: the whole family of copy calls, in
// both forms and as exports. Their timing is that of a 13.0 driver on an H100.
#include <cstring>
#include <string_view>
#include <type_traits>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace program {

// An asynchronous upload of more pageable bytes waits for its stream.
constexpr std::size_t driver_staging = std::size_t{2} << 20;

struct operand {
  CUmemorytype said;
  CUdeviceptr first;
  std::size_t pitch = 0;
  std::size_t plane = 0;
};

struct extent {
  std::size_t width;
  std::size_t height = 1;
  std::size_t depth = 1;

  [[nodiscard]] std::size_t bytes() const { return width * height * depth; }
};

unsigned type_of(const operand& of, const extent& size, bool written) {
  const unsigned type = checked_type(
      of.first, (size.depth - 1) * of.plane + (size.height - 1) * of.pitch + size.width, written);
  require(of.said == CU_MEMORYTYPE_UNIFIED ||
          of.said == (type == CU_MEMORYTYPE_DEVICE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST));
  return type;
}

void move_rows(const operand& dst, const operand& src, const extent& size) {
  for (std::size_t z = 0; z < size.depth; ++z) {
    for (std::size_t y = 0; y < size.height; ++y) {
      std::memmove(bytes_at(dst.first + z * dst.plane + y * dst.pitch),
                   bytes_at(src.first + z * src.plane + y * src.pitch), size.width);
    }
  }
}

// `stream` is empty for a synchronous call.
template <bool PerThread, class... Stream>
CUstream stream_for(Stream... stream) {
  CUstream given{stream...};
  return given == nullptr && PerThread ? CU_STREAM_PER_THREAD : given;
}

void copy_rows(const operand& dst, operand src, const extent& size, CUstream in, bool synchronous) {
  const std::shared_ptr<stream> to = stream_of(in);
  if (size.bytes() == 0) {
    return;
  }
  const unsigned dst_type = type_of(dst, size, true);
  const unsigned src_type = type_of(src, size, false);
  const int device_sides = (dst_type == CU_MEMORYTYPE_DEVICE) + (src_type == CU_MEMORYTYPE_DEVICE);
  const bool stages = src_type == 0 && device_sides == 1 && size.bytes() <= driver_staging;
  const bool waits = !stages && (dst_type == 0 || src_type == 0 || device_sides == 0 ||
                                 (synchronous && device_sides == 1));
  if (synchronous) {
    check_not_capturing(*to);
  }
  // As cuStreamSynchronize does, this waits for other streams only from the legacy stream.
  if (synchronous && stages) {
    if (is_legacy(in)) {
      submit(to, {});
    }
    wait_for(tail_of(to));
  }
  const auto staged = std::make_shared<std::vector<std::byte>>();
  if (stages && !to->capturing) {
    staged->resize(size.bytes());
    const operand dense{src.said, reinterpret_cast<CUdeviceptr>(staged->data()), size.width,
                        size.width * size.height};
    move_rows(dense, src, size);
    src = dense;
  }
  submit(to,
         {.kind = operation::copy, .work = [=] { move_rows(dst, src, size); }, .keeps = staged});
  if (waits && !to->capturing) {
    block_on(tail_of(to));
  }
}

template <CUmemorytype To, CUmemorytype From, bool PerThread, class... Stream>
void copy_1d(CUdeviceptr dst, CUdeviceptr src, std::size_t size, Stream... stream) {
  copy_rows({To, dst}, {From, src}, {size}, stream_for<PerThread>(stream...),
            sizeof...(stream) == 0);
}

template <class Description, bool PerThread, class... Stream>
void copy_box(const Description* given, Stream... stream) {
  require(given != nullptr);
  extent size{given->WidthInBytes, given->Height};
  const auto corner = [&](CUmemorytype said, const void* host, CUdeviceptr device, std::size_t x,
                          std::size_t y, std::size_t pitch) {
    require(x + size.width <= pitch && pitch <= INT32_MAX);
    const auto base = said == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
    require(base != 0);
    return operand{said, base + y * pitch + x, pitch};
  };
  operand dst = corner(given->dstMemoryType, given->dstHost, given->dstDevice, given->dstXInBytes,
                       given->dstY, given->dstPitch);
  operand src = corner(given->srcMemoryType, given->srcHost, given->srcDevice, given->srcXInBytes,
                       given->srcY, given->srcPitch);
  if constexpr (std::is_same_v<Description, CUDA_MEMCPY3D>) {
    size.depth = given->Depth;
    require(given->dstLOD == 0 && given->dstY + size.height <= given->dstHeight &&
            given->srcY + size.height <= given->srcHeight);
    dst.plane = dst.pitch * given->dstHeight;
    src.plane = src.pitch * given->srcHeight;
    dst.first += given->dstZ * dst.plane;
    src.first += given->srcZ * src.plane;
  }
  copy_rows(dst, src, size, stream_for<PerThread>(stream...), sizeof...(stream) == 0);
}

// The library's own batch call. The per-thread form refuses a null stream too.
template <int Version, bool PerThread, class... Failed>
CUresult copy_batch(void* dsts, void* srcs, void* sizes, std::size_t count, void* attributes,
                    void* firsts, std::size_t attribute_count, Failed... failed, CUstream stream) {
  void* found = nullptr;
  cuGetProcAddress_v2("cuMemcpyBatchAsync", &found, Version, CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                      nullptr);
  return reinterpret_cast<decltype(&copy_batch<Version, PerThread, Failed...>)>(found)(
      dsts, srcs, sizes, count, attributes, firsts, attribute_count, failed..., stream);
}

// CUDA_MEMCPY3D_BATCH_OP, which headers before 12.8 lack.
struct operation_3d {
  struct {
    int type;
    CUdeviceptr pointer;
    std::size_t pitch;
    std::size_t rows;
    int hint[2];
  } src, dst;
  extent size;
  int order;
  unsigned flags;
};

// Its timing has not been measured, and is that of the asynchronous calls.
template <bool PerThread>
void copy_3d_batch(std::size_t count, const operation_3d* all, unsigned long long flags,
                   CUstream in) {
  require(count > 0 && flags == 0 && !is_legacy(in));
  require(!stream_of(in)->capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  for (const bool checking : {true, false}) {
    for (const operation_3d* one = all; one != all + count; ++one) {
      const auto convert = [&](const auto& given, bool written) {
        const std::size_t pitch = given.pitch != 0 ? given.pitch : one->size.width;
        const std::size_t rows = given.rows != 0 ? given.rows : one->size.height;
        require(given.type == 1 && pitch >= one->size.width && rows >= one->size.height);
        const operand made{CU_MEMORYTYPE_UNIFIED, given.pointer, pitch, pitch * rows};
        type_of(made, one->size, written);
        return made;
      };
      require(one->size.bytes() > 0 && one->order >= 1 && one->order <= 3);
      const operand dst = convert(one->dst, true);
      const operand src = convert(one->src, false);
      if (!checking) {
        copy_rows(dst, src, one->size, in, false);
      }
    }
  }
}

template <bool PerThread>
void copy_3d_batch_12_8(std::size_t count, const operation_3d* all, std::size_t* failed,
                        unsigned long long flags, CUstream stream) {
  *failed = SIZE_MAX;
  copy_3d_batch<PerThread>(count, all, flags, stream);
}

void copy_with_32_bit_addresses() { throw refusal{CUDA_ERROR_INVALID_CONTEXT}; }

void get_context_flags(unsigned* flags) {
  current_context();
  *flags = 0;
}

void set_pointer_attribute(const void* value, CUpointer_attribute attribute, CUdeviceptr at) {
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && allocation_at(at) != nullptr);
  allocation_at(at)->sync_memops = *static_cast<const unsigned*>(value) != 0;
}

void record_context(CUcontext handle, CUevent event) {
  for (const auto& each : driver().captures) {
    each->invalidated = true;
  }
  require(driver().captures.empty(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const auto joined = std::make_shared<stream>();
  joined->owner = reinterpret_cast<context*>(handle);
  operation marker;
  for (const auto& each : driver().busy) {
    if (each->owner == joined->owner && !each->queue.empty()) {
      marker.after.push_back(tail_of(each));
    }
  }
  if (!marker.after.empty()) {
    enqueue(joined, std::move(marker));
  }
  driver().events.at(event)->recorded = tail_of(joined);
}

constexpr CUmemorytype host = CU_MEMORYTYPE_HOST;
constexpr CUmemorytype device = CU_MEMORYTYPE_DEVICE;
constexpr CUmemorytype unified = CU_MEMORYTYPE_UNIFIED;

// The name, the version, the endings of the symbols, and the function for a form `P`.
#define STAND_IN_COPIES(X)                                                                    \
  X(cuMemcpy, 4000, , _ptds, wrapped<copy_1d<unified, unified, P>>::call)                     \
  X(cuMemcpyHtoD, 3020, _v2, _ptds, wrapped<copy_1d<device, host, P>>::call)                  \
  X(cuMemcpyDtoH, 3020, _v2, _ptds, wrapped<copy_1d<host, device, P>>::call)                  \
  X(cuMemcpyDtoD, 3020, _v2, _ptds, wrapped<copy_1d<device, device, P>>::call)                \
  X(cuMemcpy2D, 3020, _v2, _ptds, wrapped<copy_box<CUDA_MEMCPY2D, P>>::call)                  \
  X(cuMemcpy2DUnaligned, 3020, _v2, _ptds, wrapped<copy_box<CUDA_MEMCPY2D, P>>::call)         \
  X(cuMemcpy3D, 3020, _v2, _ptds, wrapped<copy_box<CUDA_MEMCPY3D, P>>::call)                  \
  X(cuMemcpyAsync, 4000, , _ptsz, wrapped<copy_1d<unified, unified, P, CUstream>>::call)      \
  X(cuMemcpyHtoDAsync, 3020, _v2, _ptsz, wrapped<copy_1d<device, host, P, CUstream>>::call)   \
  X(cuMemcpyDtoHAsync, 3020, _v2, _ptsz, wrapped<copy_1d<host, device, P, CUstream>>::call)   \
  X(cuMemcpyDtoDAsync, 3020, _v2, _ptsz, wrapped<copy_1d<device, device, P, CUstream>>::call) \
  X(cuMemcpy2DAsync, 3020, _v2, _ptsz, wrapped<copy_box<CUDA_MEMCPY2D, P, CUstream>>::call)   \
  X(cuMemcpy3DAsync, 3020, _v2, _ptsz, wrapped<copy_box<CUDA_MEMCPY3D, P, CUstream>>::call)   \
  X(cuMemcpyBatchAsync, 12080, , _ptsz, copy_batch<12080, P, std::size_t*>)                   \
  X(cuMemcpyBatchAsync, 13000, _v2, _ptsz, copy_batch<13000, P>)                              \
  X(cuMemcpy3DBatchAsync, 12080, , _ptsz, wrapped<copy_3d_batch_12_8<P>>::call)               \
  X(cuMemcpy3DBatchAsync, 13000, _v2, _ptsz, wrapped<copy_3d_batch<P>>::call)

using exported = void();

// An export is the very function that cuGetProcAddress gives, as in the real driver. The loader
// calls the resolver before a sanitizer has started.
#define STAND_IN_EXPORT(id, symbol, per_thread, ...)                                           \
  extern "C" [[gnu::no_sanitize("address", "thread", "undefined")]] exported* resolve_##id() { \
    constexpr bool P = per_thread;                                                             \
    return reinterpret_cast<exported*>(&__VA_ARGS__);                                          \
  }                                                                                            \
  [[gnu::ifunc("resolve_" #id)]] void export_##id() asm(symbol);
#define STAND_IN_EXPORTS(name, version, suffix, end, ...)                   \
  STAND_IN_EXPORT(legacy_##name##suffix, #name #suffix, false, __VA_ARGS__) \
  STAND_IN_EXPORT(own_##name##suffix, #name #suffix #end, true, __VA_ARGS__)
STAND_IN_COPIES(STAND_IN_EXPORTS)

struct copy_call {
  const char* name;
  int version;
  void* legacy;
  void* per_thread;
};

#define STAND_IN_ROW(name, version, suffix, ...)                             \
  {#name, version, reinterpret_cast<void*>(resolve_legacy_##name##suffix()), \
   reinterpret_cast<void*>(resolve_own_##name##suffix())},
const copy_call copy_calls[] = {
    {"cuMemcpyHtoD", 2000, reinterpret_cast<void*>(&wrapped<copy_with_32_bit_addresses>::call),
     nullptr},
    STAND_IN_COPIES(STAND_IN_ROW)};

const entry_points entries = [] {
  // Without a version, so that the library's way of asking does not find them.
  for (const copy_call& each : copy_calls) {
    entry_points{{each.name, 0, each.legacy}, {each.name, 0, each.per_thread}};
  }
  return entry_points{STAND_IN(cuCtxGetFlags, 7000, get_context_flags),
                      STAND_IN(cuPointerSetAttribute, 6000, set_pointer_attribute),
                      STAND_IN_UNCHECKED(cuCtxRecordEvent, 12050, record_context)};
}();

}  // namespace program

// A copy call is found at its latest version up to the one asked for, as in the real driver.
CUresult find_for_program(const char* symbol, void** found, int version, cuuint64_t flags) {
  const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  const CUresult result =
      cuGetProcAddress_v2(symbol, found, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  *found = per_thread ? nullptr : *found;
  for (const program::copy_call& each : program::copy_calls) {
    if (result == CUDA_SUCCESS && std::string_view(symbol) == each.name &&
        each.version <= version) {
      *found = per_thread ? each.per_thread : each.legacy;
    }
  }
  if (std::string_view(symbol) == "cuGetProcAddress" && version >= 12000) {
    *found = reinterpret_cast<void*>(&cuGetProcAddress_v2);
  }
  return result;
}

}  // namespace cbx::stand_in
