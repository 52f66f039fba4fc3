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

#include "core/parse.hpp"
#include "core/text.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

constexpr long most_cpus = 8192;

using cpu_mask = std::array<cpu_set_t, most_cpus / CPU_SETSIZE>;

// Takes a number off the front of `text`; -1 if there is none.
long take_number(std::string_view& text) {
  long value = -1;
  const char* const stop = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  return value;
}

long leading_number(std::string_view text) {
  text = trimmed(text);
  return take_number(text);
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

// How many CPUs one cgroup grants, by its quota of time or by its cpuset. It reads the files of
// both cgroup v1 and v2.
std::size_t group_limit(const machine& host, const std::string& path) {
  const auto read = [&](const std::string& file) { return host.read_file(file).value_or(""); };
  const std::string unified = "/sys/fs/cgroup" + path;
  const std::string legacy = "/sys/fs/cgroup/cpu" + path;
  const std::string both = read(unified + "/cpu.max");
  const long quota = leading_number(both.empty() ? read(legacy + "/cpu.cfs_quota_us") : both);
  const long period = leading_number(both.empty() ? read(legacy + "/cpu.cfs_period_us")
                                                  : both.substr(both.find(' ') + 1));
  const std::size_t places = parse_cpu_list(read(unified + "/cpuset.cpus.effective")).size();
  return std::min(quota > 0 && period > 0 ? static_cast<std::size_t>(quota / period) : SIZE_MAX,
                  places != 0 ? places : SIZE_MAX);
}

// The tightest limit from the process's own groups up to the root, which is all a container sees.
std::size_t cgroup_limit(const machine& host) {
  std::size_t limit = group_limit(host, "");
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
      limit = std::min(limit, group_limit(host, path));
    }
  }
  return limit;
}

}  // namespace

std::vector<int> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  for (text = trimmed(text); !text.empty(); text.remove_prefix(text.starts_with(',') ? 1 : 0)) {
    const long first = take_number(text);
    long last = first;
    if (text.starts_with('-')) {
      text.remove_prefix(1);
      last = take_number(text);
    }
    if (first < 0 || last < first || last >= most_cpus) {
      return {};
    }
    for (long cpu = first; cpu <= last; ++cpu) {
      cpus.push_back(static_cast<int>(cpu));
    }
  }
  return cpus;
}

worker_topology place_workers(const machine& host, int node) {
  const auto cpus_in = [&](const std::string& path) {
    return parse_cpu_list(host.read_file("/sys/devices/system/" + path).value_or(""));
  };
  // Ranks that the launcher bound have their own CPUs; those that it did not share them all.
  const std::size_t online = std::max(cpus_in("cpu/online").size(), host.affinity.size());
  const std::size_t share =
      std::min(host.affinity.size(), std::min(online, cgroup_limit(host)) / local_ranks(host));

  worker_topology result;
  if (node >= 0) {
    const std::vector<int> near = cpus_in("node/node" + std::to_string(node) + "/cpulist");
    std::set_intersection(host.affinity.begin(), host.affinity.end(), near.begin(), near.end(),
                          std::back_inserter(result.cpus));
  }
  result.workers = static_cast<unsigned>(std::min(share / 2, tuning::most_default_workers));
  // A CPU on another NUMA node is better than two workers on one CPU.
  if (result.cpus.size() < std::max(result.workers, 1U)) {
    result.cpus = host.affinity;
  }
  return result;
}

machine this_machine() {
  machine host;
  cpu_mask mask{};
  if (sched_getaffinity(getpid(), sizeof mask, mask.data()) == 0) {
    for (int cpu = 0; cpu < most_cpus; ++cpu) {
      if (CPU_ISSET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data())) {
        host.affinity.push_back(cpu);
      }
    }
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

void run_this_thread_on(const std::vector<int>& cpus) noexcept {
  cpu_mask mask{};
  for (const int cpu : cpus) {
    CPU_SET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data());
  }
  // On failure the thread keeps its creator's CPUs, which is only slower.
  sched_setaffinity(0, sizeof mask, mask.data());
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
