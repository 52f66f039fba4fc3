// Plans, captured copies, indexed blocks, strided views and lists on the device. The usual times
// are those of release 1.0 on an H100.
#include "harness/copy_row.hpp"
#include "harness/peers.hpp"
#include "harness/targets.hpp"

namespace bench {
namespace {

row prefixed(const char* prefix, row original) {
  original.name = prefix + (" " + original.name);
  return original;
}

row plan_row(const shape& form, const std::vector<usual_times>& usual = {}) {
  return prefixed("plan", limit_row(form, {plan_call, plain_call}, holds_its_speed(usual)));
}

row device_list_row(const shape& form, const std::vector<usual_times>& usual = {}) {
  return prefixed("device list",
                  limit_row(form, {device_list_call, plain_call}, holds_its_speed(usual)));
}

// The peer "nodes" is a graph of one memcpy node for each chunk.
row captured_row(const shape& form, const usual_times& usual) {
  const auto run = [form](session& bench, result& out) {
    workload load(bench, form);
    std::vector<contender> peers;
    if (bench.gpu() && bench.with_peers && bench.stream() != nullptr) {
      contender& nodes = peers.emplace_back(loop_peer(bench, load));
      nodes.name = "nodes";
      nodes.run = capture(bench.stream(), nodes.run, bench.stream());
    }
    race_copy(bench, load, {graph_call}, peers, out);
  };
  return {"captured " + form.name(), run, holds_its_speed({usual})};
}

row indexed_row(const direction& way, size_t tensors, size_t blocks, size_t size,
                const std::vector<usual_times>& usual = {}) {
  std::vector<call> calls{plain_call, plan_call};
  if (!way.touches(CBX_SPACE_PAGEABLE)) {
    calls.push_back(device_indices_call);
  }
  return limit_row({way, tensors * blocks, size, layout::indexed, tensors}, calls,
                   holds_its_speed(usual));
}

// Faces of a cube of doubles, packed into pinned memory. Faces 0 and 1 consist of single cells, 2
// and 3 of rows, and 4 and 5 are contiguous. The peer "3D" is a cudaMemcpy3DAsync for each face.
void measure_faces(session& bench, size_t first_face, size_t faces, result& out) {
  const size_t n = bench.on_host() ? 32 : 256;
  constexpr size_t cell = sizeof(double);
  const size_t pitch[] = {cell, cell * n, cell * n * n};
  workload load(bench, down_pinned, faces * pitch[2], n * pitch[2]);
  std::vector<cudaMemcpy3DParms> boxes;
  for (size_t face = first_face; face < first_face + faces; ++face) {
    const size_t axis = face / 2;
    std::byte* const dst = load.destination() + boxes.size() * pitch[2];
    std::byte* const src = load.source() + face % 2 * (n - 1) * pitch[axis];
    const auto view = [n](std::byte* data, size_t first, size_t second) {
      return cbx_view{
          data, cell, 2, {n, n}, {static_cast<ptrdiff_t>(first), static_cast<ptrdiff_t>(second)}};
    };
    load.add_views(view(dst, cell, cell * n),
                   view(src, pitch[axis == 0 ? 1 : 0], pitch[axis == 2 ? 1 : 2]));
    cudaMemcpy3DParms& box = boxes.emplace_back();
    box.extent = {axis == 0 ? cell : cell * n, axis == 1 ? 1 : n, axis == 2 ? 1 : n};
    box.dstPtr = {dst, box.extent.width, box.extent.width, box.extent.height};
    box.srcPtr = {src, pitch[1], pitch[1], n};
    box.kind = cudaMemcpyDeviceToHost;
  }
  std::vector<contender> peers;
  if (bench.gpu()) {
    peers.push_back(load.entry("3D", false, bench.stream(), [&] {
      for (const cudaMemcpy3DParms& box : boxes) {
        require(cudaMemcpy3DAsync(&box, bench.cuda_stream()));
      }
    }));
  }
  race_copy(bench, load, {plain_call, plan_call}, peers, out);
}

row faces_row(const char* name, size_t first, size_t count) {
  return {name, [=](session& bench, result& out) { measure_faces(bench, first, count, out); },
          holds_its_speed({}, [count](result& out) {
            if (count == 6) {
              out.expect_faster("cbx", "3D", 2.7);
            } else {
              out.expect_within(out.at("cbx"), "3D", 1.5);
            }
          })};
}

// Rows that are `pitch` apart on the device and dense on the host, by cbx's choice and by each
// route.
row plane_row(const direction& way, size_t rows, size_t size, size_t pitch) {
  shape form{way, rows, size, layout::view};
  form.device_pitch = pitch;
  form.dense = true;
  return limit_row(form,
                   {plain_call,
                    {.name = "async", .route = CBX_ROUTE_ASYNC},
                    {.name = "kernel", .route = CBX_ROUTE_KERNEL}},
                   holds_its_speed());
}

std::vector<row> shapes_rows() {
  return {
      plan_row({up_pinned, 65'536, 256},
               {{"plan", 381, "limit", 353, room::bus}, {"cbx", 457, "limit", 353, room::cpu}}),
      outside_check(plan_row({.way = down_pinned, .count = 65'536, .size = kib, .smallest = 8})),
      outside_check(plan_row({on_device, 65'536, 256}, {{"plan", 22, "limit", 20, room::latency}})),
      captured_row({up_pinned, 4096, 4 * kib}, {"graph", 354, "limit", 354, room::bus}),
      // It is held to the time of the same list in host memory.
      device_list_row({up_pinned, 4096, 4 * kib}, {{"device list", 370, "limit", 352, room::bus}}),
      indexed_row(
          up_pinned, 160, 512, 4 * kib,
          {{"cbx", 6781, "limit", 6862, room::bus}, {"plan", 6766, "limit", 6862, room::bus}}),
      outside_check(indexed_row(
          down_pinned, 160, 512, 4 * kib,
          {{"cbx", 6647, "limit", 6589, room::bus}, {"plan", 6639, "limit", 6589, room::bus}})),
      faces_row("six faces", 0, 6),
      outside_check(faces_row("one face of single cells", 1, 1)),
      faces_row("one face of rows", 3, 1),
      outside_check(faces_row("one contiguous face", 5, 1)),
  };
}

std::vector<row> more_rows() {
  return {
      indexed_row(up_pinned, 64, 16, 1000),
      indexed_row(up_pinned, 64, 3, 32 * kib),
      indexed_row(up_pageable, 32, 256, 4 * kib),
      indexed_row(down_pageable, 32, 256, 4 * kib),
      indexed_row(on_device, 32, 256, 4 * kib),
      indexed_row(up_pinned, 1, 100'000, 64),
      plane_row(up_pinned, 500, 8, 4000),
      plane_row(up_pinned, 500, 3000, 4000),
      plane_row(down_pinned, 500, 100, 400'000),
      plane_row(down_pinned, 2000, 1000, 4000),
      plane_row(down_pinned, 20'000, 24, 4000),
      plane_row(down_pinned, 4000, 8, 4000),
      device_list_row({.way = on_device, .count = 20'000, .size = 64 * kib, .smallest = 8}),
  };
}

const family shapes{"shapes", "plans, graphs, device lists, indexed blocks and faces",
                    runs::in_check, shapes_rows};
const family more{"described", "other shapes, judged only against another build", runs::on_request,
                  more_rows};

}  // namespace
}  // namespace bench
