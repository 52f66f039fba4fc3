#include "planner/runs.hpp"

#include <algorithm>

namespace cbx::impl {
namespace {

auto by_device_address(bool upload) {
  return [upload](const chunk& a, const chunk& b) {
    return device_address(a, upload) < device_address(b, upload);
  };
}

// Says which gaps an upload may overwrite. Gaps are asked about in rising order.
class spare_bytes {
 public:
  spare_bytes(const group& uploads, std::span<const group> all, const plan_rules& rules,
              plan& storage)
      : begin_(rules.fresh_begin), end_(rules.fresh_end) {
    if (begin_ == end_) {
      return;
    }
    // Chunks that could join a run are met in order, and never lie in a gap.
    buffer<chunk>& others = storage.new_chunks();
    for (const group& other : all) {
      const std::size_t joins = &other == &uploads ? rules.max_chunk : 0;
      if (other.largest <= joins) {
        continue;
      }
      for (const chunk& one : other.chunks) {
        if (one.size > joins && address_of(one.dst) < end_ && end_of(one) > begin_) {
          others.push(one);
        }
      }
    }
    std::sort(others.begin(), others.end(), by_device_address(true));
    others_ = others.view();
  }

  bool cover(address from, address to) {
    while (!others_.empty() && end_of(others_.front()) <= from) {
      others_ = others_.subspan(1);
    }
    return from >= begin_ && to <= end_ &&
           (others_.empty() || address_of(others_.front().dst) >= to);
  }

 private:
  static address end_of(const chunk& one) { return address_of(one.dst) + one.size; }

  address begin_;
  address end_;
  chunk_span others_;
};

}  // namespace

[[gnu::hot]] std::optional<coalesced> coalesce(const group& chunks, std::span<const group> all,
                                               const plan_rules& rules, boundaries& limits,
                                               std::size_t most_transfers, plan& storage) {
  const bool upload = on_device(chunks.dst);
  chunk_span small = chunks.chunks;
  const bool sorted = std::is_sorted(small.begin(), small.end(), by_device_address(upload));
  if (!sorted && most_transfers != SIZE_MAX) {
    return std::nullopt;
  }
  buffer<chunk>& alone = storage.new_chunks();
  if (!sorted || chunks.largest > rules.max_chunk) {
    buffer<chunk>& kept = storage.new_chunks();
    for (const chunk& one : chunks.chunks) {
      (one.size <= rules.max_chunk ? kept : alone).push(one);
      if (alone.size() > most_transfers) {
        return std::nullopt;
      }
    }
    if (!sorted) {
      std::sort(kept.begin(), kept.end(), by_device_address(upload));
    }
    small = kept.view();
  }

  spare_bytes spare(chunks, upload ? all : std::span<const group>{}, rules, storage);
  buffer<chunk>& joined = storage.new_chunks();
  buffer<run>& runs = storage.new_runs();
  std::size_t run_bytes = 0;
  while (!small.empty()) {
    const address begin = device_address(small.front(), upload);
    address end = begin + small.front().size;
    address limit = 0;  // of the allocation, asked for once a second chunk comes near
    std::size_t count = 1;
    for (const std::size_t max_gap = rules.max_gap; count < small.size(); ++count) {
      const address next = device_address(small[count], upload);
      // The sources of a download may overlap.
      if (std::max(next, end) - end >= max_gap ||
          (upload && next != end && (next < end || !spare.cover(end, next)))) {
        break;
      }
      limit = limit != 0 ? limit : limits.end_of(begin);
      const address joined_end = std::max(end, next + small[count].size);
      if (joined_end > limit) {
        break;
      }
      end = joined_end;
    }
    if (count == 1) {
      alone.push(small.front());
    } else {
      runs.push({joined.size(), count, begin, end - begin});
      joined.append(small.first(count));
      run_bytes += end - begin;
    }
    small = small.subspan(count);
    if (runs.size() + alone.size() > most_transfers) {
      return std::nullopt;
    }
  }
  return coalesced{joined.view(), runs.view(), run_bytes, alone.view()};
}

}  // namespace cbx::impl
