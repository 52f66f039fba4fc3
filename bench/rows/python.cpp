// The Python package beside torch. from_python.py measures, in the python3 on the PATH.
#include <sstream>
#include <stdexcept>

#include "harness/programs.hpp"
#include "harness/row.hpp"

namespace bench {
namespace {

constexpr const char* script =
#include "from_python.py.inc"
    ;

constexpr int script_skipped = 77;

void measure(session& bench, result& out) {
  if (!bench.gpu()) {
    out.skipped = "it needs a GPU and torch";
    return;
  }
  std::string output;
  const int status = run_program({"python3", "-c", script}, output);
  if (status == script_skipped || status == program_not_found) {
    out.skipped = output.empty() ? "there is no python3" : output.substr(0, output.find('\n'));
    return;
  }
  if (status != 0) {
    throw std::runtime_error(text("from_python.py failed with status %d", status));
  }
  out.count = 1024;
  out.bytes = out.count * kib;
  std::istringstream lines(output);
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

}  // namespace
}  // namespace bench
