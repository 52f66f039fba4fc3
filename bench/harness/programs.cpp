#include "harness/programs.hpp"

#include <dlfcn.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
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

int run_program(const std::vector<std::string>& words, std::string& output) {
  // NOLINTNEXTLINE(bugprone-command-processor): every part of the line is quoted
  FILE* pipe = popen(shell_command(words).c_str(), "r");
  if (pipe == nullptr) {
    throw std::runtime_error("cannot start a shell for " + words.front());
  }
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;) {
    output += line.data();
  }
  const int status = pclose(pipe);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace bench
