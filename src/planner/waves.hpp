// Cuts a step of chunks into waves, each of which fits one lease of staging, or into the entries of
// a kernel's table. It computes addresses, and touches no payload.
#pragma once

#include "planner/chunks.hpp"
#include "planner/tiling.hpp"

namespace cbx::impl {

// Lists a host copy in parts that threads can share. A null source stands for zeros.
void add_packs(buffer<chunk>& packs, const chunk& bytes);

// Staging, at the CPU's address and at the address for whatever moves it: a kernel or the driver.
struct room {
  address host;
  address mover;
  std::size_t size;
};

struct wave {
  buffer<chunk> packs;      // between the caller's host memory and staging
  buffer<chunk> transfers;  // between staging and the other side
  room staging{};
  std::size_t table_offset = 0;  // where the transfers go, if they are a kernel's table
  std::size_t used = 0;          // bytes of the room
  std::size_t payload = 0;       // with bridged gaps
  std::size_t runs = 0;          // that begin in this wave
  std::size_t coalesced_chunks = 0;
};

class wave_cutter {
 public:
  // For a kernel, chunks are cut into pieces as `uneven_tiling` asks.
  explicit wave_cutter(const step& work);

  [[nodiscard]] bool done() const { return index_ == step_.chunks.size(); }
  [[nodiscard]] std::size_t bytes_left() const { return bytes_left_; }
  // The most pieces that the rest can make.
  [[nodiscard]] std::size_t pieces_left() const {
    return step_.chunks.size() - index_ + bytes_left_ / piece_limit_;
  }

  // For a kernel step that is not staged: writes the next entries, and returns how many.
  std::size_t cut_table(kernels::piece* table, std::size_t capacity);

  // For a staged step: how much room the next wave wants. That is about `target`, but up to `most`
  // to keep a run whole.
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const;
  void cut(const room& staging, wave& out);

 private:
  template <class Take>
  void feed(Take take);
  template <bool Upload>
  void cut_chunks(const room& staging, wave& out);
  void cut_runs(const room& staging, wave& out);
  void pack_run(const run& whole, address begin, address end, address staged, wave& out);

  const step& step_;
  std::size_t entry_size_;   // what each transfer takes of the staging, besides its payload
  std::size_t piece_limit_;  // on a transfer
  std::size_t index_ = 0;    // the first chunk that is not finished
  std::size_t offset_ = 0;   // into that chunk, or into the run
  std::size_t run_ = 0;
  std::size_t bytes_left_;
};

}  // namespace cbx::impl
