#include "preload/copy_call.hpp"

#include <cstring>
#include <map>

namespace program {

// Weak, since an older driver lacks the batch calls.
#define FOR_SYMBOLS(X)             \
  X(cuMemcpy, _ptds)               \
  X(cuMemcpyHtoD_v2, _ptds)        \
  X(cuMemcpyDtoH_v2, _ptds)        \
  X(cuMemcpyDtoD_v2, _ptds)        \
  X(cuMemcpy2D_v2, _ptds)          \
  X(cuMemcpy2DUnaligned_v2, _ptds) \
  X(cuMemcpy3D_v2, _ptds)          \
  X(cuMemcpyAsync, _ptsz)          \
  X(cuMemcpyHtoDAsync_v2, _ptsz)   \
  X(cuMemcpyDtoHAsync_v2, _ptsz)   \
  X(cuMemcpyDtoDAsync_v2, _ptsz)   \
  X(cuMemcpy2DAsync_v2, _ptsz)     \
  X(cuMemcpy3DAsync_v2, _ptsz)     \
  X(cuMemcpyBatchAsync, _ptsz)     \
  X(cuMemcpyBatchAsync_v2, _ptsz) X(cuMemcpy3DBatchAsync, _ptsz) X(cuMemcpy3DBatchAsync_v2, _ptsz)
#define DECLARE(symbol, end)                         \
  [[gnu::weak]] void linked_##symbol() asm(#symbol); \
  [[gnu::weak]] void linked_##symbol##end() asm(#symbol #end);
FOR_SYMBOLS(DECLARE)

namespace {

template <class... Arguments>
CUresult invoke(const copy_call& call, std::string name, const char* suffix,
                Arguments... arguments) {
#define NAME(symbol, end) {#symbol, linked_##symbol}, {#symbol #end, linked_##symbol##end},
  static const std::map<std::string, void (*)()> linked{FOR_SYMBOLS(NAME)};
  name += call.synchronous ? "" : "Async";
  const std::string symbol = name + suffix +
                             (!call.per_thread   ? ""
                              : call.synchronous ? "_ptds"
                                                 : "_ptsz");
  void* const function =
      call.way == found_by::linking ? reinterpret_cast<void*>(linked.at(symbol))
      : call.way == found_by::dlsym
          ? driver_symbol(symbol.c_str())
          : proc_address(name.c_str(), call.version != 0 ? call.version : driver_version(),
                         call.per_thread);
  return call.synchronous ? reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)
                          : reinterpret_cast<CUresult (*)(Arguments..., CUstream)>(function)(
                                arguments..., call.stream);
}

template <class Description>
Description describe(const entry& one) {
  Description made;
  std::memset(&made, 0, sizeof made);
  made.dstMemoryType = one.dst.said;
  made.srcMemoryType = one.src.said;
  if (one.dst.said == CU_MEMORYTYPE_HOST) {
    made.dstHost = bytes_at(one.dst.at);
  } else {
    made.dstDevice = one.dst.at;
  }
  if (one.src.said == CU_MEMORYTYPE_HOST) {
    made.srcHost = bytes_at(one.src.at);
  } else {
    made.srcDevice = one.src.at;
  }
  made.dstPitch = one.dst.pitch;
  made.srcPitch = one.src.pitch;
  made.dstXInBytes = one.dst.x;
  made.srcXInBytes = one.src.x;
  made.dstY = one.dst.y;
  made.srcY = one.src.y;
  made.WidthInBytes = one.width;
  made.Height = one.height;
  return made;
}

CUresult make_volume(const copy_call& call, const entry& one) {
  auto made = describe<CUDA_MEMCPY3D>(one);
  made.dstZ = one.dst.z;
  made.srcZ = one.src.z;
  made.dstHeight = one.dst.rows;
  made.srcHeight = one.src.rows;
  made.Depth = one.depth;
  return invoke(call, "cuMemcpy3D", "_v2", &made);
}

bool has_failed_index(const copy_call& call) {
  return (call.version != 0 ? call.version : driver_version()) < 13000;
}

// The structs of the batch calls are spelt out, since headers before 12.8 lack them.
CUresult make_batch(const copy_call& call) {
  std::vector<CUdeviceptr> dsts;
  std::vector<CUdeviceptr> srcs;
  std::vector<std::size_t> sizes;
  for (const entry& one : call.entries) {
    dsts.push_back(one.dst.at);
    srcs.push_back(one.src.at);
    sizes.push_back(one.width);
  }
  int attributes[] = {call.order, 0, 0, 0, 0, static_cast<int>(call.flags)};
  std::size_t first = call.first_index;
  std::size_t failed = 0;
  const std::size_t kinds = 1;
  return has_failed_index(call)
             ? invoke(call, "cuMemcpyBatch", "", dsts.data(), srcs.data(), sizes.data(),
                      sizes.size(), +attributes, &first, kinds, &failed)
             : invoke(call, "cuMemcpyBatch", "_v2", dsts.data(), srcs.data(), sizes.data(),
                      sizes.size(), +attributes, &first, kinds);
}

CUresult make_batch_3d(const copy_call& call) {
  std::vector<std::uint64_t> words;
  for (const entry& one : call.entries) {
    for (const operand& of : {one.src, one.dst}) {
      words.insert(words.end(), {1, of.at, of.pitch, of.rows, 0});
    }
    words.insert(words.end(),
                 {one.width, one.height, one.depth,
                  std::uint64_t{call.flags} << 32 | static_cast<unsigned>(call.order)});
  }
  std::size_t failed = 0;
  const std::size_t count = call.entries.size();
  return has_failed_index(call)
             ? invoke(call, "cuMemcpy3DBatch", "", count, words.data(), &failed, call.first_index)
             : invoke(call, "cuMemcpy3DBatch", "_v2", count, words.data(), call.first_index);
}

}  // namespace

CUresult copy_call::make() const {
  const entry& one = entries.front();
  const auto plane = describe<CUDA_MEMCPY2D>(one);
  switch (kind) {
    case family::unified:
      return invoke(*this, "cuMemcpy", "", one.dst.at, one.src.at, one.width);
    case family::typed:
      return invoke(*this,
                    one.src.said == CU_MEMORYTYPE_HOST   ? "cuMemcpyHtoD"
                    : one.dst.said == CU_MEMORYTYPE_HOST ? "cuMemcpyDtoH"
                                                         : "cuMemcpyDtoD",
                    "_v2", one.dst.at, one.src.at, one.width);
    case family::plane:
    case family::unaligned_plane:
      return invoke(*this,
                    synchronous && kind != family::plane ? "cuMemcpy2DUnaligned" : "cuMemcpy2D",
                    "_v2", &plane);
    case family::volume:
      return make_volume(*this, one);
    case family::batch:
      return make_batch(*this);
    default:
      return make_batch_3d(*this);
  }
}

}  // namespace program
