// Decides how many worker threads this process runs and on which CPUs, and puts staging on the
// GPU's NUMA node.
#pragma once

#include <pthread.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cbx::impl {

// The machine as Linux and the launcher describe it; tests invent their own. Every list of CPUs in
// this file is in rising order.
struct machine {
  std::vector<int> affinity;  // the CPUs of the main thread and of the calling thread
  std::function<std::optional<std::string>(const std::string& path)> read_file;
  std::function<std::optional<std::string>(const char* name)> variable;
  std::vector<int> openmp_cpus{};  // see openmp.hpp
};

machine this_machine();

struct worker_topology {
  unsigned workers = 0;  // the default of CBX_THREADS
  std::vector<int> cpus;
  std::string why_workers;  // these two are for the log
  std::string why_cpus;
  std::vector<int> unusable;  // named CPUs that are offline, or outside the cgroup's cpuset
};

// `node` is the GPU's NUMA node, or -1. `named` is CBX_WORKER_CPUS, and is empty for auto.
worker_topology place_workers(const machine& host, int node, const std::vector<int>& named = {});

// How many workers there are, where and why, under a CBX_THREADS of `setting`.
std::string describe_workers(const worker_topology& where, int setting);

// The CPUs that a thread may run on. `thread` is its Linux id, or 0 for the calling thread.
std::vector<int> cpus_of_thread(pid_t thread);
// On failure the thread keeps its CPUs, which is only slower.
void run_thread_on(pthread_t thread, const std::vector<int>& cpus) noexcept;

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
