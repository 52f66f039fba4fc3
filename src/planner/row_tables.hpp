// Cuts patterns into tables for the shape kernel. The CPU reads the same tables to pack and unpack
// staging. It computes addresses, and touches no payload.
#pragma once

#include "describe/patterns.hpp"
#include "planner/tiling.hpp"

namespace cbx::impl {

// Records, each a shape and its inner axes; then this wave's part of the host's index lists.
struct shape_table {
  buffer<std::byte> bytes;
  std::size_t records_size = 0;
  std::size_t payload_size = 0;  // of the staging before the table
  std::size_t payload = 0;       // of all rows, without padding
  std::size_t rows = 0;
  std::uint64_t first_index = 0;  // that the table's index lists hold
  std::size_t src_list = 0;       // where that list starts; the other follows the records
  kernels::u32 turns = 0;
  std::size_t transposed = 0;  // the part of the payload that is
  std::size_t transposing_turns = 0;
  bool has_layers = false;

  // The lists as they are found when the table lies at `table`.
  [[nodiscard]] kernels::index_lists lists_at(address table, const row_indices& indices) const;
};

// Calls `visit(form, inner axes, offset)` for each record.
template <class Visit>
void for_records(const std::byte* records, std::size_t size, Visit visit) {
  for (std::size_t at = 0; at < size;) {
    const auto& form = *reinterpret_cast<const kernels::shape*>(records + at);
    visit(form, reinterpret_cast<const kernels::axis*>(&form + 1), at);
    at += kernels::record_size(form);
  }
}

class table_cutter {
 public:
  // The patterns all have the same sides. Each `cut` is given `room_for_rest`, or at least
  // `least_room`, which is 64 KiB or more.
  table_cutter(const step& work, bool staged, std::size_t least_room);

  // Whether it would finish each pattern before it starts the next.
  [[nodiscard]] bool keeps_order() const { return stretch_ >= all_indices_; }
  [[nodiscard]] bool done() const {
    return index_ == patterns_.size() && stretch_end_ == all_indices_;
  }
  // Enough for all that is left.
  [[nodiscard]] std::size_t room_for_rest() const;

  // Fills at most `size` bytes: the rows, if they are staged, from `staging` on; then the table.
  void cut(address staging, std::size_t size, shape_table& out);

 private:
  // These two add as much of the next record as fits, and return whether that was all of it.
  bool add_next(address staging, std::size_t size, shape_table& out);
  bool add_record(kernels::shape form, const kernels::axis* inner, address staging,
                  std::size_t size, shape_table& out);
  void add_lists(shape_table& out) const;

  std::span<const pattern> patterns_;
  const pattern_set& set_;
  const row_indices& indices_;
  bool staged_;
  bool transposes_;
  std::size_t layer_size_;
  std::size_t list_bytes_;  // for each block
  std::size_t bytes_left_;
  // Host indices go a stretch of blocks at a time, through all patterns. Without them the one
  // stretch is unbounded.
  std::uint64_t all_indices_;
  std::uint64_t stretch_;
  std::uint64_t stretch_begin_ = 0;
  std::uint64_t stretch_end_ = 0;
  std::size_t index_;
  bool at_rest_ = false;   // of a transposed pattern
  std::uint64_t row_ = 0;  // counted from the start of the stretch
};

// Cuts one table's turns into launches, and each launch into shares.
class shape_launches {
 public:
  shape_launches(const shape_table& table, const launch_budget& budget);

  [[nodiscard]] bool done() const { return turn_ == table_.turns; }
  // The arguments have their table and indices, and this fills in the rest. Returns the warps to
  // launch.
  unsigned next(kernels::shape_launch& arguments);

 private:
  // Moves `at` on to the shape that has this turn, and returns how many it passed.
  std::size_t skip_to(std::size_t turn, std::size_t& at) const;

  const shape_table& table_;
  launch_budget budget_;
  std::size_t turns_in_launch_;
  std::size_t turn_ = 0;
  std::size_t at_ = 0;  // in the table
};

}  // namespace cbx::impl
