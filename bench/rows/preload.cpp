// cbx-run, against the same program without it. The programs are this one's "unmodified" rows, and
// unmodified.py in the python3 on the PATH.
#include <dlfcn.h>

#include <filesystem>
#include <map>
#include <sstream>
#include <stdexcept>

#include "harness/peers.hpp"
#include "harness/programs.hpp"
#include "harness/row.hpp"

namespace bench {
namespace {

constexpr const char* unmodified_script =
#include "unmodified.py.inc"
    ;

void measure_unmodified(session& bench, result& out) {
  if (lacks_gpu(bench, out)) {
    return;
  }
  for (const direction& way : {up_pageable, down_pageable}) {
    workload load(bench, {way, 1, 256 * mib});
    const cbx_chunk& all = load.chunks().front();
    const auto copy = [&] { require(cudaMemcpy(all.dst, all.src, all.size, cudaMemcpyDefault)); };
    const char* const name = way.dst == CBX_SPACE_DEVICE ? "up" : "down";
    out.timings.push_back(race(bench, {load.entry(name, false, nullptr, copy)}).front());
  }
  if (has_batch_call(bench)) {
    workload load(bench, {up_pinned, 4096, 4 * kib});
    out.timings.push_back(race(bench, {batch_peer(bench, load)}).front());
  }
}

const family unmodified{"unmodified", "plain CUDA calls, which the preload rows run under cbx-run",
                        runs::on_request, [] {
                          return std::vector<row>{{"cudaMemcpy and a batch", measure_unmodified}};
                        }};

using workload_times = std::map<std::string, timing>;

workload_times times_of(std::vector<std::string> words, bool python) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  if (python) {
    words.insert(words.end(), {"python3", "-c", unmodified_script});
  } else {
    words.insert(words.end(), {self, "--rows", "unmodified", "--full", "--quiet", "--json"});
  }
  const auto& [status, output] = run_program_once(words);
  if (status != 0 && status != program_not_found) {
    throw std::runtime_error(
        text("%s failed with status %d", python ? "unmodified.py" : "cbx-bench", status));
  }
  workload_times found;
  std::istringstream lines(output);
  for (timing time; python && lines >> time.name >> time.us >> time.repetitions;) {
    time.return_us = time.us;
    found[time.name] = time;
  }
  const std::vector<std::string> json = split(output, " \",:{[");
  for (size_t at = 0; !python && at + 9 < json.size(); ++at) {
    if (json[at] == "name" && json[at + 2] == "ours") {
      found[json[at + 1]] = {json[at + 1], false, std::stod(json[at + 5]), std::stod(json[at + 7]),
                             std::stoul(json[at + 9])};
    }
  }
  return found;
}

void measure_program(session& bench, result& out, const char* name, bool python) {
  const auto launcher = std::filesystem::read_symlink("/proc/self/exe").replace_filename("cbx-run");
  if (lacks_gpu(bench, out)) {
    return;
  }
  if (!exists(launcher)) {
    out.skipped = "there is no cbx-run beside cbx-bench";
    return;
  }
  for (const bool ours : {true, false}) {
    const workload_times times = ours ? times_of({launcher}, python) : times_of({}, python);
    if (!times.contains(name)) {
      out.skipped = python ? "python3 lacks the package" : "the driver has no batch call";
      return;
    }
    timing& time = out.timings.emplace_back(times.at(name));
    time.name = ours ? "cbx-run" : "without";
    time.ours = ours;
  }
}

row program_row(const char* title, const char* name, bool python, double factor = 0) {
  const auto faster = [=](result& out) { out.expect_faster("cbx-run", "without", factor); };
  return {title, [=](session& bench, result& out) { measure_program(bench, out, name, python); },
          factor != 0 ? judge(faster) : judge()};
}

// Two processes differ by more than a wrapper costs. So this one opens the preload library, and
// times its cuMemcpyAsync beside the driver's.
row left_alone_row(const direction& way, size_t size) {
  constexpr size_t calls = 32;
  const auto measure = [=](session& bench, result& out) {
    Dl_info library{};
    dladdr(cbx_version_string(), &library);
    const auto preload =
        std::filesystem::path(library.dli_fname).replace_filename("libcbx_preload.so");
    if (lacks_gpu(bench, out)) {
      return;
    }
    workload load(bench, {way, calls, size});
    std::vector<contender> both;
    for (const bool ours : {true, false}) {
      void* const opened = dlopen(ours ? preload.c_str() : "libcuda.so.1", RTLD_NOW);
      if (opened == nullptr) {
        out.skipped = dlerror();
        return;
      }
      const auto copy = reinterpret_cast<int (*)(void*, const void*, size_t, cbx_stream)>(
          dlsym(opened, "cuMemcpyAsync"));
      both.push_back(load.entry(ours ? "cbx-run" : "without", ours, bench.stream(), [&, copy] {
        for (const cbx_chunk& chunk : load.chunks()) {
          if (copy(chunk.dst, chunk.src, chunk.size, bench.stream()) != 0) {
            throw std::runtime_error("cuMemcpyAsync failed");
          }
        }
      }));
      // The difference is a few per cent of either time.
      both.back().repetitions = 201;
    }
    out.timings = race(bench, both);
  };
  return {text("left alone: %s %zu x %s", way.name, calls, size_text(size).c_str()), measure,
          [](result& out) {
            const double more = out.at("cbx-run").return_us - out.at("without").return_us;
            out.expect_at_most("us more for a copy", more / calls, 0.3);
          }};
}

std::vector<row> preload_rows() {
  return {program_row("cudaMemcpy up 256 MiB", "up", false, 4),
          program_row("cudaMemcpy down 256 MiB", "down", false, 3),
          program_row("batch call up pinned 4096 x 4 KiB", "batch", false, 10),
          program_row("torch: a 154 MB batch up", "torch_batch", true, 4),
          program_row("torch: a 1 GB state_dict down", "torch_state_dict", true, 3.5),
          program_row("torch: load_state_dict", "torch_load", true, 3.3),
          program_row("torch: model.cuda()", "torch_model", true, 1.8),
          program_row("CuPy: set 256 MiB", "cupy_set", true, 4),
          program_row("CuPy: get 256 MiB", "cupy_get", true, 2.5),
          program_row("Numba: to_device 256 MiB", "numba_to_device", true, 4),
          program_row("left alone: CuPy's asarray", "cupy_asarray", true),
          program_row("left alone: JAX's device_put", "jax_device_put", true),
          left_alone_row(up_pageable, 64),
          left_alone_row(up_pinned, mib),
          left_alone_row(on_device, mib),
          left_alone_row(down_pinned, 4 * mib)};
}

const family preload{"preload", "programs under cbx-run, and without it", runs::on_request,
                     preload_rows};

}  // namespace
}  // namespace bench
