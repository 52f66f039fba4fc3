// A step: a part of a copy, and the method that moves it. The planner makes steps. Executing them,
// explaining them and storing them in a plan all start from the same ones.
#pragma once

#include "describe/group.hpp"
#include "describe/patterns.hpp"

namespace cbx::impl {

class event_relay;
struct method;

// Chunks that travel as one transfer, together with the gaps between them on the device.
struct run {
  std::size_t first;  // in the step's chunks
  std::size_t count;
  address begin;  // on the device
  std::size_t size;
};

struct row_list {
  std::span<const pattern> patterns;
  const pattern_set* set = nullptr;

  [[nodiscard]] const row_indices& indices() const { return set->indices; }
};

// A list of chunks that only the GPU reads.
struct device_list {
  address chunks = 0;
  address count = 0;  // 0 if the list is full
  bool pinned = false;
};

enum class payload : std::uint8_t { chunks, runs, rows, device_list, event };

struct step {
  access_mode dst;
  access_mode src;
  payload kind = payload::chunks;
  const method* how = nullptr;

  std::size_t count = 0;    // chunks or rows; a device list's capacity; an event's number
  std::size_t bytes = 0;    // with runs, their gaps too; unknown for a device list
  std::size_t largest = 0;  // no chunk or row is larger

  // `kind` says which of these are set. Runs come with their chunks, in device-address order.
  chunk_span chunks{};
  std::span<const run> runs{};
  row_list rows{};
  device_list list{};
  bool narrow = false;        // some rows are so short that a kernel would transpose them
  cbx_event event = nullptr;  // to record after the steps before this one
  // If this is not 0, the rows are layers of this many tensor pairs, and the kernel counts its
  // progress through each. When the step runs, it and those layers' events have a relay.
  std::size_t layer_size = 0;
  event_relay* relay = nullptr;

  // Whether the bytes pass through staging.
  [[nodiscard]] bool staged() const { return is_staged(dst) || is_staged(src); }
  [[nodiscard]] bool crosses_bus() const { return on_device(dst) != on_device(src); }
  [[nodiscard]] bool host_to_host() const { return !on_device(dst) && !on_device(src); }
  [[nodiscard]] bool transposes() const;
};

inline step step_of(const group& chunks) {
  return {.dst = chunks.dst,
          .src = chunks.src,
          .count = chunks.chunks.size(),
          .bytes = chunks.bytes,
          .largest = chunks.largest,
          .chunks = chunks.chunks};
}

// A step with no method yet, for other chunks that are reached as those of `like` are.
inline step with_chunks(const step& like, chunk_span chunks) {
  return step_of(group_of(like.dst, like.src, chunks));
}

}  // namespace cbx::impl
