// Kernels that stay on the GPU make the driver's frees and code loads wait for ever. Whatever owns
// one enlists here, and cbx pauses them all around its own such calls.
#pragma once

namespace cbx::impl {

class resident {
 public:
  resident() = default;
  resident(const resident&) = delete;
  resident& operator=(const resident&) = delete;
  virtual ~resident() = default;

  // Asks the kernel to leave, and keeps it away until `resume`. Need not wait for it to go.
  virtual void pause() noexcept = 0;
  virtual void resume() noexcept = 0;
};

void enlist(resident& member);
void delist(resident& member) noexcept;

// Holds every resident off the GPU for its lifetime. May be nested.
class residents_paused {
 public:
  residents_paused();
  residents_paused(const residents_paused&) = delete;
  residents_paused& operator=(const residents_paused&) = delete;
  ~residents_paused();
};

}  // namespace cbx::impl
