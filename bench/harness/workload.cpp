#include "harness/workload.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace bench {
namespace {

constexpr size_t odd_source = 1;
constexpr size_t odd_destination = 3;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

// Where a seeded shuffle of [0, count) puts `index`. It needs no table, so ten million chunks are
// laid out in parallel: each round is one-to-one on a power of two, and results past `count` go
// round again.
size_t shuffled(size_t index, size_t count, uint64_t seed) {
  const size_t mask = std::bit_ceil(count) - 1;
  const int shift = std::popcount(mask) / 2 + 1;
  do {
    for (uint64_t round = 1; round <= 4; ++round) {
      index = (index * 0x9E3779B97F4A7C15 + ((seed + 4 * round) * 0xD1B54A32D192ED03 >> 32)) & mask;
      index ^= index >> shift;
    }
  } while (index >= count);
  return index;
}

size_t size_of(const shape& form, size_t index) {
  if (form.smallest == 0) {
    return form.size;
  }
  const auto smallest = static_cast<double>(form.smallest);
  const double place =
      (static_cast<double>(shuffled(index, form.count, 0)) + 0.5) / static_cast<double>(form.count);
  return static_cast<size_t>(smallest * std::pow(static_cast<double>(form.size) / smallest, place));
}

size_t slot_size(const shape& form, size_t size) {
  const size_t needed = size + (form.odd ? odd_destination : 0);
  return round_up(needed, form.smallest != 0 ? 256 : form.odd ? 16 : 1);
}

// The slots of one side: two for each chunk, of its size, in shuffled order.
class slots {
 public:
  slots(const shape& form, uint64_t seed) : form_(form), seed_(seed) {
    if (form.count == 1) {  // One range, which a spare slot would only double.
      span_ = slot_size(form, form.size);
    } else if (form.smallest == 0) {
      span_ = 2 * form.count * slot_size(form, form.size);
    } else {
      offsets_.resize(2 * form.count);
      for (size_t place = 0; place < offsets_.size(); ++place) {
        const size_t slot = shuffled(place, offsets_.size(), seed);
        offsets_[slot] = span_;
        span_ += slot_size(form, size_of(form, slot % form.count));
      }
    }
  }

  size_t span() const { return round_up(span_, 8); }

  size_t offset(size_t index) const {
    if (form_.count == 1) {
      return 0;
    }
    return offsets_.empty() ? shuffled(index, 2 * form_.count, seed_) * slot_size(form_, form_.size)
                            : offsets_[index];
  }

 private:
  shape form_;
  uint64_t seed_;
  size_t span_ = 0;
  std::vector<size_t> offsets_;
};

}  // namespace

std::string shape::name() const {
  const std::string sizes = (smallest != 0 ? size_text(smallest) + " to " : "") + size_text(size);
  return text("%s%s %zu x %s%s%s", way.name, cold ? " cold" : "", count, sizes.c_str(),
              odd ? " odd addresses" : "", separate ? " separate allocations" : "");
}

workload::workload(session& bench, const shape& form)
    : buffers_(bench.buffers), form_(form), chunks_(form.count) {
  const slots from(form, 1);
  const slots to(form, 2);
  span_ = to.span();
  if (form.cold) {
    cold_span_ = std::max(bench.gpu() ? gib : 64 * mib, form.count * slot_size(form, form.size));
  }
  source_ = buffers_.source(form.way.src, std::max(span_, cold_span_));
  destination_ = buffers_.destination(form.way.dst, span_);
  const size_t dst_shift = form.odd ? odd_destination : 0;
  parallel_for(form.count, form.count * 64, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      chunks_[index] = {destination_.get() + to.offset(index) + dst_shift,
                        source_.get() + from.offset(index) + (form.odd ? odd_source : 0),
                        size_of(form, index)};
    }
  });
  for (size_t index = 0; index < form.count; ++index) {
    bytes_ += chunks_[index].size;
    if (form.separate) {
      cbx_chunk& chunk = chunks_[shuffled(index, form.count, 3)];
      separate_.push_back(buffers_.allocate(chunk.size + dst_shift, form.way.dst));
      chunk.dst = separate_.back().get() + dst_shift;
    }
  }
}

void workload::draw_cold_sources() {
  // One long shuffle, so that a slot comes back only after all others have been read.
  const size_t stride = slot_size(form_, form_.size);
  const size_t count = cold_span_ / stride;
  for (cbx_chunk& chunk : chunks_) {
    const size_t slot = shuffled(cold_drawn_++ % count, count, 1);
    chunk.src = source_.get() + slot * stride + (form_.odd ? odd_source : 0);
  }
}

void workload::blank() {
  buffers_.blank(destination_.get(), span_, form_.way.dst);
  if (form_.separate) {
    buffers_.count_wrong_and_blank(chunks_, source_.get(), form_.way.dst);
  }
}

size_t workload::count_wrong() {
  const size_t in_chunks = buffers_.count_wrong_and_blank(chunks_, source_.get(), form_.way.dst);
  return in_chunks + buffers_.count_written(destination_.get(), span_, form_.way.dst);
}

contender workload::entry(std::string name, bool ours, cbx_stream stream,
                          std::function<void()> run) {
  return {.name = std::move(name),
          .ours = ours,
          .stream = stream,
          .run = std::move(run),
          .prepare =
              [this] {
                if (form_.cold) {
                  draw_cold_sources();
                }
              },
          .blank = [this] { blank(); },
          .count_wrong = [this] { return count_wrong(); }};
}

}  // namespace bench
