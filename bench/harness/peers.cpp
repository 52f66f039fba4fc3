#include "harness/peers.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "harness/kernels.hpp"

namespace bench {
namespace {

// CUmemcpyAttributes and the call that takes it, which headers before CUDA 12.8 do not declare.
struct batch_attributes {
  enum : int { stream_order = 1, during_call = 2 } source_order;
  int location_hints[4];
  unsigned flags;
};
using batch_call = int (*)(void** dsts, const void** srcs, size_t* sizes, size_t count,
                           batch_attributes* attributes, size_t* first_entries,
                           size_t attribute_count, size_t* failed_entry, cbx_stream stream);

// A batch of about 52,000 entries has crashed a driver.
constexpr size_t most_batch_entries = 32768;

// The unsuffixed symbol keeps the 12.8 signature in later drivers.
batch_call find_batch_call() {
  static const batch_call found = [] {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return driver == nullptr ? nullptr
                             : reinterpret_cast<batch_call>(dlsym(driver, "cuMemcpyBatchAsync"));
  }();
  return found;
}

// A list as the batch call and CUB take it.
template <typename size_type>
struct columns {
  std::vector<void*> dsts;
  std::vector<const void*> srcs;
  std::vector<size_type> sizes;

  void assign(const std::vector<cbx_chunk>& chunks) {
    dsts.resize(chunks.size());
    srcs.resize(chunks.size());
    sizes.resize(chunks.size());
    for (size_t index = 0; index < chunks.size(); ++index) {
      dsts[index] = chunks[index].dst;
      srcs[index] = chunks[index].src;
      sizes[index] = static_cast<size_type>(chunks[index].size);
    }
  }
};

// A peer that takes columns. Its users would keep their lists in that form, so making them is
// not timed.
template <typename size_type, typename call>
contender columns_peer(const char* name, session& bench, workload& load, const call& run) {
  auto lists = std::make_shared<columns<size_type>>();
  contender peer = load.entry(name, false, bench.stream(), [lists, run] { run(*lists); });
  peer.prepare = [lists, &load, draw = peer.prepare] {
    draw();
    lists->assign(load.chunks());
  };
  return peer;
}

template <typename item>
const item* upload(const std::vector<item>& list, std::byte* to, cudaStream_t stream) {
  require(
      cudaMemcpyAsync(to, list.data(), list.size() * sizeof(item), cudaMemcpyHostToDevice, stream));
  return reinterpret_cast<const item*>(to);
}

bool is_word_aligned(const cbx_chunk& chunk) {
  const auto bits = reinterpret_cast<uintptr_t>(chunk.dst) | reinterpret_cast<uintptr_t>(chunk.src);
  return (bits | chunk.size) % 16 == 0;
}

contender cub_peer(session& bench, workload& load) {
  const auto count = static_cast<uint32_t>(load.chunks().size());
  const size_t column = count * sizeof(void*);
  cudaStream_t stream = bench.cuda_stream();
  size_t needed = 0;
  require(launch_cub_copy(nullptr, needed, nullptr, nullptr, nullptr, count, stream));
  const buffer scratch = bench.buffers.allocate(needed, CBX_SPACE_DEVICE);
  const buffer uploaded = bench.buffers.allocate(3 * column, CBX_SPACE_DEVICE);
  return columns_peer<uint32_t>("CUB", bench, load, [=](auto& lists) {
    size_t scratch_size = needed;
    require(launch_cub_copy(scratch.get(), scratch_size, upload(lists.srcs, uploaded.get(), stream),
                            upload(lists.dsts, uploaded.get() + column, stream),
                            upload(lists.sizes, uploaded.get() + 2 * column, stream), count,
                            stream));
  });
}

contender kernel_peer(const char* name, decltype(&launch_plain_copy) launch, session& bench,
                      workload& load) {
  const size_t count = load.chunks().size();
  const buffer uploaded = bench.buffers.allocate(count * sizeof(cbx_chunk), CBX_SPACE_DEVICE);
  cudaStream_t stream = bench.cuda_stream();
  return load.entry(name, false, stream, [=, &load] {
    require(launch(upload(load.chunks(), uploaded.get(), stream), count, stream));
  });
}

}  // namespace

contender loop_peer(session& bench, workload& load) {
  if (!bench.gpu()) {
    return load.entry("memcpy", false, bench.stream(), [&load] {
      for (const cbx_chunk& chunk : load.chunks()) {
        std::memcpy(chunk.dst, chunk.src, chunk.size);
      }
    });
  }
  const direction way = load.form().way;
  const cudaMemcpyKind kind = way.src != CBX_SPACE_DEVICE   ? cudaMemcpyHostToDevice
                              : way.dst != CBX_SPACE_DEVICE ? cudaMemcpyDeviceToHost
                                                            : cudaMemcpyDeviceToDevice;
  return load.entry("loop", false, bench.stream(), [&load, kind, stream = bench.cuda_stream()] {
    for (const cbx_chunk& chunk : load.chunks()) {
      require(cudaMemcpyAsync(chunk.dst, chunk.src, chunk.size, kind, stream));
    }
  });
}

bool has_batch_call(const session& bench) {
  return bench.gpu() && bench.stream() != nullptr && find_batch_call() != nullptr;
}

contender batch_peer(session& bench, workload& load) {
  // The source is read when cudaMemcpyAsync and a plain cbx call would read it.
  const auto order = load.form().way.src == CBX_SPACE_PAGEABLE ? batch_attributes::during_call
                                                               : batch_attributes::stream_order;
  const auto run = [order, call = find_batch_call(), stream = bench.stream()](auto& lists) {
    batch_attributes attributes{order, {}, 0};
    size_t first = 0;
    size_t failed = 0;
    for (size_t done = 0; done < lists.sizes.size(); done += most_batch_entries) {
      const size_t count = std::min(most_batch_entries, lists.sizes.size() - done);
      if (const int status = call(&lists.dsts[done], &lists.srcs[done], &lists.sizes[done], count,
                                  &attributes, &first, 1, &failed, stream)) {
        throw std::runtime_error(text("cuMemcpyBatchAsync returned %d", status));
      }
    }
  };
  return columns_peer<size_t>("batch", bench, load, run);
}

bool suits_word_kernels(const workload& load) {
  return load.form().way.touches(CBX_SPACE_PINNED) &&
         std::all_of(load.chunks().begin(), load.chunks().end(), is_word_aligned);
}

contender server_peer(session& bench, workload& load) {
  return kernel_peer("server", launch_server_copy, bench, load);
}

contender limit_peer(session& bench, direction way, size_t bytes) {
  for (uint32_t* side : {&way.dst, &way.src}) {
    *side = *side == CBX_SPACE_PAGEABLE ? uint32_t{CBX_SPACE_PINNED} : *side;
  }
  auto load = std::make_shared<workload>(bench, shape{way, 1, bytes});
  contender peer = loop_peer(bench, *load);
  peer.name = "limit";
  peer.prepare = [load] {};  // Owns the workload.
  return peer;
}

contender launch_peer(session& bench) {
  cudaStream_t stream = bench.cuda_stream();
  return {.name = "launch", .stream = stream, .run = [stream] { require(launch_empty(stream)); }};
}

std::vector<contender> list_peers(session& bench, workload& load) {
  std::vector<contender> peers{loop_peer(bench, load)};
  if (has_batch_call(bench)) {
    peers.push_back(batch_peer(bench, load));
  }
  const shape& form = load.form();
  if (bench.gpu() && !form.way.touches(CBX_SPACE_PAGEABLE) && form.size <= UINT32_MAX) {
    peers.push_back(cub_peer(bench, load));
    if (suits_word_kernels(load)) {
      peers.push_back(kernel_peer("plain", launch_plain_copy, bench, load));
    }
  }
  return peers;
}

void warm_up_peers(session& bench) {
  for (const direction& way : all_directions) {
    workload load(bench, {way, 4, 256 * kib});
    for (const contender& peer : list_peers(bench, load)) {
      peer.prepare();
      peer.run();
      bench.synchronize(peer.stream);
    }
  }
}

}  // namespace bench
