// What each mover costs for one kind of chunk, in microseconds: lines drawn from the cost table.
#pragma once

#include <algorithm>
#include <cstddef>

#include "backend/kernels/list.hpp"
#include "backend/kernels/payload.hpp"
#include "planner/plan.hpp"

namespace cbx::impl {

struct price {
  double first;  // one chunk of no size
  double next;   // each further one
  double per_byte;

  [[nodiscard]] double of(std::size_t count, std::size_t bytes) const {
    return count == 0 ? 0
                      : first + next * static_cast<double>(count - 1) +
                            per_byte * static_cast<double>(bytes);
  }
};

class prices {
 public:
  prices(const plan_rules& rules, access_mode dst, access_mode src)
      : can_batch_(rules.batch),
        staging_(is_staged(dst) || is_staged(src) ? staging : 0),
        can_inline_(rules.inline_arguments && !is_staged(dst) && src != access_mode::in_stream) {
    const costs& cost = rules.cost;
    if (dst == access_mode::device && src == access_mode::device) {
      async_ = {cost.copy, cost.device_next, per_byte(device_rate)};
      batch_ = {cost.batch, cost.device_next, per_byte(device_rate)};
      kernel_ = {cost.launch, piece, per_byte(kernel_device_rate)};
    } else {
      const double share = on_device(src) && !on_device(dst) ? download_share : 1;
      async_ = {cost.copy, share * cost.copy_next, per_byte(cost.link)};
      batch_ = {cost.batch, share * cost.batch_next, per_byte(cost.link)};
      kernel_ = {cost.launch, piece, per_byte(cost.kernel_link)};
    }
  }

  [[nodiscard]] mover best_driver(std::size_t count) const {
    return can_batch_ && batch_.of(count, 0) < async_.of(count, 0) ? mover::batch : mover::async;
  }

  [[nodiscard]] double driver(std::size_t count, std::size_t bytes) const {
    return count == 0
               ? 0
               : staging_ + (best_driver(count) == mover::batch ? batch_ : async_).of(count, bytes);
  }

  // Async copies that the driver stages itself.
  [[nodiscard]] double unstaged(std::size_t count, std::size_t bytes) const {
    return async_.of(count, bytes);
  }

  [[nodiscard]] double kernel(std::size_t count, std::size_t bytes) const {
    constexpr std::size_t most_words = sizeof kernels::more_words_arguments::sizes;
    constexpr std::size_t most_pieces =
        sizeof kernels::large_arguments::table / sizeof(kernels::piece);
    const bool in_arguments =
        can_inline_ && (staging_ != 0 ? std::max(count, bytes / kernels::word_size) <= most_words
                                      : count <= most_pieces);
    return kernel_.of(count, bytes) + (in_arguments ? 0 : table);
  }

  // The size above which one more chunk costs less by driver copy than in a kernel.
  [[nodiscard]] std::size_t crossover() const {
    const double saved = kernel_.per_byte - async_.per_byte;
    return saved > 0 ? as_count(cheapest_next() / saved) : SIZE_MAX;
  }

  // The most driver copies of `bytes` in all that could cost less than `limit`.
  [[nodiscard]] std::size_t affordable_copies(double limit, std::size_t bytes) const {
    return as_count(1 + (limit - driver(1, bytes)) / cheapest_next());
  }

 private:
  // Measured on an H200, in GB/s of payload. Only their ratio matters much, and it leaves copies
  // within the device to the kernel up to tens of megabytes a chunk.
  static constexpr double device_rate = 2050;
  static constexpr double kernel_device_rate = 1850;
  // A further download waits for no read across the bus, and costs this much of a further upload.
  static constexpr double download_share = 0.55;
  // Writing a chunk's table entry, and reading it across the bus.
  static constexpr double piece = 0.003;
  // Taking and fencing a slice; and with that, a kernel's wait for its table.
  static constexpr double staging = 2;
  static constexpr double table = 4;

  static double per_byte(double gigabytes_a_second) { return 1e-3 / gigabytes_a_second; }
  static std::size_t as_count(double value) {
    return static_cast<std::size_t>(std::clamp(value, 0.0, 1e18));
  }

  [[nodiscard]] double cheapest_next() const {
    return can_batch_ ? std::min(async_.next, batch_.next) : async_.next;
  }

  bool can_batch_;
  double staging_;
  bool can_inline_;
  price async_{};
  price batch_{};
  price kernel_{};
};

}  // namespace cbx::impl
