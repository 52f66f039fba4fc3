// One call of the library, with one of its driver calls or allocations made to fail.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/cuda.hpp"

namespace cbx::test {

enum class fault { allocation, driver_error, driver_out_of_memory };

// Those that this target can inject.
std::vector<fault> fault_kinds();

class trial {
 public:
  trial(fault kind, unsigned position) : kind_(kind), position_(position) {}

  // Makes the call. Throws if its status or message does not fit the fault, if it changes the
  // thread's context or capture mode, or if it fails other than partially after queueing work.
  // Success is allowed, where the library has another way. `call` itself must not allocate.
  cbx_status attempt(const std::function<cbx_status()>& call);

  // False once `position` is past the call's last step.
  [[nodiscard]] bool struck() const { return !victim_.empty(); }
  [[nodiscard]] std::string describe() const;

 private:
  fault kind_;
  unsigned position_;
  std::string victim_;
};

}  // namespace cbx::test
