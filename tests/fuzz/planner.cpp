// Any list, under any rules, is planned and cut into waves that move exactly its bytes. Addresses
// are only numbers here, so chunks may be gigabytes long.
#include <algorithm>
#include <array>
#include <vector>

#include "execute/methods.hpp"
#include "fuzz.hpp"
#include "plan_check.hpp"

namespace {

using namespace cbx::impl;

constexpr address device_memory = address{1} << 44;
constexpr address host_memory = address{2} << 44;
constexpr address source_memory = address{4} << 44;  // added to either, for the side that is read

class choices {
 public:
  choices(const uint8_t* data, size_t size) : bytes_(data, size) {}

  [[nodiscard]] bool spent() const { return bytes_.empty(); }

  size_t below(size_t bound) {
    const size_t byte = spent() ? 0 : bytes_.front();
    bytes_ = bytes_.subspan(spent() ? 0 : 1);
    return byte % bound;
  }

  bool flag() { return below(2) != 0; }

  // Zero, or near a power of two up to 2^most: where the thresholds are.
  size_t size(size_t most) {
    const size_t power = size_t{1} << below(most + 2) >> 1;
    return power == 0 ? 0 : std::max<size_t>(power + below(64), 33) - 32;
  }

 private:
  std::span<const uint8_t> bytes_;
};

// Allocations of one size, side by side.
struct even_allocations final : boundaries {
  explicit even_allocations(size_t size) : size(size) {}
  address end_of(address at) override { return (at | (size - 1)) + 1; }
  size_t size;
};

plan_rules choose_rules(choices& in) {
  plan_rules rules;
  rules.methods = methods::table;
  rules.preferred = static_cast<route>(in.below(5));
  rules.batch = in.flag();
  rules.kernel = in.flag();
  rules.driver_reads_pageable = rules.sources_are_pageable = in.flag();
  rules.max_chunk = in.flag() ? in.size(18) : 32 * kib;
  rules.max_gap = in.flag() ? in.size(18) : 4 * kib;
  rules.fresh_begin = device_memory + in.size(20);
  rules.fresh_end = rules.fresh_begin + in.size(24);
  rules.cost = default_config().cost;
  for (double* cost : {&rules.cost.copy_next, &rules.cost.batch_next, &rules.cost.launch,
                       &rules.cost.kernel_link}) {
    *cost *= std::array{1.0, 0.01, 0.5, 2.0, 100.0}.at(in.below(5));
  }
  return rules;
}

// Destinations never overlap, as the contract asks; sources may.
class chosen_list {
 public:
  chosen_list(choices& in, even_allocations& limits) {
    std::array<address, 2> next_dst{host_memory, device_memory};
    address next_src = 0;
    while (!in.spent()) {
      const size_t kind = in.below(lists_.size());
      const auto dst = static_cast<access_mode>(kind / access_mode_count);
      const auto src = static_cast<access_mode>(kind % access_mode_count);
      const size_t most = is_staged(dst) || is_staged(src) || limits.size < gib ? 19 : 33;
      const size_t size = std::max<size_t>(in.size(most), 1);
      const size_t dst_gap = in.size(14);
      const size_t src_gap = in.size(14);
      next_src -= std::min(next_src, in.size(16));
      std::vector<chunk>& list = lists_.at(kind);
      for (size_t repeat = size_t{1} << in.below(7); repeat > 0; --repeat) {
        const address to = next_dst.at(on_device(dst) ? 1 : 0) += dst_gap;
        const address from =
            source_memory + (on_device(src) ? device_memory : host_memory) + (next_src += src_gap);
        // The classifier refuses a chunk that leaves its device allocation.
        const size_t fits = std::min({size, on_device(dst) ? limits.end_of(to) - to : size,
                                      on_device(src) ? limits.end_of(from) - from : size});
        list.push_back({pointer_to(to), pointer_to(from), fits});
        next_dst.at(on_device(dst) ? 1 : 0) += fits;
        next_src += fits;
      }
      std::swap(list.back(), list[list.size() - 1 - in.below(list.size())]);
    }
  }

  [[nodiscard]] std::vector<group> groups() const {
    std::vector<group> all;
    for (size_t kind = 0; kind < lists_.size(); ++kind) {
      group each{static_cast<access_mode>(kind / access_mode_count),
                 static_cast<access_mode>(kind % access_mode_count), lists_[kind], 0, 0};
      for (const chunk& one : each.chunks) {
        each.bytes += one.size;
        each.largest = std::max(each.largest, one.size);
      }
      if (each.bytes != 0) {
        all.push_back(each);
      }
    }
    return all;
  }

 private:
  std::array<std::vector<chunk>, access_mode_count * access_mode_count> lists_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  choices in(data, std::min<size_t>(size, 256));
  const plan_rules rules = choose_rules(in);
  const size_t slice = 64 * kib << in.below(4);
  even_allocations limits(size_t{1} << (14 + in.below(22)));
  const chosen_list list(in, limits);
  const std::vector<group> groups = list.groups();
  plan steps;
  make_plan(groups, rules, limits, steps);
  cbx::fuzz::check_plan(groups, rules, limits, steps, slice);
  return 0;
}
