// Workers on invented machines.
#include "cpu/topology.hpp"

#include <map>

#include "support/catch.hpp"

using namespace cbx::impl;

namespace {

using texts = std::map<std::string, std::string>;

// Two sockets of 16 cores, each with two threads.
worker_topology place(const char* affinity, int node, texts files = {},
                      const texts& variables = {}) {
  files.insert({{"/sys/devices/system/cpu/online", "0-63\n"},
                {"/sys/devices/system/node/node0/cpulist", "0-15,32-47\n"},
                {"/sys/devices/system/node/node1/cpulist", "16-31,48-63\n"}});
  const auto in = [](const texts& all) {
    return [&all](const std::string& key) {
      return all.contains(key) ? std::optional(all.at(key)) : std::nullopt;
    };
  };
  return place_workers({parse_cpu_list(affinity), in(files), in(variables)}, node);
}

}  // namespace

TEST_CASE("CPU lists") {
  CHECK(parse_cpu_list("0-2,8,10-11\n") == std::vector{0, 1, 2, 8, 10, 11});
  for (const char* bad : {"", "x", "3-1", "1,,2", "-1", "0-99999999999"}) {
    CHECK(parse_cpu_list(bad).empty());
  }
}

TEST_CASE("workers are half of the CPUs that the process may use, at most 8") {
  CHECK(place("0-63", -1).workers == 8);
  CHECK(place("0-5", -1).workers == 3);
  CHECK(place("7", -1).workers == 0);
}

TEST_CASE("the tightest cgroup quota above the process counts, in either version") {
  CHECK(place("0-63", -1, {{"/sys/fs/cgroup/cpu.max", "400000 100000\n"}}).workers == 2);
  CHECK(place("0-63", -1, {{"/sys/fs/cgroup/cpu.max", "max 100000\n"}}).workers == 8);
  CHECK(place("0-63", -1, {{"/sys/fs/cgroup/cpu.max", "50000 100000\n"}}).workers == 0);
  CHECK(place("0-63", -1,
              {{"/proc/self/cgroup", "0::/pods/one/app\n"},
               {"/sys/fs/cgroup/pods/one/app/cpu.max", "1200000 100000\n"},
               {"/sys/fs/cgroup/pods/cpu.max", "300000 50000\n"}})
            .workers == 3);
  CHECK(place("0-63", -1,
              {{"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n"},
               {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
               {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
               {"/sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n"},
               {"/sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n"},
               {"/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "800000\n"},
               {"/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"}})
            .workers == 4);
}

TEST_CASE("ranks share the CPUs, but those that were bound keep their own") {
  for (const char* launcher :
       {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    CHECK(place("0-63", -1, {}, {{launcher, "8"}}).workers == 4);
    CHECK(place("8-15", -1, {}, {{launcher, "8"}}).workers == 4);
    CHECK(place("0-63", -1, {}, {{launcher, "many"}}).workers == 8);
  }
  CHECK(place("0-63", -1, {}, {{"SLURM_STEP_TASKS_PER_NODE", "16(x2)"}}).workers == 2);
  CHECK(place("0-15", -1, {{"/sys/fs/cgroup/cpuset.cpus.effective", "0-15\n"}},
              {{"LOCAL_WORLD_SIZE", "4"}})
            .workers == 2);
}

TEST_CASE("workers prefer the GPU's node, and never leave the process's CPUs") {
  CHECK(place("0-63", 1).cpus == parse_cpu_list("16-31,48-63"));
  CHECK(place("8-23", 1).cpus == parse_cpu_list("16-23"));
  CHECK(place("0-16", 1).cpus == parse_cpu_list("0-16"));
  CHECK(place("0-3", 1).cpus == parse_cpu_list("0-3"));
  CHECK(place("0-3", 7).cpus == parse_cpu_list("0-3"));
}
