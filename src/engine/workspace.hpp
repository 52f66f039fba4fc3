// The buffers that a call works in. Each thread keeps its own, so a steady state allocates nothing.
#pragma once

#include <array>
#include <memory>

#include "engine/address_map.hpp"
#include "engine/classify.hpp"
#include "planner/plan.hpp"
#include "planner/waves.hpp"

namespace cbx::impl {

// Enough to keep the workers, the caller and the bus busy at once.
inline constexpr std::size_t waves_in_flight = 4;

struct workspace {
  address_map map;
  classifier sorter;
  plan steps;
  std::array<wave, waves_in_flight> waves;
};

// Borrows the calling thread's workspace.
class workspace_loan {
 public:
  workspace_loan();
  workspace_loan(const workspace_loan&) = delete;
  workspace_loan& operator=(const workspace_loan&) = delete;
  ~workspace_loan();

  workspace& operator*() const { return *workspace_; }
  workspace* operator->() const { return workspace_.get(); }

  // Frees the calling thread's.
  static void trim() noexcept;

 private:
  std::unique_ptr<workspace> workspace_;
};

}  // namespace cbx::impl
