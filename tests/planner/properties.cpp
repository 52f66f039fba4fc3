// Random lists are planned, cut into waves and carried out on ordinary memory, with the kernels'
// own code. The steps must write exactly the chunks' bytes.
#include <cstring>
#include <random>
#include <vector>

#include "backend/kernels/images.hpp"
#include "cpu/host_copy.hpp"
#include "invented.hpp"
#include "planner/waves.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

constexpr std::size_t slice = 64 * kib;
constexpr std::uint8_t stale = 0xdd;

class machine {
 public:
  machine(allocations& limits, unsigned warps) : limits_(limits), warps_(warps) {}

  void run(const step& work) {
    const bool staged = is_staged(work.dst) || is_staged(work.src);
    if (work.how->reported == route::kernel && !staged && is_even(work)) {
      run_table(even_header(work), work.chunks.data(), work.count);
    } else if (staged && work.how != &methods::driver_pageable) {
      run_staged(work);
    } else if (work.how->reported == route::kernel) {
      std::vector<kernels::piece> table(700);
      for (wave_cutter cutter(work); !cutter.done();) {
        run_table({uneven_tiling(work)}, table.data(),
                  cutter.cut_table(table.data(), table.size()));
      }
    } else {
      transfer(work, work.chunks);
    }
  }

 private:
  void run_table(kernels::list_header header, const void* table, std::size_t count) const {
    header.end_unit = static_cast<kernels::u32>(count * header.tiles.parts);
    const kernels::piece_arguments arguments{header, address_of(table)};
    kernel_for<kernels::piece_arguments>().run_on_cpu(&arguments, warps_, kernels::warp_size);
  }

  void transfer(const step& work, chunk_span transfers) {
    for (const chunk& one : transfers) {
      const auto crosses = [&](access_mode how, const void* at) {
        return !is_staged(how) && address_of(at) + one.size > limits_.end_of(address_of(at));
      };
      if (one.size == 0 || crosses(work.dst, one.dst) || crosses(work.src, one.src)) {
        FAIL("a driver copy is empty, or crosses an allocation");
      }
      std::memcpy(one.dst, one.src, one.size);
    }
  }

  void run_staged(const step& work) {
    wave next;
    for (wave_cutter cutter(work); !cutter.done();) {
      // Exactly as large as was asked for, so that a sanitizer sees an overrun.
      std::vector<std::uint8_t> staging(cutter.room_wanted(slice / 2, slice), stale);
      cutter.cut({address_of(staging.data()), address_of(staging.data()), staging.size()}, next);
      REQUIRE(next.used <= staging.size());
      if (is_staged(work.src)) {
        copy_on_host(next.packs.view(), stores::streaming);
      }
      if (work.how->reported == route::kernel) {
        auto* const table = reinterpret_cast<chunk*>(staging.data() + next.table_offset);
        std::copy(next.transfers.begin(), next.transfers.end(), table);
        run_table({uneven_tiling(work)}, table, next.transfers.size());
      } else {
        transfer(work, next.transfers.view());
      }
      if (is_staged(work.dst)) {
        copy_on_host(next.packs.view(), stores::cached);
      }
    }
  }

  allocations& limits_;
  unsigned warps_;
};

class trial {
 public:
  explicit trial(unsigned seed)
      : random_(seed), src_(size), dst_(size, 0xee), limits_(32 * kib << below(8)) {
    std::generate(src_.begin(), src_.end(),
                  [n = seed]() mutable { return static_cast<std::uint8_t>(++n % 211 + 1); });
    rules_.preferred = static_cast<route>(below(5));
    rules_.batch = below(2) == 0;
    rules_.kernel = below(3) != 0;
    rules_.driver_reads_pageable = rules_.sources_are_pageable = below(4) == 0;
    rules_.cost.launch = static_cast<double>(1 + below(100));
    rules_.cost.kernel_link = static_cast<double>(1 + below(120));
    rules_.fresh_begin = address_of(dst_.data()) + below(size / 4);
    rules_.fresh_end = rules_.fresh_begin + below(2) * below(size / 2);
    lay_out();
  }

  void check() {
    std::vector<std::uint8_t> expected = dst_;
    std::vector<group> groups;
    for (std::size_t i = 0; i < lists_.size(); ++i) {
      for (const chunk& one : lists_[i]) {
        std::memcpy(&expected[address_of(one.dst) - address_of(dst_.data())], one.src, one.size);
      }
      if (!lists_[i].empty()) {
        groups.push_back(group_of(kinds[i].first, kinds[i].second, lists_[i]));
      }
    }
    plan steps;
    make_plan(groups, rules_, limits_, steps);
    machine gpu(limits_, static_cast<unsigned>(1 + below(9)));
    for (const step& work : steps.steps()) {
      gpu.run(work);
    }
    for (auto [found, wanted] = std::pair(dst_.begin(), expected.begin());; ++found, ++wanted) {
      std::tie(found, wanted) = std::mismatch(found, dst_.end(), wanted);
      if (found == dst_.end()) {
        return;
      }
      const address at = address_of(&*found);
      if (*found != 0 || *wanted != 0xee || at < rules_.fresh_begin || at >= rules_.fresh_end) {
        FAIL("byte " << found - dst_.begin() << " is " << int{*found} << ", not " << int{*wanted});
      }
    }
  }

 private:
  static constexpr std::size_t size = 256 * kib;
  static constexpr std::pair<access_mode, access_mode> kinds[] = {
      {access_mode::device, access_mode::during_call},
      {access_mode::during_call, access_mode::device},
      {access_mode::device, access_mode::pinned},
      {access_mode::pinned, access_mode::device},
      {access_mode::device, access_mode::in_stream},
      {access_mode::in_stream, access_mode::device},
      {access_mode::device, access_mode::device},
      {access_mode::driver_only_device, access_mode::during_call}};

  std::size_t below(std::size_t bound) { return random_() % bound; }

  // Destinations never overlap; sources may.
  void lay_out() {
    const std::size_t main_kind = below(lists_.size());
    const std::size_t size_bits = 3 + below(15);
    const std::size_t fixed_size = below(3) == 0 ? 1 + below(std::size_t{1} << size_bits) : 0;
    const bool in_step = below(2) == 0;
    for (std::size_t at = below(64); at < size;) {
      const std::size_t wanted =
          fixed_size != 0 ? fixed_size : 1 + below(std::size_t{2} << below(size_bits));
      const std::size_t from = in_step ? at : below(size);
      const address dst = address_of(&dst_[at]);
      const address src = address_of(&src_[from]);
      const std::size_t fits = std::min(
          {wanted, size - at, size - from, limits_.end_of(dst) - dst, limits_.end_of(src) - src});
      lists_[below(8) == 0 ? below(lists_.size()) : main_kind].push_back(
          {pointer_to(dst), pointer_to(src), fits});
      at += fits + (below(3) != 0 ? 0 : below(std::size_t{2} << below(13)));
    }
    if (below(2) == 0) {
      std::shuffle(lists_[main_kind].begin(), lists_[main_kind].end(), random_);
    }
  }

  std::mt19937 random_;
  std::vector<std::uint8_t> src_;
  std::vector<std::uint8_t> dst_;
  allocations limits_;
  plan_rules rules_ = invented_rules();
  std::array<std::vector<chunk>, std::size(kinds)> lists_;
};

}  // namespace

TEST_CASE("the steps write exactly the chunks' bytes, and at most zeros in fresh") {
  for (unsigned seed = 1; seed <= 250; ++seed) {
    INFO("seed " << seed);
    trial(seed).check();
  }
}
