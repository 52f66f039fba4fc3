// The host's work on a shape table, in a form that workers can share.
#pragma once

#include "cpu/host_tasks.hpp"
#include "planner/row_tables.hpp"

namespace cbx::impl {

enum class row_move : std::uint8_t {
  to_staging,    // from the rows' sources
  from_staging,  // to their destinations
  direct,
};

struct host_rows {
  const std::byte* records;
  std::size_t records_size;
  kernels::index_lists lists;
  address to_host;  // added to a staged address, as the mover sees it, for the host's

  std::size_t payload;
  std::size_t rows;
  row_move move;
  stores how;

  host_rows() = default;
  // `bytes` is the table, or a copy of it.
  host_rows(const shape_table& table, const std::byte* bytes, const row_indices& indices,
            address to_host, row_move move)
      : records(bytes),
        records_size(table.records_size),
        lists(table.lists_at(address_of(bytes), indices)),
        to_host(to_host),

        payload(table.payload),
        rows(table.rows),
        move(move),
        how(move == row_move::to_staging ? stores::streaming : stores::cached) {}

  // Refers to this object.
  [[nodiscard]] shared_work work() const;
};

// Gives a task the work, with its own copy of the table.
void give_rows(host_task& task, const shape_table& table, const row_indices& indices,
               address to_host, row_move move);

}  // namespace cbx::impl
