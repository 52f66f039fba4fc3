// The Python package beside torch and CuPy. Two scripts measure, in the python3 on the PATH.
#include <sstream>
#include <stdexcept>

#include "harness/programs.hpp"
#include "harness/row.hpp"

namespace bench {
namespace {

constexpr const char* copy_script =
#include "from_python.py.inc"
    ;
constexpr const char* to_script =
#include "python_to.py.inc"
    ;

constexpr int script_skipped = 77;

// What the script prints, or nothing if the row is skipped.
std::string output_of(const char* script, session& bench, result& out) {
  if (!bench.gpu()) {
    out.skipped = "it needs a GPU and torch";
    return {};
  }
  const auto& [status, output] = run_program_once({"python3", "-c", script});
  if (status == script_skipped || status == program_not_found) {
    out.skipped = output.empty() ? "there is no python3" : output.substr(0, output.find('\n'));
    return {};
  }
  if (status != 0) {
    throw std::runtime_error(text("the row's script failed with status %d", status));
  }
  return output;
}

void measure(session& bench, result& out) {
  std::istringstream lines(output_of(copy_script, bench, out));
  out.count = 1024;
  out.bytes = out.count * kib;
  for (timing time; lines >> time.name >> time.us >> time.return_us >> time.repetitions;) {
    time.ours = time.name == "lists" || time.name == "plan";
    out.timings.push_back(time);
  }
}

void judge_python(result& out) {
  out.expect_faster("lists", "cat", 2.5);
  out.expect_faster("plan", "cat", 6);
}

std::vector<row> python_rows() {
  return {{"up pageable 1024 x 1 KiB tensors", measure, judge_python}};
}

const family python{"python", "the Python package beside torch", runs::in_check, python_rows};

// A `speed_up` of 0 is no target.
row to_row(const std::string& workload, double speed_up) {
  const auto run = [workload](session& bench, result& out) {
    std::istringstream lines(output_of(to_script, bench, out));
    std::string name;
    for (timing time;
         lines >> name >> time.name >> time.us >> time.return_us >> time.repetitions;) {
      time.ours = time.name == "cbx";
      if (name == workload) {
        out.timings.push_back(time);
      }
    }
  };
  const judge faster = [speed_up](result& out) { out.expect_faster("cbx", "peer", speed_up); };
  return {workload, run, speed_up > 0 ? faster : judge{}};
}

std::vector<row> to_rows() {
  return {to_row("batch", 2),
          to_row("packed-batch", 3.5),
          to_row("three-pinned", 1 / 1.1),
          to_row("pinned-layer", 0),
          to_row("cupy-up", 3),
          to_row("cupy-down", 5),
          to_row("gpt2-up", 4.5),
          to_row("gpt2-up-to-bfloat16", 0),
          to_row("safetensors", 0),
          to_row("gpt2-down", 4.5),
          to_row("adamw-down", 4.5),
          to_row("experts-up", 4.5),
          to_row("experts-down", 4.5)};
}

const family python_to{"to", "Python's cbx.to, allocation included", runs::on_request, to_rows};

}  // namespace
}  // namespace bench
