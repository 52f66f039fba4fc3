#include "mapping/bundle.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "planner/runs.hpp"

namespace cbx::impl {

bundle::bundle(std::span<chunk> chunks, bool upload, std::size_t most, std::size_t gap_limit)
    : rest_(chunks) {
  if (chunks.size() < 2) {
    return;
  }
  begin_ = device_address(chunks.front(), upload);
  std::size_t count = 0;
  std::size_t size = 0;
  bool has_gaps = false;
  for (const chunk& one : chunks) {
    const std::size_t offset = device_address(one, upload) - begin_;
    if (offset + one.size > most || offset - size >= gap_limit) {
      break;
    }
    has_gaps = has_gaps || offset != size;
    size = offset + one.size;
    ++count;
  }
  if (count < 2) {
    return;
  }
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(size);
  if (upload) {
    std::memset(bytes_.get(), 0, has_gaps ? size : 0);
    for (const chunk& one : rest_.first(count)) {
      std::memcpy(&bytes_[address_of(one.dst) - begin_], one.src, one.size);
    }
  }
  taken_ = rest_.first(count - 1);
  last_ = std::exchange(chunks[count - 1], upload ? chunk{pointer_to(begin_), bytes_.get(), size}
                                                  : chunk{bytes_.get(), pointer_to(begin_), size});
  rest_ = rest_.subspan(count - 1);
}

void bundle::unpack() const {
  const auto fill = [&](const chunk& one) {
    std::memcpy(one.dst, &bytes_[address_of(one.src) - begin_], one.size);
  };
  if (bytes_) {
    std::for_each(taken_.begin(), taken_.end(), fill);
    fill(last_);
  }
}

}  // namespace cbx::impl
