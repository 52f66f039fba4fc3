// The bytes that a row moves, and where they lie. Each side is one allocation, cut into slots of a
// chunk's size. Unless the shape says otherwise, the chunks fill a shuffled half of the slots.
#pragma once

#include "harness/race.hpp"

namespace bench {

struct direction {
  const char* name;
  uint32_t dst;  // CBX_SPACE_
  uint32_t src;

  bool touches(uint32_t space) const { return dst == space || src == space; }
};

constexpr direction up_pageable{"up pageable", CBX_SPACE_DEVICE, CBX_SPACE_PAGEABLE};
constexpr direction up_pinned{"up pinned", CBX_SPACE_DEVICE, CBX_SPACE_PINNED};
constexpr direction down_pageable{"down pageable", CBX_SPACE_PAGEABLE, CBX_SPACE_DEVICE};
constexpr direction down_pinned{"down pinned", CBX_SPACE_PINNED, CBX_SPACE_DEVICE};
constexpr direction on_device{"device to device", CBX_SPACE_DEVICE, CBX_SPACE_DEVICE};
inline constexpr std::array all_directions{up_pageable, up_pinned, down_pageable, down_pinned,
                                           on_device};

// How the chunks are described to cbx.
enum class layout {
  list,
  view,    // as the rows of one strided view, which fill every second slot in order
  indexed  // as blocks, with the same indices in each of several tensors
};

struct shape {
  direction way;
  size_t count;
  size_t size;
  layout kind = layout::list;
  size_t tensors = 1;       // that share the `count` indexed blocks equally
  size_t smallest = 0;      // if set, sizes are log-uniform from this to `size`
  size_t large = 0;         // if set, the size of the middle chunk
  size_t host_pitch = 0;    // if set, the distance from one slot or row to the next on the host
  size_t device_pitch = 0;  // and on the device
  bool dense = false;       // on the host the chunks touch, in order
  bool cold = false;        // sources are drawn afresh from 1 GiB each time
  bool odd = false;         // sources start 1 byte into their slots, destinations 3
  bool separate = false;    // each destination is an allocation of its own

  std::string name() const;
};

class workload {
 public:
  workload(session& bench, const shape& form);

  // A workload of views, with none yet, between allocations of these sizes.
  workload(session& bench, const direction& way, size_t dst_span, size_t src_span);
  std::byte* destination() const { return destination_.get(); }
  std::byte* source() const { return source_.get(); }
  void add_views(const cbx_view& dst, const cbx_view& src);

  const shape& form() const { return form_; }
  size_t bytes() const { return bytes_; }

  // Every workload has its chunks, which the peers move and by which each copy is checked.
  const std::vector<cbx_chunk>& chunks() const { return chunks_; }

  const std::vector<cbx_view>& dst_views() const { return dst_views_; }
  const std::vector<cbx_view>& src_views() const { return src_views_; }
  const std::vector<cbx_tensor_pair>& tensors() const { return tensors_; }
  // Those of the destinations, then as many of the sources.
  const std::vector<int32_t>& indices() const { return indices_; }

  // A contender that moves this workload: redraws cold sources, and checks the chunks and the slots
  // between them. The workload must outlive it.
  contender entry(std::string name, bool ours, cbx_stream stream, std::function<void()> run);

 private:
  class slots;

  void describe_view(const slots& to, const slots& from);
  void describe_tensors(const slots& to, const slots& from);
  void draw_cold_sources();
  void blank();
  size_t count_wrong();

  memory& buffers_;
  shape form_;
  std::vector<cbx_chunk> chunks_;
  std::vector<cbx_view> dst_views_;
  std::vector<cbx_view> src_views_;
  std::vector<cbx_tensor_pair> tensors_;
  std::vector<int32_t> indices_;
  size_t bytes_ = 0;
  size_t dst_span_ = 0;
  buffer source_;
  buffer destination_;
  std::vector<buffer> separate_;
  size_t cold_span_ = 0;
  size_t cold_drawn_ = 0;
};

}  // namespace bench
