// Pauses persistent kernels around driver calls that would wait for them.
//
// Freeing memory and loading code wait for every running kernel, so a kernel that never ends blocks
// them for ever. The owner of such a kernel, a *resident*, is listed here. cbx pauses all residents
// around its own frees and loads.
#pragma once

namespace cbx::impl {

class resident {
 public:
  resident() = default;
  resident(const resident&) = delete;
  resident& operator=(const resident&) = delete;
  virtual ~resident() = default;

  // Asks the kernel to exit, and launches no other until `resume`. It need not wait for the exit.
  virtual void pause() noexcept = 0;
  virtual void resume() noexcept = 0;
};

void enlist(resident& member);
void delist(resident& member) noexcept;

// Keeps every resident paused while this object lives. Such objects may be nested.
class residents_paused {
 public:
  residents_paused();
  residents_paused(const residents_paused&) = delete;
  residents_paused& operator=(const residents_paused&) = delete;
  ~residents_paused();
};

}  // namespace cbx::impl
