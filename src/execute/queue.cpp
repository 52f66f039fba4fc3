#include "execute/queue.hpp"

namespace cbx::impl {

void queue::fall_back(const step& failed, chunk_span rest) {
  step work = rest.size() == failed.chunks.size() ? failed : with_chunks(failed, rest);
  work.how = first_usable(failed.how->fallback, work, resources_.rules);
  execute(work);
}

[[gnu::hot]] void queue::launch_list(const step& work, const kernel& which,
                                     kernels::list_header& header, std::size_t count,
                                     std::size_t bytes) {
  const launch_budget budget = budget_for(work);
  header.paced = budget.paced();
  const std::size_t tiles = count * header.tiles.parts;
  const std::size_t turn_bytes = bytes / turns_for(header.tiles, tiles);
  const std::size_t each = divide_up(tiles, budget.launches_for(bytes));
  for (std::size_t done = 0; done < tiles; done += each) {
    const std::size_t taken = std::min(each, tiles - done);
    header.first_unit = static_cast<kernels::u32>(done);
    header.end_unit = static_cast<kernels::u32>(done + taken);
    launch(which, &header, grid_of(budget.warps_for(turns_for(header.tiles, taken), turn_bytes)));
  }
}

void queue::with_table(const void* bytes, std::size_t size, function_ref<void(address)> use) {
  with_table(size, table_copy{workers(), bytes, size}, use);
}

bool table_copy::operator()(std::byte* place) const {
  const chunk table{place, bytes, size};
  const auto copy_parts = [](const void* data, std::size_t first, std::size_t last) noexcept {
    const chunk& whole = *static_cast<const chunk*>(data);
    const std::size_t begin = first * tuning::pack_part_bytes;
    const chunk part =
        part_of(whole, begin, std::min(last * tuning::pack_part_bytes, whole.size) - begin);
    copy_on_host({&part, 1}, stores::streaming);
  };
  workers.run({copy_parts, &table, divide_up(size, tuning::pack_part_bytes), size},
              size >= tuning::shared_table_bytes ? workers.count_for(0, size) : 0);
  return true;
}

}  // namespace cbx::impl
