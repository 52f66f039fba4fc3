// Plans, captured copies, indexed blocks, strided views and lists on the device.
#include <algorithm>
#include <numeric>
#include <random>

#include "harness/copy_row.hpp"
#include "harness/peers.hpp"

namespace bench {
namespace {

using plan = std::shared_ptr<cbx_plan>;

template <class Create>
plan make_plan(Create create) {
  cbx_plan* made = nullptr;
  require(create(&made));
  return {made, cbx_plan_destroy};
}

// Times the contenders, and on a GPU the limit beside them.
void race_to_limit(session& bench, std::vector<contender> contenders, const direction& way,
                   result& out) {
  if (bench.gpu()) {
    contenders.push_back(limit_peer(bench, way, out.bytes));
  }
  out.timings = bench.race(contenders);
}

void measure_plan(session& bench, const shape& form, result& out) {
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  cbx_stream stream = bench.stream();
  const plan made = make_plan([&](cbx_plan** to) {
    return cbx_plan_create(load.chunks().data(), form.count, nullptr, stream, to);
  });
  std::vector<contender> contenders{
      load.entry("plan", true, stream,
                 [&] { require(cbx_plan_launch(made.get(), nullptr, stream)); }),
      cbx_entry(bench, load, plain_call)};
  if (bench.gpu()) {
    contenders.push_back(launch_peer(bench));
  }
  race_to_limit(bench, contenders, form.way, out);
  out.figures.push_back({"plan's CPU time", out.at("plan").return_us, "us"});
  if (const timing* empty = out.find("launch")) {
    out.figures.push_back({"launch's CPU time", empty->return_us, "us"});
    out.expect_at_most("plan's CPU time over an empty launch's",
                       out.at("plan").return_us / empty->return_us, 1.5);
  }
}

// A contender that replays a graph of what another queues.
contender replaying(const session& bench, contender original, const char* name) {
  cudaStream_t stream = bench.cuda_stream();
  cudaGraph_t graph = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  original.run();
  require(cudaStreamEndCapture(stream, &graph));
  const std::shared_ptr<CUgraph_st> owned(graph, cudaGraphDestroy);
  cudaGraphExec_t made = nullptr;
  require(cudaGraphInstantiate(&made, graph, 0));
  const std::shared_ptr<CUgraphExec_st> executable(made, cudaGraphExecDestroy);
  original.name = name;
  original.run = [executable, stream] { require(cudaGraphLaunch(executable.get(), stream)); };
  return original;
}

void measure_replay(session& bench, const shape& form, result& out) {
  if (!bench.gpu()) {
    out.skipped = "graphs need a GPU";
    return;
  }
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  race_to_limit(bench,
                {replaying(bench, cbx_entry(bench, load, plain_call), "cbx"),
                 replaying(bench, loop_peer(bench, load), "nodes")},
                form.way, out);
  out.expect_faster("cbx", "nodes", 20);
}

buffer on_the_device(session& bench, const void* bytes, size_t size) {
  buffer copy = bench.buffers.allocate(size, CBX_SPACE_DEVICE);
  require(cbx_copy_bytes(copy.get(), bytes, size, bench.stream()));
  bench.synchronize(bench.stream());
  return copy;
}

void measure_device_list(session& bench, const shape& form, result& out) {
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  const buffer list = on_the_device(bench, load.chunks().data(), form.count * sizeof(cbx_chunk));
  cbx_options options{};
  options.struct_size = sizeof options;
  options.dst_space = form.way.dst;
  options.src_space = form.way.src;
  const auto run = [&] {
    require(cbx_copy_device_list(reinterpret_cast<const cbx_chunk*>(list.get()), nullptr,
                                 form.count, &options, bench.stream()));
  };
  race_to_limit(
      bench, {load.entry("listed", true, bench.stream(), run), cbx_entry(bench, load, plain_call)},
      form.way, out);
}

// Both sides of a described copy, and the list that it stands for, by which it is checked.
struct described {
  described(session& bench, const direction& way, size_t dst_size, size_t src_size)
      : bench(bench),
        way(way),
        dst_size(dst_size),
        dst(bench.buffers.destination(way.dst, dst_size)),
        src(bench.buffers.source(way.src, src_size)) {}

  contender entry(const char* name, bool ours, std::function<void()> run) {
    return {.name = name,
            .ours = ours,
            .stream = bench.stream(),
            .run = std::move(run),
            .blank = [this] { bench.buffers.blank(dst.get(), dst_size, way.dst); },
            .count_wrong =
                [this] {
                  const size_t wrong =
                      bench.buffers.count_wrong_and_blank(chunks, src.get(), way.dst);
                  return wrong + bench.buffers.count_written(dst.get(), dst_size, way.dst);
                }};
  }

  void describe(result& out) const {
    out.count = chunks.size();
    for (const cbx_chunk& one : chunks) {
      out.bytes += one.size;
    }
  }

  session& bench;
  direction way;
  size_t dst_size;
  buffer dst;
  buffer src;
  std::vector<cbx_chunk> chunks;
};

// The blocks are a shuffled half of each tensor's.
void measure_indexed(session& bench, const direction& way, size_t tensor_count, size_t count,
                     size_t size, result& out) {
  tensor_count = bench.gpu() ? tensor_count : 2;
  const size_t blocks = 2 * count;
  described copy(bench, way, tensor_count * blocks * size, tensor_count * blocks * size);
  std::vector<int32_t> numbers(2 * blocks);  // for the destinations, then for the sources
  std::mt19937 random(1);
  for (int32_t* list : {numbers.data(), numbers.data() + blocks}) {
    std::iota(list, list + blocks, 0);
    std::shuffle(list, list + blocks, random);
  }
  std::vector<cbx_tensor_pair> tensors;
  for (size_t first = 0; first < copy.dst_size; first += blocks * size) {
    std::byte* const dst = copy.dst.get() + first;
    const std::byte* const src = copy.src.get() + first;
    tensors.push_back({dst, src, size, size, size, blocks, blocks});
    for (size_t i = 0; i < count; ++i) {
      copy.chunks.push_back({dst + static_cast<size_t>(numbers[i]) * size,
                             src + static_cast<size_t>(numbers[blocks + i]) * size, size});
    }
  }
  copy.describe(out);
  cbx_stream stream = bench.stream();
  const buffer uploaded = on_the_device(bench, numbers.data(), numbers.size() * sizeof(int32_t));
  const plan made = make_plan([&](cbx_plan** to) {
    return cbx_plan_create_indexed(tensors.data(), tensor_count, nullptr, stream, to);
  });
  const auto indices_at = [&](const int32_t* lists) {
    return cbx_indices{sizeof(cbx_indices), sizeof *lists, lists, lists + blocks, count, nullptr};
  };
  const cbx_indices on_host = indices_at(numbers.data());
  const cbx_indices on_gpu = indices_at(reinterpret_cast<const int32_t*>(uploaded.get()));
  const auto call = [&](const cbx_indices& indices) {
    require(cbx_copy_indexed(tensors.data(), tensor_count, &indices, nullptr, stream));
  };
  std::vector<contender> contenders{
      copy.entry("cbx", true, [&] { call(on_host); }), copy.entry("plan", true, [&] {
        require(cbx_plan_launch_indexed(made.get(), &on_host, nullptr, stream));
      })};
  if (!way.touches(CBX_SPACE_PAGEABLE)) {
    contenders.push_back(copy.entry("device indices", true, [&] { call(on_gpu); }));
  }
  race_to_limit(bench, contenders, way, out);
}

row indexed_row(const direction& way, size_t tensors, size_t count, size_t size, bool judged) {
  return {text("indexed %s %zu x %zu x %s", way.name, tensors, count, size_text(size).c_str()),
          [=](session& bench, result& out) {
            measure_indexed(bench, way, tensors, count, size, out);
            for (const timing& time : out.timings) {
              if (judged && time.ours) {
                out.expect_within(time.name, "limit", 1.15);
                out.expect_at_most(time.name + ": us of CPU", time.return_us, 50);
              }
            }
          }};
}

// Faces 0 and 1 are across the axis along which the cube is dense, and 4 and 5 are contiguous.
void measure_faces(session& bench, size_t first_face, size_t faces, result& out) {
  const size_t n = bench.gpu() ? 256 : 32;
  constexpr size_t cell = sizeof(double);
  const size_t pitch[] = {cell, cell * n, cell * n * n};
  described copy(bench, down_pinned, faces * pitch[2], n * pitch[2]);
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  std::vector<cudaMemcpy3DParms> boxes;
  for (size_t face = first_face; face < first_face + faces; ++face) {
    const size_t axis = face / 2;
    const size_t inner = pitch[axis == 0 ? 1 : 0];
    const size_t outer = pitch[axis == 2 ? 1 : 2];
    std::byte* const dst = copy.dst.get() + dsts.size() * pitch[2];
    std::byte* const src = copy.src.get() + face % 2 * (n - 1) * pitch[axis];
    const auto view = [n](std::byte* data, size_t first, size_t second) {
      return cbx_view{
          data, cell, 2, {n, n}, {static_cast<ptrdiff_t>(first), static_cast<ptrdiff_t>(second)}};
    };
    dsts.push_back(view(dst, cell, cell * n));
    srcs.push_back(view(src, inner, outer));
    for (size_t i = 0; i < n * n; ++i) {
      copy.chunks.push_back({dst + i * cell, src + i % n * inner + i / n * outer, cell});
    }
    cudaMemcpy3DParms& box = boxes.emplace_back();
    box.extent = {axis == 0 ? cell : cell * n, axis == 1 ? 1 : n, axis == 2 ? 1 : n};
    box.dstPtr = {dst, box.extent.width, box.extent.width, box.extent.height};
    box.srcPtr = {src, pitch[1], pitch[1], n};
    box.kind = cudaMemcpyDeviceToHost;
  }
  copy.describe(out);
  cbx_stream stream = bench.stream();
  const plan made = make_plan([&](cbx_plan** to) {
    return cbx_plan_create_strided(dsts.data(), srcs.data(), faces, nullptr, stream, to);
  });
  std::vector<contender> contenders{
      copy.entry(
          "cbx", true,
          [&] { require(cbx_copy_strided(dsts.data(), srcs.data(), faces, nullptr, stream)); }),
      copy.entry("plan", true, [&] { require(cbx_plan_launch(made.get(), nullptr, stream)); })};
  if (bench.gpu()) {
    contenders.push_back(copy.entry("3D", false, [&] {
      for (const cudaMemcpy3DParms& box : boxes) {
        require(cudaMemcpy3DAsync(&box, bench.cuda_stream()));
      }
    }));
  }
  race_to_limit(bench, contenders, down_pinned, out);
  out.expect_faster("cbx", "3D", faces == 6 ? 3 : 1);
}

// Rows `pitch` apart on the device and dense on the host, by each mover.
void measure_plane(session& bench, const direction& way, size_t rows, size_t size, size_t pitch,
                   result& out) {
  const size_t dst_pitch = way.dst == CBX_SPACE_DEVICE ? pitch : size;
  const size_t src_pitch = way.src == CBX_SPACE_DEVICE ? pitch : size;
  described copy(bench, way, rows * dst_pitch, rows * src_pitch);
  const cbx_view dst{copy.dst.get(), size, 1, {rows}, {static_cast<ptrdiff_t>(dst_pitch)}};
  const cbx_view src{copy.src.get(), size, 1, {rows}, {static_cast<ptrdiff_t>(src_pitch)}};
  for (size_t i = 0; i < rows; ++i) {
    copy.chunks.push_back({copy.dst.get() + i * dst_pitch, copy.src.get() + i * src_pitch, size});
  }
  copy.describe(out);
  const auto by = [&](const char* name, uint32_t route) {
    return copy.entry(name, true, [&, route] {
      cbx_options options{};
      options.struct_size = sizeof options;
      options.route = route;
      require(cbx_copy_strided(&dst, &src, 1, &options, bench.stream()));
    });
  };
  race_to_limit(
      bench,
      {by("cbx", CBX_ROUTE_AUTO), by("async", CBX_ROUTE_ASYNC), by("kernel", CBX_ROUTE_KERNEL)},
      way, out);
}

row plane_row(const direction& way, size_t rows, size_t size, size_t pitch) {
  return {text("plane %s %zu x %s, %s apart", way.name, rows, size_text(size).c_str(),
               size_text(pitch).c_str()),
          [=](session& bench, result& out) {
            measure_plane(bench, way, bench.gpu() ? rows : 16, size, pitch, out);
          }};
}

row list_row(const char* prefix, shape form, void (*measure)(session&, const shape&, result&)) {
  return {text("%s %s", prefix, form.name().c_str()), [=](session& bench, result& out) mutable {
            form.count = bench.gpu() ? form.count : std::min<size_t>(form.count, 1024);
            measure(bench, form, out);
          }};
}

row faces_row(const char* name, size_t first, size_t count) {
  return {name, [=](session& bench, result& out) { measure_faces(bench, first, count, out); }};
}

std::vector<row> shapes_rows() {
  return {
      list_row("plan", {up_pinned, 65'536, 256}, measure_plan),
      list_row("plan", {.way = down_pinned, .count = 65'536, .size = kib, .smallest = 8},
               measure_plan),
      list_row("plan", {on_device, 65'536, 256}, measure_plan),
      list_row("captured", {up_pinned, 4096, 4 * kib}, measure_replay),
      indexed_row(up_pinned, 160, 512, 4 * kib, true),
      indexed_row(down_pinned, 160, 512, 4 * kib, true),
      faces_row("six faces", 0, 6),
      faces_row("one face of single cells", 1, 1),
      faces_row("one face of rows", 3, 1),
      faces_row("one contiguous face", 5, 1),
  };
}

std::vector<row> more_rows() {
  return {
      indexed_row(up_pinned, 64, 16, 1000, false),
      indexed_row(up_pinned, 64, 3, 32 * kib, false),
      indexed_row(up_pageable, 32, 256, 4 * kib, false),
      indexed_row(down_pageable, 32, 256, 4 * kib, false),
      indexed_row(on_device, 32, 256, 4 * kib, false),
      indexed_row(up_pinned, 1, 100'000, 64, false),
      plane_row(up_pinned, 500, 8, 4000),
      plane_row(up_pinned, 500, 3000, 4000),
      plane_row(down_pinned, 500, 100, 400'000),
      plane_row(down_pinned, 2000, 1000, 4000),
      plane_row(down_pinned, 20'000, 24, 4000),
      plane_row(down_pinned, 4000, 8, 4000),
      list_row("device list", {up_pinned, 4096, 4 * kib}, measure_device_list),
      list_row("device list", {.way = on_device, .count = 20'000, .size = 64 * kib, .smallest = 8},
               measure_device_list),
  };
}

const family shapes{"shapes", "plans, graphs, indexed blocks and faces", runs::in_check,
                    shapes_rows};
const family more{"described", "other shapes, with no target", runs::on_request, more_rows};

}  // namespace
}  // namespace bench
