#include "cpu/topology.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>

#include "core/config.hpp"
#include "core/error.hpp"
#include "core/parse.hpp"
#include "core/text.hpp"
#include "core/tuning.hpp"
#include "cpu/openmp.hpp"

namespace cbx::impl {
namespace {

using cpu_mask = std::array<cpu_set_t, most_cpus / CPU_SETSIZE>;

// The number that `text` starts with, or -1.
long leading_number(std::string_view text) {
  text = trimmed(text);
  long value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// A file that is missing or is no list gives no CPUs.
std::vector<int> cpus_in(const machine& host, const std::string& path) {
  try {
    return parse_cpu_list(host.read_file(path).value_or(""));
  } catch (const error&) {
    return {};
  }
}

std::vector<int> in_both(const std::vector<int>& a, const std::vector<int>& b) {
  std::vector<int> result;
  std::ranges::set_intersection(a, b, std::back_inserter(result));
  return result;
}

std::vector<int> in_either(const std::vector<int>& a, const std::vector<int>& b) {
  std::vector<int> result;
  std::ranges::set_union(a, b, std::back_inserter(result));
  return result;
}

std::size_t local_ranks(const machine& host) {
  for (const char* name :
       {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
        "MV2_COMM_WORLD_LOCAL_SIZE", "PMI_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const long ranks = leading_number(host.variable(name).value_or("")); ranks > 0) {
      return static_cast<std::size_t>(ranks);
    }
  }
  return 1;
}

// The paths of the process's cgroups and of all above them, up to the root that a container sees.
std::vector<std::string> cgroup_paths(const machine& host) {
  std::vector<std::string> paths{""};
  std::istringstream lines(host.read_file("/proc/self/cgroup").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    const std::string controllers = formatted(",{},", line.substr(first + 1, second - first - 1));
    if (second == std::string::npos ||
        (controllers != ",," && controllers.find(",cpu,") == std::string::npos)) {
      continue;
    }
    for (std::string path = line.substr(second + 1); path.starts_with('/');
         path.resize(path.rfind('/'))) {
      paths.push_back(path);
    }
  }
  return paths;
}

// How many CPUs' worth of time one cgroup grants. It reads the files of both cgroup v1 and v2.
std::size_t quota_of(const machine& host, const std::string& path) {
  const auto read = [&](const std::string& file) { return host.read_file(file).value_or(""); };
  const std::string legacy = "/sys/fs/cgroup/cpu" + path;
  const std::string both = read("/sys/fs/cgroup" + path + "/cpu.max");
  const long quota = leading_number(both.empty() ? read(legacy + "/cpu.cfs_quota_us") : both);
  const long period = leading_number(both.empty() ? read(legacy + "/cpu.cfs_period_us")
                                                  : both.substr(both.find(' ') + 1));
  return quota > 0 && period > 0 ? static_cast<std::size_t>(quota / period) : SIZE_MAX;
}

// What Linux allows the process and the ranks beside it, however a launcher has bound them.
struct allowance {
  std::vector<int> cpus;  // online, and in every cpuset; empty if /sys does not say
  std::size_t quota = SIZE_MAX;
};

allowance allowance_of(const machine& host) {
  allowance result{cpus_in(host, "/sys/devices/system/cpu/online")};
  for (const std::string& path : cgroup_paths(host)) {
    result.quota = std::min(result.quota, quota_of(host, path));
    if (const auto set = cpus_in(host, "/sys/fs/cgroup" + path + "/cpuset.cpus.effective");
        !set.empty()) {
      result.cpus = result.cpus.empty() ? set : in_both(result.cpus, set);
    }
  }
  return result;
}

// Sets the number of workers to half of the process's share of `result.cpus`.
void take_half_share(const machine& host, const allowance& allowed, worker_topology& result) {
  const std::size_t own = result.cpus.size();
  const std::size_t granted = std::min(std::max(allowed.cpus.size(), own), allowed.quota);
  const std::size_t ranks = local_ranks(host);
  // Ranks that the launcher bound have their own CPUs; those that it did not share them all.
  result.workers = static_cast<unsigned>(std::min(own, granted / ranks) / 2);
  result.why_workers =
      own <= granted / ranks ? formatted("half of the process's CPUs, which number {}", own)
      : ranks > 1
          ? formatted("half of this rank's share, when {} ranks share {} CPUs", ranks, granted)
          : formatted("half of the cgroup's CPU quota, which is {}", granted);
}

}  // namespace

worker_topology place_workers(const machine& host, int node, const std::vector<int>& named) {
  const allowance allowed = allowance_of(host);
  worker_topology result;
  result.cpus = allowed.cpus.empty() ? named : in_both(named, allowed.cpus);
  std::ranges::set_difference(named, result.cpus, std::back_inserter(result.unusable));
  if (!result.cpus.empty()) {
    result.why_cpus = "from CBX_WORKER_CPUS";
    result.workers = static_cast<unsigned>(std::min(result.cpus.size(), allowed.quota));
    result.why_workers = result.workers == result.cpus.size()
                             ? "one for each CPU that is named"
                             : formatted("the cgroup's CPU quota is {}", allowed.quota);
  } else {
    result.cpus = in_either(host.affinity, host.openmp_cpus);
    result.why_cpus =
        result.cpus == host.affinity ? "from the process's affinity" : "from OpenMP's places";
    take_half_share(host, allowed, result);
  }
  if (result.workers > tuning::most_default_workers) {
    result.workers = tuning::most_default_workers;
    result.why_workers += formatted(", but at most {}", result.workers);
  }
  // A CPU on another NUMA node is better than two workers on one CPU.
  const auto near = in_both(
      result.cpus, cpus_in(host, formatted("/sys/devices/system/node/node{}/cpulist", node)));
  if (near.size() >= std::max(result.workers, 1U) && near != result.cpus) {
    result.cpus = near;
    result.why_cpus += formatted(", on the GPU's NUMA node {}", node);
  }
  return result;
}

std::string describe_workers(const worker_topology& where, int setting) {
  const bool automatic = setting == automatic_threads;
  const unsigned count = automatic ? where.workers : static_cast<unsigned>(setting);
  return formatted("{} ({}), on CPUs {} ({})", count,
                   automatic                   ? where.why_workers
                   : count > where.cpus.size() ? "from CBX_THREADS, and too many for their CPUs"
                                               : "from CBX_THREADS",
                   format_cpu_list(where.cpus), where.why_cpus);
}

std::vector<int> cpus_of_thread(pid_t thread) {
  std::vector<int> cpus;
  cpu_mask mask{};
  if (sched_getaffinity(thread, sizeof mask, mask.data()) == 0) {
    for (int cpu = 0; cpu < most_cpus; ++cpu) {
      if (CPU_ISSET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data())) {
        cpus.push_back(cpu);
      }
    }
  }
  return cpus;
}

machine this_machine() {
  machine host;
  const std::vector<int> own = cpus_of_thread(0);
  host.affinity = in_either(cpus_of_thread(getpid()), own);
  host.openmp_cpus = openmp_cpus();
  // LLVM's runtime binds any thread that asks it about places. The program wanted that for its main
  // thread, but this may be one that OpenMP knows nothing of.
  if (syscall(SYS_gettid) != getpid() && cpus_of_thread(0) != own) {
    run_thread_on(pthread_self(), own);
  }
  host.read_file = [](const std::string& path) -> std::optional<std::string> {
    std::ifstream file(path);
    std::string text;
    return std::getline(file, text, '\0') ? std::optional(text) : std::nullopt;
  };
  host.variable = [](const char* name) -> std::optional<std::string> {
    const char* const value = std::getenv(name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  };
  return host;
}

void run_thread_on(pthread_t thread, const std::vector<int>& cpus) noexcept {
  cpu_mask mask{};
  for (const int cpu : cpus) {
    CPU_SET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data());
  }
  pthread_setaffinity_np(thread, sizeof mask, mask.data());
}

node_preference::node_preference(int node) noexcept {
  constexpr std::size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::array<unsigned long, 16> nodes{};
  const auto index = static_cast<std::size_t>(node);
  int policy = -1;
  if (node >= 0 && index < nodes.size() * word_bits &&
      syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) == 0 && policy == MPOL_DEFAULT) {
    nodes[index / word_bits] = 1UL << (index % word_bits);
    changed_ =
        syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes.data(), nodes.size() * word_bits) == 0;
  }
}

node_preference::~node_preference() {
  if (changed_) {
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  }
}

}  // namespace cbx::impl
