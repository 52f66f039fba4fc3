#include "ring/limits.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/types.hpp"

namespace cbx::impl::rings {
namespace {

constexpr std::size_t largest_capacity = (wire::command_head::result_number::largest + 1) / 2;
constexpr std::size_t most_threads = wire::command_head::threads_less_one::largest + 1;
constexpr std::size_t largest_size = 128 * mib;
constexpr std::size_t largest_buffer = gib;
static_assert(largest_size <= wire::result_head::size::largest);

std::uint32_t or_default(std::uint32_t given, std::size_t fallback) {
  return given != 0 ? given : static_cast<std::uint32_t>(fallback);
}

}  // namespace

limits::limits(const cbx_ring_options& options)
    : capacity(or_default(options.capacity, 16384)),
      max_size(or_default(options.max_size, 64 * kib)),
      buffer_size(or_default(options.buffer_size, std::max(mib, std::size_t{4} * max_size))),
      // A user's kernel may need too many registers for a larger block.
      threads(or_default(options.threads, options.launch != nullptr ? 256 : most_threads)),
      idle_us(options.idle_us != 0 ? options.idle_us : 10'000) {
  if (capacity < 2 || capacity > largest_capacity || !std::has_single_bit(capacity)) {
    refuse("capacity is {}; it must be a power of two from 2 to {}", capacity, largest_capacity);
  }
  if (max_size > largest_size) {
    refuse("max_size is {}; the most is {}", max_size, largest_size);
  }
  if (buffer_size < max_size || buffer_size > largest_buffer) {
    refuse("buffer_size is {}; it must be from max_size ({}) to {}", buffer_size, max_size,
           largest_buffer);
  }
  if (threads % 32 != 0 || threads > most_threads) {
    refuse("threads is {}; it must be a multiple of 32 up to {}", threads, most_threads);
  }
  if (options.reserved != 0) {
    refuse("reserved is {}; it must be 0", options.reserved);
  }
  buffer_size = static_cast<std::uint32_t>(round_up(buffer_size, wire::granule));
}

}  // namespace cbx::impl::rings
