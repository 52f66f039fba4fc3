#include "harness/programs.hpp"

#include <dlfcn.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <map>
#include <stdexcept>

#include "harness/support.hpp"

namespace bench {
namespace {

std::string for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + "' ";
}

std::string shell_command(const std::vector<std::string>& words) {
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
  for (const std::string& word : words) {
    line += for_shell(word);
  }
  return line;
}

}  // namespace

const program_run& run_program_once(const std::vector<std::string>& words) {
  static std::map<std::string, program_run> earlier;
  const std::string command = shell_command(words);
  if (const auto found = earlier.find(command); found != earlier.end()) {
    return found->second;
  }
  // NOLINTNEXTLINE(bugprone-command-processor): every part of the line is quoted
  FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) {
    throw std::runtime_error("cannot start a shell for " + words.front());
  }
  std::string output;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;) {
    output += line.data();
  }
  const int status = pclose(pipe);
  return earlier[command] = {WIFEXITED(status) ? WEXITSTATUS(status) : -1, std::move(output)};
}

}  // namespace bench
