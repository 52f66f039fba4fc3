#include "plan_check.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "execute/methods.hpp"
#include "fuzz.hpp"
#include "planner/waves.hpp"

namespace cbx::fuzz {
namespace {

using namespace impl;

constexpr address staging_start = address{1} << 47;

// Bytes that go from one place to another. A source of zero stands for zeros.
struct move {
  address dst;
  address src;
  std::size_t size;

  bool operator==(const move&) const = default;
};
using moves = std::vector<move>;

void append(moves& list, chunk_span chunks) {
  for (const chunk& one : chunks) {
    list.push_back({address_of(one.dst), address_of(one.src), one.size});
  }
}

void append(moves& list, std::span<const kernels::piece> pieces) {
  for (const kernels::piece& one : pieces) {
    list.push_back({one.dst, one.src, one.size});
  }
}

// The one spelling of a list's effect: in order, with neighbours joined.
moves normalised(moves list) {
  std::sort(list.begin(), list.end(), [](const move& a, const move& b) { return a.dst < b.dst; });
  moves joined;
  for (const move& next : list) {
    expect(next.size != 0, "no copy is empty");
    move* last = joined.empty() ? nullptr : &joined.back();
    expect(last == nullptr || last->dst + last->size <= next.dst, "no byte is written twice");
    if (last != nullptr && last->dst + last->size == next.dst && last->src != 0 &&
        last->src + last->size == next.src) {
      last->size += next.size;
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

// What arrives when `in` fills staging and `out` reads it.
void append_through_staging(moves& effect, const moves& in, const moves& out) {
  const moves staged = normalised(in);
  for (move rest : out) {
    auto part = std::partition_point(staged.begin(), staged.end(), [&](const move& one) {
      return one.dst + one.size <= rest.src;
    });
    for (; rest.size != 0; ++part) {
      expect(part != staged.end() && part->dst <= rest.src, "no old staging byte is read");
      const std::size_t offset = rest.src - part->dst;
      const std::size_t size = std::min(rest.size, part->size - offset);
      effect.push_back({rest.dst, part->src == 0 ? 0 : part->src + offset, size});
      rest = {rest.dst + size, rest.src + size, rest.size - size};
    }
  }
}

class step_follower {
 public:
  step_follower(const step& work, boundaries& limits, moves& effect)
      : work_(work), limits_(limits), effect_(effect), cutter_(work) {}

  void follow(std::size_t slice) {
    if (work_.how == &methods::cpu_chunks) {
      append(effect_, work_.chunks);
    } else if (work_.how != &methods::driver_pageable &&
               (is_staged(work_.dst) || is_staged(work_.src))) {
      while (!cutter_.done()) {
        follow_wave(slice);
      }
    } else if (work_.how->reported == route::kernel) {
      std::array<kernels::piece, 7> table{};
      while (!cutter_.done()) {
        const std::size_t count = cutter_.cut_table(table.data(), table.size());
        expect(count != 0, "each table makes progress");
        for (const kernels::piece& one : std::span(table).first(count)) {
          check_piece(one.size);
        }
        append(effect_, std::span(table).first(count));
      }
    } else {
      check_driver_copies(work_.chunks);
      append(effect_, work_.chunks);
    }
  }

 private:
  void check_piece(std::size_t size) const {
    expect(size <= piece_limit(uneven_tiling(work_)), "the tiles of a piece cover it");
  }

  void check_driver_copies(chunk_span copies) {
    const auto stays_inside = [&](access_mode how, const void* at, std::size_t size) {
      return is_staged(how) || size <= limits_.end_of(address_of(at)) - address_of(at);
    };
    for (const chunk& one : copies) {
      expect(
          stays_inside(work_.dst, one.dst, one.size) && stays_inside(work_.src, one.src, one.size),
          "no driver copy crosses the end of an allocation");
    }
  }

  void follow_wave(std::size_t slice) {
    const std::size_t size = cutter_.room_wanted(slice / 2, slice);
    cutter_.cut({staging_start, staging_start, size}, wave_);
    expect(wave_.payload != 0, "each wave makes progress");
    expect(size <= slice && wave_.used <= size, "a wave fits its room");
    if (work_.how->reported == route::kernel) {
      for (const chunk& one : wave_.transfers) {
        check_piece(one.size);
      }
    } else {
      check_driver_copies(wave_.transfers.view());
    }
    moves packs;
    moves bus;
    append(packs, wave_.packs.view());
    append(bus, wave_.transfers.view());

    const bool upload = is_staged(work_.src);
    const address end =
        staging_start + (work_.how->reported == route::kernel ? wave_.table_offset : wave_.used);
    for (const move& in : upload ? packs : bus) {
      expect(in.dst >= staging_start && in.dst + in.size <= end, "payload stays in its room");
    }
    append_through_staging(effect_, upload ? packs : bus, upload ? bus : packs);
  }

  const step& work_;
  boundaries& limits_;
  moves& effect_;
  wave_cutter cutter_;
  wave wave_;
};

// Where the list itself is the kernel's table, each chunk gets as many tiles as the largest.
void check_even_layout(const step& work) {
  const kernels::list_header header = even_header(work);
  expect(header.tiles.parts <= most_tiles, "a launch counts its tiles in 32 bits");
  for (const chunk& one : work.chunks) {
    expect(one.size <= header.slot_size && one.size <= piece_limit(header.tiles),
           "each chunk fits its slot and its tiles");
  }
}

void check_rules(const step& work, const plan_rules& rules) {
  expect(work.how->reported != route::batch || rules.batch, "a batch needs the batch call");
  expect(work.how->reported != route::kernel ||
             (rules.kernel && !is_driver_only(work.dst) && !is_driver_only(work.src)),
         "a kernel needs to be allowed, and to reach both sides");
  expect(work.how != &methods::driver_pageable ||
             (rules.driver_reads_pageable && rules.sources_are_pageable),
         "the driver gets pageable memory only if it reads it at once");
  for (const run& whole : work.runs) {
    expect(whole.count >= 2, "a run has two chunks or more");
    address end = whole.begin;
    for (const chunk& one : work.chunks.subspan(whole.first, whole.count)) {
      const address begin = address_of(on_device(work.dst) ? one.dst : one.src);
      expect(one.size <= rules.max_chunk && begin < end + rules.max_gap,
             "runs keep the thresholds");
      end = std::max(end, begin + one.size);
    }
    expect(end == whole.begin + whole.size, "a run ends with its chunks");
  }
}

}  // namespace

void check_plan(std::span<const group> groups, const plan_rules& rules, boundaries& limits,
                const plan& steps, std::size_t slice) {
  moves effect;
  for (const step& work : steps.steps()) {
    check_rules(work, rules);
    if (work.how->reported == route::kernel && is_even(work)) {
      check_even_layout(work);
    }
    step_follower(work, limits, effect).follow(slice);
  }
  effect = normalised(effect);
  std::erase_if(effect, [&](const move& one) {
    return one.src == 0 && one.dst >= rules.fresh_begin && one.dst + one.size <= rules.fresh_end;
  });
  moves wanted;
  for (const group& each : groups) {
    append(wanted, each.chunks);
  }
  expect(effect == normalised(wanted), "the steps move exactly the chunks' bytes");
}

}  // namespace cbx::fuzz
