#include "execute/queue.hpp"

namespace cbx::impl {

void queue::fall_back(const step& failed, chunk_span rest) {
  step work = rest.size() == failed.chunks.size() ? failed : with_chunks(failed, rest);
  work.how = first_usable(failed.how->fallback, work, resources_.rules);
  execute(work);
}

void queue::launch_table(const step& work, const kernels::list_header& header,
                         const kernels::piece* entries, address table) {
  kernels::list_arguments arguments{header, table, {}};
  launch(arguments, share_table(arguments, entries, blocks_for(work)));
}

[[gnu::hot]] unsigned queue::blocks_for(const step& work) const {
  const unsigned whole_gpu = 2 * target().caps().multiprocessors;
  return on_device(work.dst) && on_device(work.src)
             ? whole_gpu
             : std::min(resources_.settings.kernel_blocks, whole_gpu);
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
