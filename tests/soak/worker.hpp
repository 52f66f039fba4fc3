// One thread of the soak: random calls on streams and memory of its own, checked against a model.
#pragma once

#include <array>
#include <memory>
#include <random>

#include "support/copy_list.hpp"

namespace cbx::test {

class soak_worker {
 public:
  // No call moves more than `buffer_size` into one space.
  soak_worker(std::uint64_t seed, std::size_t buffer_size);

  // Copies at least so many more chunks. Throws at the first wrong byte.
  void run(std::uint64_t chunks);
  // Checks all of every buffer, where `run` checks only as far as each call's last guard bytes.
  void check_everything() const;

  [[nodiscard]] std::uint64_t chunks() const { return chunks_; }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  static constexpr std::size_t stream_count = 3;

 private:
  struct range {
    std::size_t begin;
    std::size_t end;
  };

  // A source and a destination in one space, and how much of each the call in flight uses.
  struct area {
    area(memory kind, std::size_t size) : src(kind, size), dst(kind, size) {}

    buffer src;
    buffer dst;
    range read{};
    std::size_t written = 0;
  };

  // The memory of one call in flight.
  struct slot {
    std::vector<std::unique_ptr<area>> areas;  // one for each of `four_spaces`
    std::vector<range> may_be_zeroed;          // gaps in `fresh`, in device memory
    const stream* in = nullptr;
    std::string description;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t cases) { return below(cases) == 0; }
  std::size_t log_uniform(std::size_t most);

  void start(slot& next);
  void fill_list(slot& next, const how& way, std::size_t to, std::size_t from, bool mixed);
  void finish(slot& done);

  std::mt19937_64 random_;
  std::size_t buffer_size_;
  std::array<slot, 4> slots_;
  std::vector<std::unique_ptr<stream>> streams_;
  std::vector<cbx_chunk> list_;
  std::uint64_t chunks_ = 0;
  std::uint64_t calls_ = 0;
};

}  // namespace cbx::test
