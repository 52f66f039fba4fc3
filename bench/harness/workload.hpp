// A list of chunks, laid out by the benchmark's method: each side is one allocation, and the chunks
// fill a shuffled half of its slots.
#pragma once

#include "harness/session.hpp"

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

struct shape {
  direction way;
  size_t count;
  size_t size;
  size_t smallest = 0;    // if set, sizes are log-uniform from this to `size`
  bool cold = false;      // sources are drawn afresh from 1 GiB each time
  bool odd = false;       // sources start 1 byte into their slots, destinations 3
  bool separate = false;  // each destination is an allocation of its own

  std::string name() const;
};

class workload {
 public:
  workload(session& bench, const shape& form);

  const shape& form() const { return form_; }
  const std::vector<cbx_chunk>& chunks() const { return chunks_; }
  size_t bytes() const { return bytes_; }

  // A contender that moves this list: redraws cold sources, and checks the chunks and the slots
  // between them. The workload must outlive it.
  contender entry(std::string name, bool ours, cbx_stream stream, std::function<void()> run);

  void blank();
  size_t count_wrong();

 private:
  void draw_cold_sources();

  memory& buffers_;
  shape form_;
  std::vector<cbx_chunk> chunks_;
  size_t bytes_ = 0;
  size_t span_ = 0;  // of each side's slots
  buffer source_;
  buffer destination_;
  std::vector<buffer> separate_;
  size_t cold_span_ = 0;
  size_t cold_drawn_ = 0;
};

}  // namespace bench
