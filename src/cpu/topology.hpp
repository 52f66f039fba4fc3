// Decides how many worker threads this process runs and on which CPUs, and puts staging on the
// GPU's NUMA node.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cbx::impl {

// The machine as Linux and the launcher describe it; tests invent their own.
struct machine {
  std::vector<int> affinity;  // the CPUs that the process may use, in rising order
  std::function<std::optional<std::string>(const std::string& path)> read_file;
  std::function<std::optional<std::string>(const char* name)> variable;
};

machine this_machine();

struct worker_topology {
  unsigned workers = 0;  // the default of CBX_THREADS
  std::vector<int> cpus;
};

// `node` is the GPU's NUMA node, or -1.
worker_topology place_workers(const machine& host, int node);

// "0-3,8", as in /sys. Anything else gives no CPUs.
std::vector<int> parse_cpu_list(std::string_view text);

void run_this_thread_on(const std::vector<int>& cpus) noexcept;

// Has this thread's new pages come from one node, unless the program chose a policy of its own.
class node_preference {
 public:
  explicit node_preference(int node) noexcept;
  node_preference(const node_preference&) = delete;
  node_preference& operator=(const node_preference&) = delete;
  ~node_preference();

 private:
  bool changed_ = false;
};

}  // namespace cbx::impl
