#include "mapping/mapping.hpp"

#include <algorithm>
#include <cstring>

#include "core/log.hpp"
#include "engine/checks.hpp"
#include "engine/copy.hpp"
#include "mapping/pointers.hpp"

namespace cbx::impl {
namespace {

// Refuses the options that a mapping has no use for, and returns the promise about the host side.
space host_promise(const request& asked, direction way) {
  if (asked.when != order::automatic) {
    refuse("options: order must be 0, since each variable's mode says when it is touched");
  }
  if (asked.fresh_end != asked.fresh_begin) {
    refuse("options: fresh_size must be 0, since a mapping has a block of its own");
  }
  const space promise = way == direction::up ? asked.src_promise : asked.dst_promise;
  if (promise != space::unknown && !is_host(promise)) {
    refuse("options: {}_space promises {} memory for the host side; only pageable or pinned can be",
           way == direction::up ? "src" : "dst", name_of(promise));
  }
  return promise;
}

// For a default stream, when nothing else chooses the device.
chunk device_hint(variable_span variables) {
  const auto found = std::find_if(variables.begin(), variables.end(), [](const cbx_variable& one) {
    return one.mode == CBX_POINTER_DEVICE && one.size != 0;
  });
  return found != variables.end() ? chunk{found->ptr, found->ptr, found->size} : chunk{};
}

}  // namespace

// One call's movement, as two lists for the engine: what is touched during the call, and what is
// touched in stream order.
class mapping::transfer {
 public:
  transfer(const mapping& owner, direction way, const mapping_call& caller, context& target,
           bool capturing)
      : owner_(owner),
        caller_(caller),
        target_(target),
        settings_(current_config(target.device())),
        upload_(way == direction::up),
        capturing_(capturing),
        promise_(host_promise(caller.asked, way)) {}

  [[nodiscard]] const config& settings() const { return settings_; }
  [[nodiscard]] space promise() const { return promise_; }
  [[nodiscard]] bool checks() const { return caller_.asked.under(settings_).check; }

  void reserve(std::size_t chunks) { at_call_.reserve(chunks); }

  // Cut into chunks that are small enough to join the variables' run.
  void add_table(std::span<const std::uint64_t> entries) {
    const chunk whole{pointer_to(owner_.base_), entries.data(), entries.size_bytes()};
    const std::size_t step =
        settings_.coalesce_max_chunk >= cache_line ? settings_.coalesce_max_chunk : whole.size;
    for (std::size_t done = 0; done < whole.size; done += step) {
      at_call_.push_back(part_of(whole, done, std::min(step, whole.size - done)));
    }
  }

  // Follows the table's upload, and so overwrites the entry.
  void add_late_value(std::size_t index) {
    const cbx_variable& one = owner_.variables_[index];
    in_stream_.push_back({pointer_to(owner_.address_of_variable(index)), one.ptr, one.size});
    promise_ = one.mode == CBX_POINTER_DEVICE ? space::unknown : promise_;
  }

  // Variables come by rising offset. Bytes that several of them share move once.
  void add(std::size_t index) {
    const cbx_variable& one = owner_.variables_[index];
    const std::size_t offset = owner_.layout_.offsets[index];
    const std::size_t shared = covered_ > offset ? covered_ - offset : 0;
    if (shared >= one.size) {
      return;
    }
    covered_ = offset + one.size;
    std::byte* const host = pointer_to(address_of(one.ptr) + shared);
    std::byte* const device = pointer_to(owner_.base_ + offset + shared);
    const std::size_t size = one.size - shared;
    if (upload_) {
      add_upload({device, host, size}, index);
    } else {
      add_download({host, device, size}, index);
    }
  }

  // The whole of an update or of the last download.
  void move(std::span<const std::uint32_t> indices) {
    check_promise_of(indices);
    reserve(indices.size());
    for (const std::uint32_t index : indices) {
      add(index);
    }
    run(false);
  }

  // With `fresh`, the gaps between the chunks may be overwritten.
  void run(bool fresh) {
    if (upload_) {
      copy(at_call_, order::during_call, space::pageable, fresh);
    }
    copy(in_stream_, order::stream, promise_, false);
    if (!upload_) {
      copy(at_call_, order::during_call, space::pageable, false);
      if (must_wait_ && at_call_.empty()) {
        target_.sync_stream(caller_.stream);
      }
    }
  }

 private:
  void check_promise_of(std::span<const std::uint32_t> indices) const {
    if (promise_ == space::unknown || !checks()) {
      return;
    }
    const workspace_loan scratch;
    scratch->map.reset(target_, capturing_);
    for (const std::uint32_t index : indices) {
      const cbx_variable& one = owner_.variables_[index];
      check_promise(address_of(one.ptr), one.size, upload_ ? role::src : role::dst, promise_,
                    target_.device(), scratch->map, variable_item(index));
    }
  }

  void add_upload(chunk bytes, std::size_t index) {
    if (owner_.variables_[index].mode == CBX_POINTER_DEFERRED) {
      in_stream_.push_back(bytes);
      return;
    }
    // The engine reads managed memory only in stream order.
    if (owner_.spaces_[index] == space::managed) {
      const auto* const first = static_cast<const std::byte*>(bytes.src);
      bytes.src = snapshots_.emplace_back(first, first + bytes.size).data();
    }
    at_call_.push_back(bytes);
  }

  void add_download(const chunk& bytes, std::size_t index) {
    if (owner_.variables_[index].mode == CBX_POINTER_DEFERRED) {
      in_stream_.push_back(bytes);
      return;
    }
    if (capturing_) {
      variable_item(index).fail(
          CBX_ERROR_UNSUPPORTED,
          "mode CBX_POINTER_HOST would fill it before return, but the stream is "
          "capturing; choose CBX_POINTER_DEFERRED, to fill it at each replay");
    }
    // Small pinned variables are staged like pageable ones, so that they join the run.
    const space kind = owner_.spaces_[index];
    const bool direct = kind == space::managed ||
                        (kind == space::pinned && bytes.size > settings_.coalesce_max_chunk);
    (direct ? in_stream_ : at_call_).push_back(bytes);
    must_wait_ = true;
  }

  void copy(chunk_span chunks, order when, space host_side, bool fresh) const {
    if (chunks.empty()) {
      return;
    }
    request asked = caller_.asked;
    asked.when = when;
    asked.dst_promise = upload_ ? space::device : host_side;
    asked.src_promise = upload_ ? host_side : space::device;
    asked.fresh_begin = fresh ? owner_.base_ : 0;
    asked.fresh_end = fresh ? owner_.base_ + owner_.layout_.size : 0;
    call self(caller_.stream, asked, {}, caller_.result);
    copy_chunks(self, chunks);
  }

  const mapping& owner_;
  const mapping_call& caller_;
  context& target_;
  config settings_;
  bool upload_;
  bool capturing_;
  bool must_wait_ = false;
  space promise_;
  std::size_t covered_ = 0;
  std::vector<chunk> at_call_;
  std::vector<chunk> in_stream_;
  std::vector<std::vector<std::byte>> snapshots_;
};

mapping::mapping(variable_span variables, bool with_table, const mapping_call& caller)
    : variables_(variables.begin(), variables.end()) {
  const chunk hint = device_hint(variables);
  const binding bound(caller.stream, {&hint, 1});
  origin_ = {bound->device(), bound->is_capturing(caller.stream)};
  transfer moves(*this, direction::up, caller, *bound, origin_.captured);
  layout_ = lay_out(variables_, {with_table, moves.settings().coalesce_max_chunk,
                                 moves.settings().coalesce_max_gap});
  {
    const workspace_loan scratch;
    scratch->map.reset(*bound, origin_.captured);
    spaces_ = check_pointers(variables_, moves.promise(), moves.checks(), *bound, scratch->map);
  }
  if (layout_.size == 0) {
    return;
  }
  block_ =
      bound->allocate_in_stream(layout_.size + layout_.alignment - pool_alignment, caller.stream);
  base_ = round_up(address_of(block_), layout_.alignment);
  try {
    upload_all(moves);
  } catch (...) {
    try {
      release(*bound, caller.stream);
    } catch (const error& second) {
      log(CBX_LOG_WARNING, "the block of a mapping that failed was not freed: {}", second.what());
    }
    throw;
  }
}

address mapping::address_of_variable(std::size_t index) const {
  if (const std::size_t offset = layout_.offsets[index]; offset != layout::nowhere) {
    return base_ + offset;
  }
  return variables_[index].mode == CBX_POINTER_DEVICE ? address_of(variables_[index].ptr) : 0;
}

void mapping::upload_all(transfer& moves) const {
  std::vector<std::uint64_t> entries(layout_.table_size / table_entry_size);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const cbx_variable& one = variables_[index];
    if (one.kind != CBX_MAP_VALUE) {
      entries[index] = address_of_variable(index);
    } else if (one.size != 0 && one.mode == CBX_POINTER_HOST) {
      std::memcpy(&entries[index], one.ptr, one.size);
    } else if (one.size != 0) {
      moves.add_late_value(index);
    }
  }
  moves.reserve(layout_.copies.size() + 1);
  moves.add_table(entries);
  for (const std::uint32_t index : layout_.copies) {
    if ((directions_of(variables_[index]) & CBX_MAP_TO) != 0) {
      moves.add(index);
    }
  }
  moves.run(true);
}

void mapping::check_stream(const context& target, bool capturing) const {
  if (released_) {
    refuse("the mapping lost its block in a call that failed; discard it");
  }
  if (target.device() != origin_.device) {
    refuse("the mapping is on device {}, but the stream is on device {}", origin_.device,
           target.device());
  }
  if (origin_.captured && !capturing) {
    fail(CBX_ERROR_UNSUPPORTED,
         "the mapping was made under capture, but the stream is not capturing");
  }
}

void mapping::update(direction way, const std::size_t* indices, std::size_t count,
                     const mapping_call& caller) const {
  const binding bound(origin_.context_of(caller.stream));
  const bool capturing = bound->is_capturing(caller.stream);
  check_stream(*bound, capturing);
  transfer moves(*this, way, caller, *bound, capturing);
  if (indices == nullptr && count > variables_.size()) {
    refuse("count is {}, but the mapping has {} variables", count, variables_.size());
  }
  std::vector<std::uint32_t> chosen;
  if (indices == nullptr) {
    std::copy_if(layout_.copies.begin(), layout_.copies.end(), std::back_inserter(chosen),
                 [&](std::uint32_t index) { return index < count; });
  } else {
    for (const std::size_t index : std::span(indices, count)) {
      if (index >= variables_.size()) {
        variable_item(index).refuse("there is none, since the mapping has {} variables",
                                    variables_.size());
      }
      if (has_two_copies(variables_[index])) {
        chosen.push_back(static_cast<std::uint32_t>(index));
      }
    }
    std::sort(chosen.begin(), chosen.end(), [&](std::uint32_t a, std::uint32_t b) {
      return layout_.offsets[a] < layout_.offsets[b];
    });
  }
  moves.move(chosen);
}

void mapping::unmap(const mapping_call& caller) {
  const binding bound(origin_.context_of(caller.stream));
  const bool capturing = bound->is_capturing(caller.stream);
  check_stream(*bound, capturing);
  origin_.check_can_free(capturing);
  std::vector<std::uint32_t> results;
  results.reserve(layout_.copies.size());
  std::copy_if(
      layout_.copies.begin(), layout_.copies.end(), std::back_inserter(results),
      [&](std::uint32_t index) { return (directions_of(variables_[index]) & CBX_MAP_FROM) != 0; });
  transfer(*this, direction::down, caller, *bound, capturing).move(results);
  release(*bound, caller.stream);
}

void mapping::discard(cbx_stream stream) {
  const binding bound(origin_.context_of(stream));
  origin_.check_can_free(bound->is_capturing(stream));
  release(*bound, stream);
}

// Never tried twice: a free that reports an error may have happened.
void mapping::release(context& target, cbx_stream stream) {
  if (!released_.exchange(true) && block_ != nullptr) {
    target.release_in_stream(block_, stream);
  }
}

}  // namespace cbx::impl
