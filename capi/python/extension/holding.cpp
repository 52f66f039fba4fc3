// What becomes of a call's arrays once they have been read: checking that their memory is still
// there, finding who else may use it, and keeping it for no longer than the copies need.
#include <algorithm>

#include "operands.hpp"

namespace cbx::python {

namespace {

// Telling torch about a tensor takes 1.5 microseconds, ten times as long as holding it, and asking
// CuPy takes longer still. So this much of their device memory may be held, over all calls.
constexpr std::size_t most_held_by_choice = std::size_t{16} << 20;
constexpr std::size_t smallest_block = 512;  // of both allocators

std::size_t all_held_by_choice = 0;  // the GIL guards it

}  // namespace

void operands::release_buffer::operator()(Py_buffer* buffer) const {
  or_hang([&] { PyBuffer_Release(buffer); });
  delete buffer;
}

void operands::item::release() {
  buffer.reset();
  drop(description);
  drop(array);
}

void operands::clear() {
  std::ranges::for_each(items_, &item::release);
  items_ = std::vector<item>();
  watched_.clear();
  all_held_by_choice -= std::exchange(held_by_choice_, 0);
  for (used& each : usages_) {
    drop(each.object);
  }
  usages_.clear();
}

void operands::set_timing(const cbx_options& options) {
  order_ = options.order;
  dst_space_ = options.dst_space;
  src_space_ = options.src_space;
}

void operands::hold_storage(item& held) {
  if (held.array && held.how->is_torch && !held.is_storage) {
    nb::object tensor = std::exchange(held.array, storage_of(held.array));
    held.is_storage = true;
    drop(tensor);
  }
}

void operands::make_lasting() {
  watched_.clear();
  for (item& held : items_) {
    hold_storage(held);
    const bool known = held.is_storage && held.how->known_records;
    watched_.push_back({known ? torch_records::record_of(held.array) : 0, held.block});
  }
  lasting_ = true;
}

void operands::verify_item(const item& held) {
  if (held.bytes.size == 0) {
    return;
  }
  if (held.how->is_cupy && nb::cast<address>(attribute<"ptr">(held.description)) == 0) {
    refuse("its memory has been freed");
  }
  if (!held.is_storage) {
    return;
  }
  const range now = memory_of(held.array);
  if (now.begin != held.block.begin || !now.holds(held.bytes)) {
    refuse(std::string("its storage has been ") +
           (now.size == 0                   ? "freed"
            : now.begin != held.block.begin ? "moved"
                                            : "shrunk") +
           " since cbx was given it");
  }
}

void operands::verify() const {
  constexpr std::size_t ahead = 16;  // the storages' records are scattered, and seldom in a cache
  for (const used& each : usages_) {
    for_array(each.called, [&] {
      if (each.shared->ended) {
        refuse("a mapping that held it has ended");
      }
      if (!each.shared->base.is_none()) {
        nb::cast<const operands&>(each.shared->base).verify();
      }
    });
  }
  for (std::size_t at = 0; at < watched_.size(); ++at) {
    if (at + ahead < watched_.size()) {
      torch_records::fetch_storage(watched_[at + ahead].record);
    }
    const auto& [record, block] = watched_[at];
    if (record == 0 || torch_records::is_guarded(record) ||
        torch_records::memory_of(record) != block) {
      for_array(items_[at].called, [&] { verify_item(items_[at]); });
    }
  }
}

void operands::check_reachable() const {
  if (has_foreign_device_memory_ && on_host_back_end()) {
    throw failure(CBX_ERROR_UNSUPPORTED,
                  "CBX_BACKEND is host, which cannot reach an array on a real GPU", no_item);
  }
}

bool operands::may_be_used_by(nb::handle framework, int device) const {
  return std::ranges::any_of(homes_,
                             [&](const home& each) {
                               return each.framework.is(framework) && each.device == device;
                             }) ||
         std::ranges::find(stray_devices_, device) != stray_devices_.end() ||
         std::ranges::find(usages_, device, &used::device) != usages_.end();
}

// It lets go of the GIL only once, since getting that back can take milliseconds. Threads that
// launch one plan may ask together, so the answers are stored afterwards.
template <class Choose>
void operands::locate(std::span<item> items, Choose chosen) {
  std::vector<std::pair<item*, std::uint32_t>> answers;
  for (item& held : items) {
    if (held.space == CBX_SPACE_UNKNOWN && held.bytes.size != 0 && chosen(held)) {
      answers.emplace_back(&held, CBX_SPACE_UNKNOWN);
    }
  }
  if (!answers.empty()) {
    const gil_released released;
    for (auto& [held, space] : answers) {
      cbx_pointer_space(pointer(held->bytes.begin), &space, nullptr);
    }
  }
  for (const auto& [held, space] : answers) {
    held->space = static_cast<std::uint8_t>(space);
  }
}

template <class Choose, class Want>
bool operands::any_in_space(Choose chosen, Want wanted) {
  locate(items_, chosen);
  return std::ranges::any_of(items_, [&](const item& held) {
    return held.bytes.size != 0 && chosen(held) && wanted(held.space);
  });
}

bool operands::has_pinned_memory_for(nb::handle framework) {
  return any_in_space(
      [&](const item& held) {
        return held.device == on_host && (!held.own || held.how->framework.is(framework));
      },
      [](std::uint8_t space) { return space != CBX_SPACE_PAGEABLE; });
}

bool operands::has_system_memory() {
  return has_unknown_device_memory_ && !on_host_back_end() &&
         any_in_space([](const item& held) { return held.device != on_host && !held.plain; },
                      [](std::uint8_t space) { return space == CBX_SPACE_PAGEABLE; });
}

bool operands::has_pageable_host_memory() {
  return any_in_space([](const item& held) { return held.device == on_host; },
                      [](std::uint8_t space) { return space == CBX_SPACE_PAGEABLE; });
}

void operands::await_system_memory(address stream) {
  if (order_ != CBX_ORDER_STREAM && has_system_memory() && !is_capturing(stream)) {
    call(cbx_stream_sync, pointer(stream));
  }
}

void operands::await_producers(const place& here) const {
  for (const item& held : items_) {
    if (held.awaited) {
      for_array(held.called, [&] {
        call_python(held.how->order, held.array, held.device, here.stream, here.device, !lasting_);
      });
    }
  }
}

std::vector<usage*> operands::usages() const {
  std::vector<usage*> all;
  for (const used& each : usages_) {
    all.push_back(each.shared);
    if (!each.shared->base.is_none()) {
      const auto deeper = nb::cast<const operands&>(each.shared->base).usages();
      all.insert(all.end(), deeper.begin(), deeper.end());
    }
  }
  return all;
}

void operands::note_copy(const place& where, const std::shared_ptr<event>& end) {
  copies_.add(where, end);
  for (usage* shared : usages()) {
    shared->copies.add(where, end);
  }
}

// This follows the table of access orders in cbx.h.
void operands::release_finished(std::span<item> items) const {
  if (order_ != CBX_ORDER_AUTO && order_ != CBX_ORDER_DURING_CALL) {
    return;
  }
  const auto promised = [this](const item& held) { return held.written ? dst_space_ : src_space_; };
  locate(items, [&](const item& held) {
    return held.device == on_host && promised(held) == CBX_SPACE_UNKNOWN;
  });
  for (item& held : items) {
    const std::uint32_t space = promised(held) != CBX_SPACE_UNKNOWN ? promised(held) : held.space;
    const bool read_at_once =
        space == CBX_SPACE_PINNED && order_ == CBX_ORDER_DURING_CALL && !held.written;
    if (held.bytes.size == 0 ||
        (held.device == on_host && (space == CBX_SPACE_PAGEABLE || read_at_once))) {
      held.release();
    }
  }
}

void operands::choose_to_hold(std::span<item> items) {
  address last_block = 0;  // The rows of one tensor mostly come together.
  for (item& held : items) {
    if (held.array && held.plain && held.own) {
      const std::size_t size =
          held.block.begin == last_block ? 0 : held.block.size + smallest_block;
      held.offered = size > most_held_by_choice - all_held_by_choice;
      if (!held.offered) {
        last_block = held.block.begin;
        held_by_choice_ += size;
        all_held_by_choice += size;
      }
    }
  }
}

// Leaves a framework's own device memory to its allocator, where that can keep it from being reused
// too soon.
void operands::hand_over(nb::handle framework, std::span<item> items) const {
  const auto is_offered = [&](const item& held) {
    return held.array && held.offered && held.how->framework.is(framework);
  };
  if (std::ranges::none_of(items, is_offered)) {
    return;
  }
  nb::list arrays;
  for (const item& held : items) {
    if (is_offered(held)) {
      arrays.append(held.array);
    }
  }
  nb::list places;
  for (const marks::mark& each : copies_.pending()) {
    places.append(each.where.to_python());
  }
  const auto taken = nb::cast<nb::list>(call_python(framework.attr("take_over"), arrays, places));
  std::size_t offered = 0;
  for (item& held : items) {
    if (is_offered(held) && nb::cast<bool>(taken[offered++])) {
      held.release();
    }
  }
}

// This can cost more than reading the arrays did, and is no use once the copies are over, so it
// goes in steps and looks in between.
void operands::let_go() {
  constexpr std::size_t step = 64;
  watched_.clear();
  for (std::size_t first = 0; first < items_.size(); first += step) {
    if (first == 0 ? copies_.pending().empty() : copies_.have_passed()) {
      return clear();
    }
    const auto items = std::span(items_).subspan(first, std::min(step, items_.size() - first));
    // The allocator reuses a block only in the stream that it was made in, which follows the copy.
    for (item& held : items) {
      if (held.is_new && held.own && held.plain) {
        held.release();
      }
    }
    release_finished(items);
    choose_to_hold(items);
    for (const home& each : homes_) {
      if (!each.framework.is_none() && each.device != on_host) {
        hand_over(each.framework, items);
      }
    }
    std::ranges::for_each(items, hold_storage);
  }
  std::erase_if(items_, [](const item& held) { return !held.array; });
  items_.shrink_to_fit();
}

}  // namespace cbx::python
