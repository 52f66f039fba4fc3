// Cuts a step into waves: as much as one launch, or one piece of staging, can take. Pure: it
// computes addresses and touches no payload.
#pragma once

#include <algorithm>
#include <optional>

#include "backend/kernels/list.hpp"
#include "core/tuning.hpp"
#include "planner/chunks.hpp"

namespace cbx::impl {

// The most in one launch: the kernel counts in 32 bits.
inline constexpr kernels::u32 most_words = 1U << 30;

// A null source stands for zeros.
void add_packs(buffer<chunk>& packs, const chunk& bytes);

// Staging, as the CPU and as the mover address it.
struct room {
  address host;
  address mover;
  std::size_t size;
};

struct wave {
  buffer<chunk> packs;            // between the caller's host memory and staging
  buffer<chunk> transfers;        // between staging and the other side, for every mover but...
  buffer<kernels::piece> pieces;  // ...the kernel, whose table goes at `table_offset`
  kernels::list_header header{};
  room staging{};
  std::size_t table_offset = 0;
  std::size_t used = 0;     // bytes of the room
  std::size_t payload = 0;  // with bridged gaps
  std::size_t runs = 0;     // that begin in this wave
  std::size_t coalesced_chunks = 0;
};

class wave_cutter {
 public:
  explicit wave_cutter(const step& work) : step_(work), bytes_left_(work.bytes) {}

  [[nodiscard]] bool done() const { return index_ == step_.chunks.size(); }

  // For a kernel step that is not staged: how many table entries the rest needs, and the next ones.
  [[nodiscard]] std::size_t pieces_left() const;
  kernels::list_header cut_table(kernels::piece* table, std::size_t capacity);

  // For a staged step: how much room the next wave wants. That is about `target`, but up to `most`
  // to keep a run whole.
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const;
  void cut(const room& staging, wave& out);

 private:
  template <class Take>
  void feed(Take take);
  template <bool Upload, bool Kernel>
  void cut_chunks(const room& staging, wave& out);
  void cut_runs(const room& staging, wave& out);
  void pack_run(const run& whole, address begin, address end, address staged, wave& out);

  const step& step_;
  std::size_t index_ = 0;   // the first chunk that is not finished
  std::size_t offset_ = 0;  // into that chunk, or into the run
  std::size_t run_ = 0;
  std::size_t bytes_left_;
};

// For a kernel step whose chunks are of about one size, so that its list serves as its table.
struct even_layout {
  kernels::u32 words_per_piece;
  std::size_t slot_size;    // each chunk's room in staging, if it is staged
  std::size_t most_pieces;  // for one launch
  kernels::u8 tile_shift;
  bool anchor_on_src;

  [[nodiscard]] kernels::even_arguments arguments(std::size_t count, address table,
                                                  address slots) const;
};

bool is_even(const step& work);
even_layout even_layout_of(const step& work);

// Shares a table's words among at most `most_blocks` blocks, and returns how many it used.
template <class Header>
unsigned share_words(Header& header, unsigned most_blocks) {
  constexpr std::size_t warp = 32;
  const std::size_t blocks = std::min<std::size_t>(
      {divide_up(header.words, kernels::block_threads), most_blocks, kernels::most_blocks});
  header.words_per_block =
      static_cast<kernels::u32>(round_up(divide_up(header.words, blocks), warp));
  return static_cast<unsigned>(divide_up(header.words, header.words_per_block));
}

unsigned share_table(kernels::list_arguments& arguments, const kernels::piece* table,
                     unsigned most_blocks);

}  // namespace cbx::impl
