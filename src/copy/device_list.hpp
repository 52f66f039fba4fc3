// Copying a list of chunks that is on the device, and that the host therefore never sees.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

// Refuses a call whose description, called `what`, is on the device, if no kernel can read it.
void need_kernel(call& self, const char* what);

// Where the list itself lies, as a hint for the device of a default stream.
inline chunk hint_from(const chunk* list) { return {nullptr, list, 1}; }

void copy_device_list(call& self, const chunk* chunks, const std::uint64_t* count,
                      std::size_t capacity);

}  // namespace cbx::impl
