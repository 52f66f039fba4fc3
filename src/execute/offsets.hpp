// Writes the uniform kernel's table, for the lists that it can take.
#pragma once

#include <array>
#include <optional>

#include "backend/kernels/uniform.hpp"
#include "cpu/host_copy.hpp"
#include "planner/plan.hpp"

namespace cbx::impl {

class offset_writer {
 public:
  // Nothing unless a kernel step's chunks have one size, of whole words, and the first would fit.
  static std::optional<offset_writer> of(const step& work);

  // False, with the table spoilt, if a chunk is misaligned or 32 GiB from the step's first. For
  // streaming stores the table is aligned to a word.
  [[nodiscard]] bool write(chunk_span chunks, kernels::word_offsets* table,
                           stores how) const noexcept;

  // For `count` chunks, of at most `most_words`. A staged side lies end to end at `slots`.
  [[nodiscard]] kernels::uniform_header header(std::size_t count, address slots = 0) const;

 private:
  explicit offset_writer(const step& work);

  // For the destination, then the source.
  std::array<address, 2> bases_;
  std::array<std::uint64_t, 2> forbidden_;  // bits of an offset in bytes
  kernels::u32 words_per_piece_;
  kernels::dense_side dense_;
};

}  // namespace cbx::impl
