// Moves a stream of waves through staging, with the host's part of each wave overlapping the
// transfer of others. What a wave holds is up to its source.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

// Up to `waves_in_flight` waves exist at once; `lane` says which is meant.
class wave_source {
 public:
  struct contents {
    std::size_t used;     // bytes of the staging
    std::size_t payload;  // for the report
  };

  [[nodiscard]] virtual bool done() const = 0;
  // About `target`, and at most `most`.
  [[nodiscard]] virtual std::size_t room_wanted(std::size_t target, std::size_t most) const = 0;
  virtual contents cut(std::size_t lane, const pinned_block& staging) = 0;

  // Writes what the mover needs in staging besides the payload.
  virtual void write_table(std::size_t lane, const staging_lease& lease) = 0;
  // The copying between the caller's host memory and staging: for now, or for a task to own.
  [[nodiscard]] virtual shared_work packing(std::size_t lane, stores how) const = 0;
  virtual void give_packing(std::size_t lane, stores how, host_task& task) const = 0;
  // Queues the moves between staging and the other side.
  virtual void submit(std::size_t lane) = 0;

 protected:
  ~wave_source() = default;
};

// No `target` is smaller.
inline constexpr std::size_t smallest_wave = 256 * kib;

struct pipeline_load {
  bool upload;       // the sources are staged, and else the destinations
  access_mode host;  // at_call or in_stream
  std::size_t items;
  std::size_t bytes;
  bool by_kernel = false;
};

inline pipeline_load load_of(const step& work) {
  const bool upload = is_staged(work.src);
  return {upload, upload ? work.src : work.dst, work.chunks.size(), work.bytes,
          work.by == mover::kernel};
}

void run_pipeline(call& self, wave_source& source, const pipeline_load& load);

// Copies bytes into a lease: now, or in stream order if it is not yet writable.
void write_staging(call& self, const staging_lease& lease, const chunk& bytes);

// How a call that writes `bytes` to the caller's host memory should store them.
stores stores_for(std::size_t bytes);

}  // namespace cbx::impl
