#include "soak/worker.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace cbx::test {
namespace {

constexpr std::size_t managed_area_size = 128 * kib;
constexpr std::size_t guard_size = 256;
constexpr std::size_t calls_between_trims = 300;
constexpr std::size_t device_index = 2;
static_assert(four_spaces[device_index] == memory::device);

// A driver copy for each chunk takes microseconds, so only the kernel gets long lists.
constexpr std::size_t longest_list = 65'536;
constexpr std::size_t longest_short_list = 128;

}  // namespace

soak_worker::soak_worker(std::uint64_t seed, std::size_t buffer_size)
    : random_(seed), buffer_size_(buffer_size) {
  for (slot& each : slots_) {
    for (const memory kind : four_spaces) {
      each.areas.push_back(
          std::make_unique<area>(kind, kind == memory::managed ? managed_area_size : buffer_size_));
    }
  }
  const std::vector<stream_kind> kinds = stream_kinds();
  for (std::size_t i = 0; i < stream_count; ++i) {
    streams_.push_back(std::make_unique<stream>(kinds[i == 0 ? 0 : below(kinds.size())]));
  }
  list_.assign(longest_list, {});
}

std::size_t soak_worker::log_uniform(std::size_t most) {
  const std::size_t ceiling = std::size_t{1} << below(std::bit_width(most));
  return std::min(most, ceiling + below(ceiling));
}

void soak_worker::run(std::uint64_t chunks) {
  for (const std::uint64_t goal = chunks_ + chunks; chunks_ < goal;) {
    slot& next = slots_[below(slots_.size())];
    finish(next);
    start(next);
    if (one_in(calls_between_trims)) {
      check_cbx(cbx_trim());
    } else if (one_in(calls_between_trims / 2)) {
      check_cbx(cbx_warm_up(*next.in));
    }
  }
  for (slot& each : slots_) {
    finish(each);
  }
}

void soak_worker::start(slot& next) {
  const bool mixed = one_in(6);
  // Most calls have the device on one side.
  std::size_t to = one_in(5) ? below(4) : device_index;
  std::size_t from = below(4);
  if (one_in(2)) {
    std::swap(to, from);
  }
  how way{all_orders[below(4)], one_in(3) ? all_routes[below(5)] : all_routes[0]};
  way.dst_space = !mixed && one_in(4) ? space_of(four_spaces[to]) : 0;
  way.src_space = !mixed && one_in(4) ? space_of(four_spaces[from]) : 0;
  way.flags = (one_in(30) ? unsigned{CBX_FLAG_CHECK} : 0U) |
              (one_in(20) ? unsigned{CBX_FLAG_NO_KERNEL} : 0U);
  if (one_in(4)) {
    way.fresh = next.areas[device_index]->dst.at(0);
    way.fresh_size = log_uniform(buffer_size_);
  }
  fill_list(next, way, to, from, mixed);

  next.in = streams_[below(streams_.size())].get();
  next.description = "call " + std::to_string(calls_++) + ", " + std::to_string(list_.size()) +
                     (mixed ? " mixed chunks, " : " chunks, ") +
                     describe(next.areas[to]->dst, next.areas[from]->src, way);
  const cbx_options options = way.options();
  if (cbx_copy_bytes_ex(list_.data(), list_.size(), &options, *next.in) != CBX_OK) {
    throw std::runtime_error(next.description + ": " + cbx_last_error());
  }
  chunks_ += list_.size();
  std::ranges::fill(list_, cbx_chunk{});

  // A source that was due to be read before return changes at once.
  for (const auto& each : next.areas) {
    const memory kind = each->src.kind();
    if (each->read.begin < each->read.end && is_read_before_return(kind, way.order)) {
      const auto used =
          each->src.model().subspan(each->read.begin, each->read.end - each->read.begin);
      fill_pattern(used, random_());
      each->src.write(each->read.begin, used);
    }
  }
}

// Destinations follow each other with guard bytes between most; sources lie anywhere in a window.
void soak_worker::fill_list(slot& next, const how& way, std::size_t to, std::size_t from,
                            bool mixed) {
  const bool by_kernel = (way.route == CBX_ROUTE_AUTO || way.route == CBX_ROUTE_KERNEL) &&
                         (way.flags & CBX_FLAG_NO_KERNEL) == 0;
  const std::size_t count = log_uniform(by_kernel && one_in(4) ? longest_list : longest_short_list);
  const std::size_t largest = log_uniform(2 * buffer_size_ / count);
  const bool uniform = largest >= 16 && one_in(4);
  const std::size_t alignment = uniform && largest >= 128 ? 128 : uniform || one_in(3) ? 16 : 1;
  const std::size_t window = std::max(2 * largest, log_uniform(buffer_size_));
  const std::size_t touching = one_in(4) ? 2 : 20;
  next.may_be_zeroed.clear();
  for (const auto& each : next.areas) {
    each->read = {SIZE_MAX, 0};
    each->written = 0;
  }

  list_.clear();
  std::size_t source_end = 0;
  for (std::size_t i = 0; i < count; ++i) {
    area& dst = *next.areas[mixed ? below(4) : to];
    area& src = *next.areas[mixed ? below(4) : from];
    const bool touches = one_in(touching);
    const std::size_t gap = touches ? 0 : 1 + below(one_in(200) ? 5000 : 24);
    const std::size_t begin = (dst.written + gap + alignment - 1) / alignment * alignment;
    if (begin >= dst.dst.size()) {
      continue;
    }
    const std::size_t room = std::min(window, src.src.size());
    const std::size_t wanted = uniform ? largest / alignment * alignment : below(largest) + 1;
    if (uniform && wanted > dst.dst.size() - begin) {
      continue;
    }
    const std::size_t size = std::min({wanted, dst.dst.size() - begin, room});
    const std::size_t offset = touches && source_end + size <= room
                                   ? source_end
                                   : below(room - size + 1) / alignment * alignment;
    if (dst.dst.kind() == memory::device && begin <= way.fresh_size) {
      next.may_be_zeroed.push_back({dst.written, begin});
    }
    list_.push_back({dst.dst.at(begin), src.src.at(offset), size});
    std::memcpy(&dst.dst.model()[begin], &src.src.model()[offset], size);
    dst.written = begin + size;
    source_end = offset + size;
    src.read = {std::min(src.read.begin, offset), std::max(src.read.end, source_end)};
  }
  if (one_in(2)) {
    std::shuffle(list_.begin(), list_.end(), random_);
  }
}

void soak_worker::finish(slot& done) {
  if (done.in == nullptr) {
    return;
  }
  std::exchange(done.in, nullptr)->sync();
  for (const auto& each : done.areas) {
    if (each->written == 0) {
      continue;
    }
    buffer& dst = each->dst;
    const std::vector<std::uint8_t> found =
        dst.read(0, std::min(dst.size(), each->written + guard_size));
    if (dst.kind() == memory::device) {
      for (const range& gap : done.may_be_zeroed) {
        for (std::size_t i = gap.begin; i < gap.end; ++i) {
          dst.model()[i] = found[i] == 0 ? 0 : dst.model()[i];
        }
      }
    }
    if (const std::string wrong = difference(found, dst.model().first(found.size()));
        !wrong.empty()) {
      throw std::runtime_error(done.description + ": " + name_of(dst.kind()) + " memory: " + wrong);
    }
  }
}

void soak_worker::check_everything() const {
  for (const slot& each : slots_) {
    for (const auto& pair : each.areas) {
      if (const std::string wrong = pair->src.mismatch() + pair->dst.mismatch(); !wrong.empty()) {
        throw std::runtime_error("at the end: " + wrong);
      }
    }
  }
}

}  // namespace cbx::test
