// Shapes as servers and solvers have them: caches that arrive layer by layer, halos with fixed
// indices, transposes of narrow elements, and uneven lists on the device.
#include <cstring>
#include <numeric>

#include "harness/busy_row.hpp"
#include "harness/copy_row.hpp"
#include "harness/peers.hpp"
#include "rows/gather_kernels.hpp"

namespace bench {
namespace {

constexpr call paired_call{.name = "[2, blocks]", .paired = true};
constexpr call fixed_call{.name = "fixed", .plan = true, .fixed = true};

judge within(const char* ours, double factor, const char* peer) {
  return [=](result& out) { out.expect_within(out.at(ours), peer, factor); };
}

row layers_row(const direction& way) {
  return limit_row({way, 256, 32 * kib, layout::indexed, 64},
                   {with_events(32), plain_call, paired_call}, within("events", 1.6, "cbx"));
}

// Blocks of this size take the kernel, and not the copy engines.
row small_layers_row(const direction& way) {
  return limit_row({way, 768, 16 * kib, layout::indexed, 64}, {with_events(32), plain_call});
}

row uneven_row(const direction& way) {
  return limit_row({.way = way, .count = 20'001, .size = 64, .large = 64 * mib},
                   {device_list_call, plain_call}, within("device list", 1.5, "cbx"));
}

// The peer "gather" is a kernel that packs the halo on the device, and then one driver copy.
void measure_halo(session& bench, result& out) {
  workload load(bench, {.way = down_pinned,
                        .count = 96'776,
                        .size = sizeof(double),
                        .kind = layout::indexed,
                        .dense = true});
  const size_t count = load.form().count;
  std::vector<contender> peers;
  if (bench.gpu()) {
    const buffer packed = bench.buffers.allocate(load.bytes(), CBX_SPACE_DEVICE);
    const buffer indices = bench.buffers.allocate(count * sizeof(int32_t), CBX_SPACE_DEVICE);
    require(cudaMemcpy(indices.get(), &load.indices()[count], count * sizeof(int32_t),
                       cudaMemcpyDefault));
    peers.push_back(load.entry("gather", false, bench.stream(), [&, packed, indices] {
      require(launch_gather(reinterpret_cast<double*>(packed.get()),
                            reinterpret_cast<double*>(load.source()),
                            reinterpret_cast<int32_t*>(indices.get()), static_cast<uint32_t>(count),
                            bench.cuda_stream()));
      require(cudaMemcpyAsync(load.destination(), packed.get(), load.bytes(), cudaMemcpyDefault,
                              bench.cuda_stream()));
    }));
  }
  race_copy(bench, load, {fixed_call, plan_call}, peers, out);
}

// A stack of dense matrices, each of which is transposed. NHWC to NCHW is a stack of images, with a
// row for each pixel.
class transposes {
 public:
  transposes(session& bench, const direction& way, size_t element_size, const permutation& axes)
      : bench_(bench),
        way_(way),
        element_size_(element_size),
        axes_(axes),
        bytes_(element_size * axes.extents[0] * axes.extents[1] * axes.extents[2]),
        src_(bench.buffers.source(way.src, bytes_)),
        dst_(bench.buffers.destination(way.dst, bytes_)) {}

  size_t bytes() const { return bytes_; }

  contender by_cbx() {
    cbx_view dst{dst_.get(), element_size_, permutation::rank, {}, {}};
    cbx_view src{src_.get(), element_size_, permutation::rank, {}, {}};
    size_t stride = element_size_;
    for (size_t axis = 0; axis < permutation::rank; stride *= axes_.extents[axis++]) {
      dst.shape[axis] = src.shape[axis] = axes_.extents[axis];
      dst.strides[axis] = static_cast<ptrdiff_t>(stride);
      src.strides[axis] = static_cast<ptrdiff_t>(axes_.src_strides[axis] * element_size_);
    }
    const auto copy = [this, dst, src] {
      cbx_report report{};
      report.struct_size = sizeof report;
      cbx_options options = bench_.forced;
      options.struct_size = sizeof options;
      options.report = &report;
      require(cbx_copy_strided(&dst, &src, 1, &options, bench_.stream()));
      return report;
    };
    contender made = checked("cbx", true, copy);
    made.report = copy;
    return made;
  }

  // What torch does at its best, when the tensor on the host is the contiguous one: a driver copy
  // across the bus, and its kernel within the device. It is the same work, but not torch's own
  // code.
  contender as_torch() {
    const buffer between = bench_.buffers.allocate(bytes_, CBX_SPACE_DEVICE);
    return checked("as torch", false, [this, between] {
      const bool up = way_.src != CBX_SPACE_DEVICE;
      const bool down = way_.dst != CBX_SPACE_DEVICE;
      cudaStream_t stream = bench_.cuda_stream();
      if (up) {
        require(cudaMemcpyAsync(between.get(), src_.get(), bytes_, cudaMemcpyDefault, stream));
      }
      require(launch_permute(down ? between.get() : dst_.get(), up ? between.get() : src_.get(),
                             element_size_, axes_, stream));
      if (down) {
        require(cudaMemcpyAsync(dst_.get(), between.get(), bytes_, cudaMemcpyDefault, stream));
      }
    });
  }

 private:
  contender checked(const char* name, bool ours, std::function<void()> run) {
    return {.name = name,
            .ours = ours,
            .stream = bench_.stream(),
            .run = std::move(run),
            .blank = [this] { bench_.buffers.blank(dst_.get(), bytes_, way_.dst); },
            .count_wrong = [this] { return count_wrong(); }};
  }

  std::vector<std::byte> contents(const buffer& memory) const {
    std::vector<std::byte> bytes(bytes_);
    if (bench_.gpu()) {
      require(cudaMemcpy(bytes.data(), memory.get(), bytes_, cudaMemcpyDefault));
    } else {
      std::memcpy(bytes.data(), memory.get(), bytes_);
    }
    return bytes;
  }

  size_t count_wrong() {
    if (expected_.empty()) {
      const std::vector<std::byte> from = contents(src_);
      expected_.resize(bytes_);
      const size_t row = axes_.extents[0];
      parallel_for(bytes_ / element_size_ / row, bytes_, [&](size_t begin, size_t end) {
        for (size_t line = begin; line < end; ++line) {
          const size_t first = line % axes_.extents[1] * axes_.src_strides[1] +
                               line / axes_.extents[1] * axes_.src_strides[2];
          for (size_t at = 0; at < row; ++at) {
            std::memcpy(&expected_[(line * row + at) * element_size_],
                        &from[(first + at * axes_.src_strides[0]) * element_size_], element_size_);
          }
        }
      });
    }
    const std::vector<std::byte> found = contents(dst_);
    return found == expected_ ? 0
                              : std::transform_reduce(found.begin(), found.end(), expected_.begin(),
                                                      size_t{0}, std::plus(), std::not_equal_to());
  }

  session& bench_;
  direction way_;
  size_t element_size_;
  permutation axes_;
  size_t bytes_;
  buffer src_;
  buffer dst_;
  std::vector<std::byte> expected_;
};

struct matrices {
  const char* name;
  size_t element_size;
  uint32_t count;
  uint32_t rows;  // of each source
  uint32_t columns;
};

row transpose_row(const direction& way, const matrices& form) {
  const auto run = [=](session& bench, result& out) {
    const uint32_t shrink = bench.on_host() ? 16 : 1;
    const uint32_t rows = (form.rows - 1) / shrink + 1;
    const uint32_t columns = (form.columns - 1) / shrink + 1;
    transposes load(bench, way, form.element_size,
                    {{rows, columns, (form.count - 1) / shrink + 1}, {columns, 1, rows * columns}});
    std::vector contenders{load.by_cbx()};
    if (bench.gpu()) {
      contenders.push_back(limit_peer(bench, way, load.bytes()));
      contenders.push_back(load.as_torch());
    }
    out.bytes = load.bytes();
    out.count = load.bytes() / form.element_size;
    out.timings = race(bench, contenders);
  };
  return {text("%s %s, %u x %u x %u x %zu B", form.name, way.name, form.count, form.rows,
               form.columns, form.element_size),
          run, within("cbx", 1.1, "as torch")};
}

std::vector<row> rows_beside_compute() {
  const auto layers = [](const direction& way, size_t count, size_t size) {
    return busy_row({way, count, size, layout::indexed, 64}, {plain_call, with_events(32)});
  };
  std::vector<row> rows{layers(up_pageable, 2048, 16 * kib), layers(down_pageable, 2048, 16 * kib)};
  for (const direction& way : {up_pinned, down_pinned}) {
    rows.insert(rows.end(),
                {busy_row({way, 1024, 32 * kib, layout::indexed, 32},
                          {plain_call, with_events(16), paired_call, fixed_call}),
                 layers(way, 2048, 16 * kib), layers(way, 4096, 4 * kib),
                 layers(way, 256, 32 * kib), on_legacy_stream(layers(way, 1024, 32 * kib)),
                 busy_row({.way = way, .count = 2049, .size = 4 * kib, .large = 16 * mib},
                          {device_list_call}),
                 busy_row({.way = way, .count = 16'385, .size = kib, .large = 16 * mib},
                          {device_list_call})});
  }
  return rows;
}

std::vector<row> layout_rows() {
  std::vector<row> rows{
      layers_row(up_pinned),
      outside_check(layers_row(down_pinned)),
      small_layers_row(up_pinned),
      small_layers_row(down_pinned),
      {"halo of 96776 scattered doubles, down pinned", measure_halo,
       within("fixed", 1.15, "gather")},
      uneven_row(up_pinned),
      outside_check(uneven_row(down_pinned)),
      outside_check(uneven_row(on_device)),
  };
  constexpr uint32_t pixels = 224 * 224;
  constexpr matrices forms[] = {
      {"transpose", 1, 1, 4096, 8192},       {"transpose", 2, 1, 4096, 4096},
      {"transpose", 4, 1, 2048, 2048},       {"transpose", 1, 1, 3001, 3203},
      {"transpose", 2, 1, 2500, 2001},       {"NHWC to NCHW", 1, 64, pixels, 3},
      {"NHWC to NCHW", 2, 64, pixels, 3},    {"NHWC to NCHW", 4, 16, pixels, 3},
      {"NHWC to NCHW", 2, 32, 56 * 56, 128}, {"NCHW to NHWC", 1, 64, 3, pixels}};
  // A plain --check takes one form for each direction.
  for (size_t way = 0; way < all_directions.size(); ++way) {
    for (size_t form = 0; form < std::size(forms); ++form) {
      rows.push_back(transpose_row(all_directions[way], forms[form]));
      rows.back().in_check = form == (2 * way + 5) % std::size(forms);
    }
  }
  for (row busy : rows_beside_compute()) {
    busy.name = "beside compute, " + busy.name;
    rows.push_back(outside_check(busy));
  }
  return rows;
}

const family layouts{"layouts", "events, fixed indices, transposes and uneven device lists",
                     runs::in_check, layout_rows};

}  // namespace
}  // namespace bench
