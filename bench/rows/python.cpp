// The Python package beside torch. from_python.py measures, in the python3 on the PATH.
#include <dlfcn.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <sstream>
#include <stdexcept>

#include "harness/row.hpp"

namespace bench {
namespace {

constexpr const char* script =
#include "script.inc"
    ;

constexpr int exit_skipped = 77;
constexpr int exit_not_found = 127;

std::string for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + "' ";
}

// The script uses this program's library and settings, whichever the package holds.
std::string command() {
  std::string line = "env ";
  for (size_t index = 0; cbx_setting_name(index) != nullptr; ++index) {
    cbx_setting setting{};
    setting.struct_size = sizeof setting;
    require(cbx_setting_get(cbx_setting_name(index), &setting));
    if (setting.origin == CBX_ORIGIN_CALL) {
      line += for_shell(text("%s=%s", setting.name, setting.value));
    }
  }
  if (Dl_info library{}; dladdr(cbx_version_string(), &library) != 0) {
    line += for_shell(text("CBX_LIBRARY=%s", library.dli_fname));
  }
  return line + "python3 -c " + for_shell(script);
}

// Gives the script's exit status.
int run_script(std::string& output) {
  // NOLINTNEXTLINE(bugprone-command-processor): every part of the line is quoted
  FILE* pipe = popen(command().c_str(), "r");
  if (pipe == nullptr) {
    throw std::runtime_error("cannot start a shell for python3");
  }
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;) {
    output += line.data();
  }
  const int status = pclose(pipe);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void measure(session& bench, result& out) {
  if (!bench.gpu()) {
    out.skipped = "it needs a GPU and torch";
    return;
  }
  std::string output;
  const int status = run_script(output);
  if (status == exit_skipped || status == exit_not_found) {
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
