#include "mapping/mapping.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "mapping/pointers.hpp"

namespace cbx::impl {
namespace {

// The first variable that is a device pointer. It chooses the device of a default stream, when
// nothing else does.
chunk device_hint(variable_span variables) {
  const auto found = std::find_if(variables.begin(), variables.end(), [](const cbx_variable& one) {
    return one.mode == CBX_POINTER_DEVICE && one.size != 0;
  });
  return found != variables.end() ? chunk{found->ptr, found->ptr, found->size} : chunk{};
}

}  // namespace

mapping::mapping(variable_span variables, bool with_table, const caller& from) {
  const chunk hint = device_hint(variables);
  const binding bound(from.stream, {&hint, 1});
  origin_ = {bound->device(), bound->is_capturing(from.stream)};
  transfer moves(variables_, direction::up, from, *bound, origin_.captured);
  const config& settings = moves.settings();
  variables_.list.assign(variables.begin(), variables.end());
  variables_.places =
      lay_out(variables, {with_table, settings.coalesce_max_chunk, settings.coalesce_max_gap});
  {
    const workspace_loan buffers;
    buffers->pointers.reset(*bound, origin_.captured);
    variables_.spaces =
        check_pointers(variables, moves.promise(), moves.checks(), *bound, buffers->pointers);
  }
  const layout& places = variables_.places;
  if (places.size == 0) {
    return;
  }
  try {
    block_ = take_block(*bound, places.size + places.alignment - pool_alignment, from.stream,
                        origin_.captured);
  } catch (const error& failure) {
    if (failure.status() != CBX_ERROR_OUT_OF_MEMORY) {
      throw;
    }
    const auto needs = [](const cbx_variable& one) {
      return one.mode == CBX_POINTER_DEVICE ? 0 : one.size;
    };
    const auto largest = std::ranges::max_element(variables, {}, needs);
    variable_item(static_cast<std::size_t>(largest - variables.begin()))
        .fail(CBX_ERROR_OUT_OF_MEMORY,
              "its {} bytes are the most in a block of {}, which could not be allocated: {}",
              largest->size, places.size, failure.what());
  }
  variables_.base = round_up(address_of(block_.memory), places.alignment);
  try {
    moves.fill_block();
  } catch (...) {
    try {
      release(*bound, from.stream);
    } catch (const error& second) {
      log(CBX_LOG_WARNING, "the block of a mapping that failed was not freed: {}", second.what());
    }
    throw;
  }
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

std::vector<std::uint32_t> mapping::by_offset(const std::size_t* indices, std::size_t count) const {
  const std::size_t all = variables_.list.size();
  const layout& places = variables_.places;
  std::vector<std::uint32_t> chosen;
  if (indices == nullptr) {
    if (count > all) {
      refuse("count is {}, but the mapping has {} variables", count, all);
    }
    std::copy_if(places.copies.begin(), places.copies.end(), std::back_inserter(chosen),
                 [&](std::uint32_t index) { return index < count; });
    return chosen;
  }
  for (const std::size_t index : std::span(indices, count)) {
    if (index >= all) {
      variable_item(index).refuse("there is none, since the mapping has {} variables", all);
    }
    if (has_two_copies(variables_.list[index])) {
      chosen.push_back(static_cast<std::uint32_t>(index));
    }
  }
  std::sort(chosen.begin(), chosen.end(), [&](std::uint32_t a, std::uint32_t b) {
    return places.offsets[a] < places.offsets[b];
  });
  return chosen;
}

void mapping::update(direction way, const std::size_t* indices, std::size_t count,
                     const caller& from) const {
  const binding bound(origin_.context_of(from.stream));
  const bool capturing = bound->is_capturing(from.stream);
  check_stream(*bound, capturing);
  transfer(variables_, way, from, *bound, capturing).move(by_offset(indices, count));
}

void mapping::unmap(const caller& from) {
  const binding bound(origin_.context_of(from.stream));
  const bool capturing = bound->is_capturing(from.stream);
  check_stream(*bound, capturing);
  origin_.check_can_free(capturing);
  transfer(variables_, direction::down, from, *bound, capturing).empty_block();
  release(*bound, from.stream);
}

void mapping::discard(cbx_stream stream) {
  const binding bound(origin_.context_of(stream));
  origin_.check_can_free(bound->is_capturing(stream));
  release(*bound, stream);
}

// A free that reports an error may have happened, so it is never retried.
void mapping::release(context& target, cbx_stream stream) {
  if (!released_.exchange(true) && block_.memory != nullptr) {
    give_block_back(target, block_, stream);
  }
}

}  // namespace cbx::impl
