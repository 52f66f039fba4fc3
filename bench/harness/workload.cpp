#include "harness/workload.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace bench {
namespace {

constexpr size_t odd_source = 1;
constexpr size_t odd_destination = 3;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

// Where a seeded shuffle of [0, count) puts `index`. It needs no table, so ten million chunks are
// laid out in parallel. The mixing permutes the numbers below the next power of two, and is
// repeated until the result is below `count`.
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
  if (form.large != 0 && index == form.count / 2) {
    return form.large;
  }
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

std::byte* element_of(const cbx_view& view, size_t index) {
  auto* at = static_cast<std::byte*>(view.data);
  for (size_t axis = 0; axis < view.rank; index /= view.shape[axis++]) {
    at += static_cast<ptrdiff_t>(index % view.shape[axis]) * view.strides[axis];
  }
  return at;
}

}  // namespace

// Where the chunks of one side lie.
class workload::slots {
 public:
  slots(const shape& form, uint32_t space, uint64_t seed)
      : seed_(seed), chunks_in_tensor_(form.count / form.tensors) {
    const bool dense = form.dense && space != CBX_SPACE_DEVICE;
    const size_t given = space == CBX_SPACE_DEVICE ? form.device_pitch : form.host_pitch;
    in_order_ = dense || form.kind == layout::view || form.count == 1;
    pitch_ = slot_size(form, form.size) * (form.kind == layout::view ? 2 : 1);
    pitch_ = dense ? form.size : given != 0 ? given : pitch_;
    if (form.smallest == 0 && form.large == 0) {
      span_ = form.tensors * in_tensor() * pitch_;
    } else {
      offsets_.resize(in_tensor());
      for (size_t place = 0; place < offsets_.size(); ++place) {
        const size_t slot = in_order_ ? place : shuffled(place, offsets_.size(), seed);
        const size_t size = size_of(form, slot % form.count);
        offsets_[slot] = span_;
        span_ += dense ? size : slot_size(form, size);
      }
    }
    span_ = round_up(span_ + (form.odd && (dense || given != 0) ? odd_destination : 0), 8);
  }

  size_t span() const { return span_; }
  size_t pitch() const { return pitch_; }

  // The slots of each tensor. A list or a view counts as one tensor.
  size_t in_tensor() const { return chunks_in_tensor_ * (in_order_ ? 1 : 2); }

  // The slot, within its tensor, of the tensor's chunk number `index`.
  size_t slot(size_t index) const {
    return in_order_ ? index : shuffled(index, in_tensor(), seed_);
  }

  size_t offset(size_t index) const {
    if (!offsets_.empty()) {
      return offsets_[index];
    }
    return (index / chunks_in_tensor_ * in_tensor() + slot(index % chunks_in_tensor_)) * pitch_;
  }

 private:
  uint64_t seed_;
  size_t chunks_in_tensor_;
  bool in_order_ = false;
  size_t pitch_ = 0;
  size_t span_ = 0;
  std::vector<size_t> offsets_;  // only if the sizes vary
};

std::string shape::name() const {
  std::string words = kind == layout::view ? "view " : kind == layout::indexed ? "indexed " : "";
  words += text("%s%s ", way.name, cold ? " cold" : "");
  words += kind == layout::indexed ? text("%zu x ", tensors) : "";
  words += text("%zu x ", count / tensors);
  words += (smallest != 0 ? size_text(smallest) + " to " : "") + size_text(size);
  words += large != 0 ? ", one of " + size_text(large) : "";
  words += host_pitch != 0 ? " host pitch " + size_text(host_pitch) : "";
  words += device_pitch != 0 ? " device pitch " + size_text(device_pitch) : "";
  return words + (dense ? " dense" : "") + (odd ? " odd addresses" : "") +
         (separate ? " separate allocations" : "");
}

workload::workload(session& bench, const shape& form)
    : buffers_(bench.buffers), form_(form), chunks_(form.count) {
  const slots from(form, form.way.src, 1);
  const slots to(form, form.way.dst, 2);
  dst_span_ = to.span();
  if (form.cold) {
    cold_span_ =
        std::max(bench.on_host() ? 64 * mib : gib, form.count * slot_size(form, form.size));
  }
  source_ = buffers_.source(form.way.src, std::max(from.span(), cold_span_));
  destination_ = buffers_.destination(form.way.dst, dst_span_);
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
  if (form.kind == layout::view) {
    describe_view(to, from);
  } else if (form.kind == layout::indexed) {
    describe_tensors(to, from);
  }
}

workload::workload(session& bench, const direction& way, size_t dst_span, size_t src_span)
    : buffers_(bench.buffers),
      form_{way, 0, 0, layout::view},
      dst_span_(dst_span),
      source_(buffers_.source(way.src, src_span)),
      destination_(buffers_.destination(way.dst, dst_span)) {}

void workload::add_views(const cbx_view& dst, const cbx_view& src) {
  dst_views_.push_back(dst);
  src_views_.push_back(src);
  const size_t count =
      std::accumulate(dst.shape, dst.shape + dst.rank, size_t{1}, std::multiplies());
  for (size_t index = 0; index < count; ++index) {
    chunks_.push_back({element_of(dst, index), element_of(src, index), dst.element_size});
  }
  bytes_ += count * dst.element_size;
}

void workload::describe_view(const slots& to, const slots& from) {
  const auto view = [&](void* first, const slots& side) {
    return cbx_view{first, form_.size, 1, {form_.count}, {static_cast<ptrdiff_t>(side.pitch())}};
  };
  dst_views_.assign(1, view(chunks_[0].dst, to));
  src_views_.assign(1, view(const_cast<void*>(chunks_[0].src), from));
}

void workload::describe_tensors(const slots& to, const slots& from) {
  for (size_t tensor = 0; tensor < form_.tensors; ++tensor) {
    const auto start = [&](const slots& side, size_t shift) {
      return tensor * side.in_tensor() * side.pitch() + (form_.odd ? shift : 0);
    };
    tensors_.push_back({destination() + start(to, odd_destination),
                        source() + start(from, odd_source), form_.size, to.pitch(), from.pitch(),
                        to.in_tensor(), from.in_tensor()});
  }
  for (const slots* side : {&to, &from}) {
    for (size_t index = 0; index < form_.count / form_.tensors; ++index) {
      indices_.push_back(static_cast<int32_t>(side->slot(index)));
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
  buffers_.blank(destination_.get(), dst_span_, form_.way.dst);
  if (form_.separate) {
    buffers_.count_wrong_and_blank(chunks_, source_.get(), form_.way.dst);
  }
}

size_t workload::count_wrong() {
  const size_t in_chunks = buffers_.count_wrong_and_blank(chunks_, source_.get(), form_.way.dst);
  return in_chunks + buffers_.count_written(destination_.get(), dst_span_, form_.way.dst);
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
