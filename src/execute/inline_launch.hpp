// Launches whose table, or whose very bytes, ride in the kernel's arguments: no staging, and no
// read across the bus before the copy starts.
#pragma once

#include "copy/call.hpp"
#include "execute/offsets.hpp"

namespace cbx::impl {

template <class Arguments>
void launch_shared(call& self, const step& work, Arguments&& arguments) {
  const unsigned blocks = share_words(arguments.header, self.blocks_for(work.dst, work.src));
  self.launch(arguments, blocks);
}

// False, with nothing done, if the step does not fit.
bool try_arguments(call& self, const step& work);

// Starts the bus on the first chunks of a long step that is not staged, so that it works while the
// table of the others is written. Returns how many it took; the uniform kernel may then be launched
// beside them.
std::size_t launch_head(call& self, const step& work, const offset_writer& writer);

}  // namespace cbx::impl
