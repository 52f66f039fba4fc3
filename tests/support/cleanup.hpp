#pragma once

#include <functional>
#include <utility>
#include <vector>

namespace cbx::test {

// Undoes things at the end of a scope, the last first. A failure to undo ends the process, since
// later tests could not be trusted.
class cleanup {
 public:
  cleanup() = default;
  explicit cleanup(std::function<void()> undo) { add(std::move(undo)); }
  cleanup(const cleanup&) = delete;
  cleanup& operator=(const cleanup&) = delete;
  ~cleanup();

  void add(std::function<void()> undo) { steps_.push_back(std::move(undo)); }

 private:
  std::vector<std::function<void()>> steps_;
};

// Gives a setting a value for a scope.
[[nodiscard]] cleanup set_setting(const char* name, const char* value);

}  // namespace cbx::test
