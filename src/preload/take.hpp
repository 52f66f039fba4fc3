// Which of the program's copies cbx takes, and how it then keeps to the driver's behaviour.
// Whatever is not taken is for the driver to do in full, which is also how errors get their own
// codes.
#pragma once

#include "preload/copies.hpp"

namespace cbx::impl::preload {

enum class lone_outcome { taken, left, left_on_idle_stream };

lone_outcome take(const lone_copy& copy) noexcept;
bool take(const batch& list) noexcept;

// Keeps a copy that would block in the driver from doing so while another thread is in the engine.
// It delays only a call that has to wait for its stream anyway, and no longer than that.
void keep_clear_of_engine(const lone_copy& copy);

}  // namespace cbx::impl::preload
