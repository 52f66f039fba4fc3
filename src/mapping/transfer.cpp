#include "mapping/transfer.hpp"

#include <algorithm>
#include <cstring>

#include "classify/checks.hpp"
#include "copy/chunks.hpp"

namespace cbx::impl {
namespace {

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

}  // namespace

transfer::transfer(const placed_variables& variables, direction way, const caller& from,
                   context& target, bool capturing)
    : variables_(variables),
      from_(from),
      target_(target),
      settings_(current_config(target.device())),
      upload_(way == direction::up),
      capturing_(capturing),
      promise_(host_promise(from.asked, way)) {}

// Lists the chunks of the variables that are `wanted`. Bytes that several of them share move once.
template <class Wanted>
void transfer::add(std::span<const std::uint32_t> indices, Wanted wanted) {
  const cbx_variable* const list = variables_.list.data();
  const std::size_t* const offsets = variables_.places.offsets.data();
  const space* const spaces = variables_.spaces.data();
  const address base = variables_.base;
  const bool upload = upload_;
  const bool refused = capturing_ && !upload;
  chunk* next = during_call_.room(indices.size());
  std::size_t covered = 0;
  for (const std::uint32_t index : indices) {
    const cbx_variable& one = list[index];
    const std::size_t offset = offsets[index];
    const std::size_t shared = std::max(covered, offset) - offset;
    if (!wanted(one) || shared >= one.size) {
      continue;
    }
    covered = offset + one.size;
    std::byte* const host = pointer_to(address_of(one.ptr) + shared);
    std::byte* const device = pointer_to(base + offset + shared);
    const chunk bytes{upload ? device : host, upload ? host : device, one.size - shared};
    if (one.mode == CBX_POINTER_HOST && spaces[index] == space::pageable && !refused) [[likely]] {
      *next++ = bytes;
    } else {
      during_call_.settle(next);
      add_special(bytes, index);
      next = during_call_.end();
    }
  }
  during_call_.settle(next);
}

void transfer::add_special(chunk bytes, std::size_t index) {
  const space kind = variables_.spaces[index];
  if (variables_.list[index].mode == CBX_POINTER_DEFERRED) {
    in_stream_.push(bytes);
  } else if (upload_) {
    // A copy reads managed memory only in stream order, so the CPU takes a snapshot of it now.
    if (kind == space::managed) {
      const auto* const first = static_cast<const std::byte*>(bytes.src);
      bytes.src = snapshots_.emplace_back(first, first + bytes.size).data();
    }
    during_call_.push(bytes);
  } else if (capturing_) {
    variable_item(index).fail(
        CBX_ERROR_UNSUPPORTED,
        "mode CBX_POINTER_HOST would fill it before return, but the stream is "
        "capturing; choose CBX_POINTER_DEFERRED, to fill it at each replay");
  } else if (kind == space::managed || bytes.size > settings_.coalesce_max_chunk) {
    in_stream_.push(bytes);
    must_wait_ = true;
  } else {
    // A small pinned variable is staged like a pageable one, so that it shares their transfer.
    during_call_.push(bytes);
  }
}

// Lists the table as chunks that are small enough to be coalesced with the variables.
void transfer::add_table(std::span<const std::uint64_t> entries) {
  const chunk whole{pointer_to(variables_.base), entries.data(), entries.size_bytes()};
  const std::size_t step =
      settings_.coalesce_max_chunk >= cache_line ? settings_.coalesce_max_chunk : whole.size;
  for (std::size_t done = 0; done < whole.size; done += step) {
    during_call_.push(part_of(whole, done, std::min(step, whole.size - done)));
  }
}

void transfer::fill_block() {
  std::vector<std::uint64_t> entries(variables_.places.table_size / table_entry_size);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const cbx_variable& one = variables_.list[index];
    if (one.kind != CBX_MAP_VALUE) {
      entries[index] = variables_.device_address(index);
    } else if (one.size != 0 && one.mode == CBX_POINTER_HOST) {
      std::memcpy(&entries[index], one.ptr, one.size);
    } else if (one.size != 0) {
      // This follows the table's upload, and so overwrites the entry.
      in_stream_.push({pointer_to(variables_.device_address(index)), one.ptr, one.size});
      promise_ = one.mode == CBX_POINTER_DEVICE ? space::unknown : promise_;
    }
  }
  during_call_.room(variables_.places.copies.size() + 1);
  add_table(entries);
  add(variables_.places.copies,
      [](const cbx_variable& one) { return (directions_of(one) & CBX_MAP_TO) != 0; });
  run(true);
}

void transfer::empty_block() {
  const auto is_result = [](const cbx_variable& one) {
    return (directions_of(one) & CBX_MAP_FROM) != 0;
  };
  check_promise_of(variables_.places.copies, is_result);
  add(variables_.places.copies, is_result);
  run(false);
}

void transfer::move(std::span<const std::uint32_t> indices) {
  const auto any = [](const cbx_variable& /*one*/) { return true; };
  check_promise_of(indices, any);
  add(indices, any);
  run(false);
}

// The copy would refuse a false promise too, but its message would name a chunk and not a variable.
void transfer::check_promise_of(std::span<const std::uint32_t> indices,
                                bool (*wanted)(const cbx_variable&)) const {
  if (promise_ == space::unknown || !checks()) {
    return;
  }
  const workspace_loan buffers;
  buffers->pointers.reset(target_, capturing_);
  for (const std::uint32_t index : indices) {
    if (const cbx_variable& one = variables_.list[index]; wanted(one)) {
      check_promise(address_of(one.ptr), one.size, upload_ ? role::src : role::dst, promise_,
                    buffers->pointers, variable_item(index));
    }
  }
}

// With `fresh`, the gaps between the chunks may be overwritten.
void transfer::run(bool fresh) {
  if (upload_) {
    // A single source needs no staging if the driver confirms that it is pageable. That is worth a
    // pointer query, so its space is not promised.
    copy(during_call_.view(), order::during_call,
         during_call_.size() == 1 ? space::unknown : space::pageable, fresh);
    copy(in_stream_.view(), order::stream, promise_, false);
    return;
  }
  copy(in_stream_.view(), order::stream, promise_, false);
  copy(during_call_.view(), order::during_call, space::pageable, false);
  if (must_wait_ && during_call_.empty()) {
    target_.sync_stream(from_.stream);
  }
}

void transfer::copy(chunk_span chunks, order when, space host_side, bool fresh) const {
  if (chunks.empty()) {
    return;
  }
  request asked = from_.asked;
  asked.when = when;
  asked.dst_promise = upload_ ? space::device : host_side;
  asked.src_promise = upload_ ? host_side : space::device;
  asked.fresh_begin = fresh ? variables_.base : 0;
  asked.fresh_end = fresh ? variables_.base + variables_.places.size : 0;
  call self({from_.stream, asked, from_.result}, {});
  copy_chunks(self, chunks);
}

}  // namespace cbx::impl
