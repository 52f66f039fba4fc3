// Where workers run: on invented machines, and beside a real OpenMP runtime.
#include "cpu/topology.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "core/config.hpp"
#include "core/parse.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;
using cbx::test::contains;

namespace {

using texts = std::map<std::string, std::string>;

// Two sockets of 16 cores, each with two threads.
worker_topology place(const char* affinity, int node, texts files = {}, const texts& variables = {},
                      const char* openmp = "", const char* named = "") {
  files.insert({{"/sys/devices/system/cpu/online", "0-63\n"},
                {"/sys/devices/system/node/node0/cpulist", "0-15,32-47\n"},
                {"/sys/devices/system/node/node1/cpulist", "16-31,48-63\n"}});
  const auto in = [](const texts& all) {
    return [&all](const std::string& key) {
      return all.contains(key) ? std::optional(all.at(key)) : std::nullopt;
    };
  };
  return place_workers({parse_cpu_list(affinity), in(files), in(variables), parse_cpu_list(openmp)},
                       node, parse_cpu_list(named));
}

// Whether a new process that was launched on `given`, and has then loaded a private libgomp with
// this variable set, finds just those CPUs for its workers.
bool recovers(const std::vector<int>& given, const char* name, const std::string& value) {
  const pid_t child = fork();
  if (child == 0) {
    run_thread_on(pthread_self(), given);
    setenv(name, value.c_str(), 1);
    const bool bound =
        dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL) != nullptr && cpus_of_thread(0).size() == 1;
    _exit(bound && place_workers(this_machine(), -1).cpus == given ? 0 : 1);
  }
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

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

TEST_CASE("a main thread that OpenMP has bound does not stand for the whole process") {
  const worker_topology found = place("8", 0, {}, {}, "8-15");
  CHECK(found.workers == 4);
  CHECK(found.cpus == parse_cpu_list("8-15"));
}

TEST_CASE("libgomp's places give back the launcher's CPUs, and no others") {
  const std::vector<int> all = cpus_of_thread(0);
  std::string each;
  for (const int cpu : all) {
    each += (each.empty() ? "{" : ",{") + std::to_string(cpu) + "}";
  }
  CHECK(recovers(all, "OMP_PROC_BIND", "true"));
  CHECK(recovers(all, "OMP_PLACES", each));
  CHECK(recovers({all.back()}, "OMP_PROC_BIND", "true"));
  CHECK(recovers({all.back()}, "OMP_PLACES", each));
}

TEST_CASE("the calling thread's CPUs count when the main thread has been bound") {
  const std::vector<int> all = cpus_of_thread(0);
  std::vector<int> found;
  run_thread_on(pthread_self(), {all.front()});
  std::thread([&] {
    run_thread_on(pthread_self(), all);
    found = this_machine().affinity;
  }).join();
  run_thread_on(pthread_self(), all);
  CHECK(found == all);
}

TEST_CASE("named CPUs get a worker each, if Linux allows them") {
  const auto named = [](const char* cpus, int node = -1, const texts& files = {}) {
    return place("0-3", node, files, {}, "", cpus);
  };
  CHECK(named("20-22").workers == 3);
  CHECK(named("20-22").cpus == parse_cpu_list("20-22"));
  CHECK(named("0-31", 1).workers == 8);
  CHECK(named("0-31", 1).cpus == parse_cpu_list("16-31"));
  CHECK(named("20-27", -1, {{"/sys/fs/cgroup/cpu.max", "200000 100000\n"}}).workers == 2);
  CHECK(named("62-65").cpus == parse_cpu_list("62-63"));
  CHECK(named("62-65").unusable == parse_cpu_list("64-65"));

  const worker_topology outside =
      named("8-9", -1, {{"/sys/fs/cgroup/cpuset.cpus.effective", "0-7"}});
  CHECK(outside.unusable == parse_cpu_list("8-9"));
  CHECK(outside.cpus == parse_cpu_list("0-3"));
}

TEST_CASE("the description says how many workers there are, where and why") {
  const auto said = [](const worker_topology& where) {
    return describe_workers(where, automatic_threads);
  };
  CHECK(said(place("0-63", 1)) ==
        "8 (half of the process's CPUs, which number 64, but at most 8), on CPUs 16-31,48-63 "
        "(from the process's affinity, on the GPU's NUMA node 1)");
  CHECK_THAT(said(place("0", -1, {}, {}, "0-7")), contains("0-7 (from OpenMP's places)"));
  CHECK_THAT(said(place("0-63", -1, {}, {{"LOCAL_WORLD_SIZE", "8"}})),
             contains("8 ranks share 64"));
  CHECK_THAT(said(place("0-63", -1, {{"/sys/fs/cgroup/cpu.max", "400000 100000\n"}})),
             contains("quota, which is 4"));
  CHECK_THAT(describe_workers(place("7", -1), 4), contains("4 (from CBX_THREADS, and too many"));
}
