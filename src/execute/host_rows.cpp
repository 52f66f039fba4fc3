#include "execute/host_rows.hpp"

#include <array>
#include <cstring>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

// Calls `copy(dst, src)` for each row. Captures are by value, so that they stay in registers.
template <class Copy>
void move_rows(const host_rows& job, const kernels::shape& form, const kernels::axis* inner,
               std::uint64_t first, std::uint64_t count, Copy copy) {
  const std::size_t size = form.row_size;
  const row_move move = job.move;
  address staged = form.staged + job.to_host + first * size;
  // Only the host's own indices matter here. Where it has none, its rows are simply stepped
  // through.
  kernels::index_lists lists = job.lists;
  if (move != row_move::direct) {
    (move == row_move::to_staging ? lists.dst : lists.src) = {};
  }
  for_rows(form, inner, lists, form.first_row + first, count,
           [=](address dst, address src) mutable {
             copy(pointer_to(move == row_move::to_staging ? staged : dst),
                  pointer_to(move == row_move::from_staging ? staged : src));
             staged += size;
           });
}

template <std::size_t Size>
constexpr auto copy_fixed =
    [](std::byte* dst, const std::byte* src) { std::memcpy(dst, src, Size); };

void move_some(const host_rows& job, const kernels::shape& form, const kernels::axis* inner,
               std::uint64_t first, std::uint64_t count) {
  const auto each = [&](auto copy) { move_rows(job, form, inner, first, count, copy); };
  // Rows of single elements are too short for anything but a plain loop.
  switch (form.row_size) {
    case 1:
      return each(copy_fixed<1>);
    case 2:
      return each(copy_fixed<2>);
    case 4:
      return each(copy_fixed<4>);
    case 8:
      return each(copy_fixed<8>);
    case 16:
      return each(copy_fixed<16>);
    default:
      break;
  }
  std::array<chunk, 64> batch;
  std::size_t listed = 0;
  each([&](std::byte* dst, const std::byte* src) {
    batch[listed++] = {dst, src, form.row_size};
    if (listed == batch.size()) {
      copy_on_host(batch, job.how);
      listed = 0;
    }
  });
  copy_on_host(std::span(batch).first(listed), job.how);
}

// A row weighs this many bytes more than it has.
constexpr std::size_t row_overhead = kernels::word_size;

// Moves the rows that start within these items' share of the weight.
void move_items(const void* data, std::size_t first, std::size_t last) noexcept {
  const auto& job = *static_cast<const host_rows*>(data);
  std::size_t before = 0;
  for_records(job.records, job.records_size,
              [&](const kernels::shape& form, const kernels::axis* inner, std::size_t /*at*/) {
                const std::size_t each = form.row_size + row_overhead;
                const auto rows_before = [&](std::size_t item) -> std::uint64_t {
                  const std::size_t weight = std::max(item * tuning::row_item_weight, before);
                  return std::min<std::uint64_t>(form.rows, divide_up(weight - before, each));
                };
                const std::uint64_t begin = rows_before(first);
                if (const std::uint64_t end = rows_before(last); begin < end) {
                  move_some(job, form, inner, begin, end - begin);
                }
                before += form.rows * each;
              });
}

}  // namespace

shared_work host_rows::work() const {
  return {move_items, this, divide_up(payload + rows * row_overhead, tuning::row_item_weight),
          std::max<std::size_t>(payload, rows * row_overhead)};
}

void give_rows(host_task& task, const shape_table& table, const row_indices& indices,
               address to_host, row_move move) {
  // Room for both first, so that neither moves.
  const std::byte* const bytes =
      task.data.room(sizeof(host_rows) + table.bytes.size()) + sizeof(host_rows);
  const host_rows job(table, bytes, indices, to_host, move);
  task.work = job.work();
  task.work.data = task.keep(&job, sizeof job);
  task.keep(table.bytes.data(), table.bytes.size());
}

}  // namespace cbx::impl
