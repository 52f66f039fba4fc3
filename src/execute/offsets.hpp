// Writes a table of 32-bit offsets for chunks of one size that are whole, aligned words, as cache
// blocks and embedding rows are. It is a third as long as the list, so it crosses the bus sooner.
#pragma once

#include <array>

#include "backend/kernels/list.hpp"
#include "cpu/thread_pool.hpp"
#include "planner/step.hpp"

namespace cbx::impl {

class offset_writer {
 public:
  // Whether a step's chunks have one size, of whole words, and the first of them is aligned.
  static bool may_take(const step& work);

  explicit offset_writer(const step& work);

  // False, with the table spoilt, if a chunk is misaligned or 32 GiB from the step's first. For
  // streaming stores the table is aligned to a word.
  [[nodiscard]] bool write(chunk_span chunks, kernels::word_offsets* table,
                           stores how) const noexcept;

  // A staged side lies end to end at `slots`.
  [[nodiscard]] kernels::list_header header(address slots = 0) const;

 private:
  // For the destination, then the source.
  std::array<address, 2> bases_;
  std::array<std::uint64_t, 2> forbidden_;  // bits of an offset in bytes
  const step& step_;
};

// A `table_writer` for the offsets of some chunks. Workers share a long table.
struct offset_job {
  const offset_writer& writer;
  chunk_span chunks;
  worker_team workers;

  bool operator()(std::byte* place) const;
};

}  // namespace cbx::impl
