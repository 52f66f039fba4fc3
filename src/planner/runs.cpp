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

[[gnu::hot]] bool in_device_order(const group& chunks) {
  return std::is_sorted(chunks.chunks.begin(), chunks.chunks.end(),
                        by_device_address(on_device(chunks.dst)));
}

std::optional<coalesced> coalesce(const group& chunks, std::span<const group> all,
                                  const plan_rules& rules, boundaries& limits,
                                  std::size_t most_transfers, plan& storage) {
  const bool upload = on_device(chunks.dst);
  chunk_span sorted = chunks.chunks;
  if (!in_device_order(chunks)) {
    buffer<chunk>& copy = storage.new_chunks();
    copy.append(sorted);
    std::sort(copy.begin(), copy.end(), by_device_address(upload));
    sorted = copy.view();
  }
  spare_bytes spare(chunks, upload ? all : std::span<const group>{}, rules, storage);
  buffer<chunk>& joined = storage.new_chunks();
  buffer<chunk>& alone = storage.new_chunks();
  buffer<run>& runs = storage.new_runs();
  coalesced result;

  run open{};
  address limit = 0;  // of the open run's allocation, asked for once a second chunk comes near
  const auto close = [&] {
    if (open.count == 1) {
      alone.push(joined.back());
      joined.settle(joined.end() - 1);
    } else if (open.count > 1) {
      runs.push(open);
      result.run_bytes += open.size;
    }
  };
  const auto joins = [&](address begin, address end) {
    const address run_end = open.begin + open.size;
    const std::size_t gap = begin > run_end ? begin - run_end : 0;
    if (open.count == 0 || gap >= rules.max_gap) {
      return false;
    }
    if (upload && begin != run_end && (gap == 0 || !spare.cover(run_end, begin))) {
      return false;
    }
    limit = open.count == 1 ? limits.end_of(open.begin) : limit;
    return std::max(end, run_end) <= limit;
  };

  for (const chunk& one : sorted) {
    const address begin = device_address(one, upload);
    if (one.size > rules.max_chunk) {
      alone.push(one);
    } else {
      if (!joins(begin, begin + one.size)) {
        close();
        open = {joined.size(), 0, begin, 0};
      }
      open.size = std::max(open.size, begin + one.size - open.begin);
      ++open.count;
      joined.push(one);
    }
    if (runs.size() + alone.size() > most_transfers) {
      return std::nullopt;
    }
  }
  close();
  result.joined = joined.view();
  result.runs = runs.view();
  result.alone = alone.view();
  return result;
}

}  // namespace cbx::impl
