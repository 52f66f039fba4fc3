#include "memory/event_pool.hpp"

#include <bit>

namespace cbx::impl {

cbx_event event_pool::create() {
  {
    const std::scoped_lock lock(mutex_);
    spare_.reserve(std::bit_ceil(++existing_));
  }
  return context_.create_event();
}

cbx_event event_pool::try_take() {
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) {
    return nullptr;
  }
  cbx_event event = spare_.back();
  spare_.pop_back();
  --count_;
  return event;
}

void event_pool::stock(std::size_t count) {
  while (count_ < count) {
    give(create());
  }
}

cbx_event event_pool::take() {
  cbx_event event = try_take();
  return event != nullptr ? event : create();
}

void event_pool::give(cbx_event event) noexcept {
  const std::scoped_lock lock(mutex_);
  spare_.push_back(event);
  ++count_;
}

void event_pool::trim() {
  while (cbx_event event = try_take()) {
    --existing_;
    context_.destroy_event(event);
  }
}

}  // namespace cbx::impl
