// cbx-run: preloads libcbx_preload.so and becomes the program, which thus gets the signals and
// gives the exit status.
#include <getopt.h>
#include <glob.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "core/error.hpp"
#include "core/parse.hpp"
#include "preload/settings.hpp"

namespace cbx::impl::preload {
namespace {

namespace fs = std::filesystem;

// As env, nice and timeout have them.
constexpr int exit_own_failure = 125;
constexpr int exit_cannot_execute = 126;
constexpr int exit_not_found = 127;

constexpr const char* usage = R"(Usage: cbx-run [OPTION]... PROGRAM [ARGUMENT]...
Runs a CUDA program as it is, with cbx doing its large pageable copies and its batch calls.

  --report            At exit, print what the program copied and what cbx took
  --report=FILE.json  Write that as JSON instead: one line for each process that copied
  --observe           Report, and leave every copy to the driver
  -h, --help          Print this
  --version           Print cbx's version

The exit status is the program's own; 125 if an option is wrong, 126 if the program cannot be
executed, and 127 if it is not found.
)";

// Looks beside this program, then where an install puts the library, and then where pip does.
std::string find_library() {
  std::string pattern;
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char letter : folder.string()) {
    pattern += letter == '/' ? std::string("/") : std::string{'\\', letter};
  }
  pattern +=
      "/{.," CBX_BIN_TO_LIB ",../lib,../cbx,../lib*/python*/*-packages/cbx}/libcbx_preload.so";
  glob_t found{};
  const bool any = glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) == 0;
  const std::string first = any ? found.gl_pathv[0] : "";
  globfree(&found);
  if (!any) {
    refuse("libcbx_preload.so is not installed with {}", shown(folder.string()));
  }
  return fs::canonical(first).string();
}

void preload_library() {
  const std::string library = find_library();
  if (library.find_first_of(" :") != std::string::npos) {
    refuse("LD_PRELOAD cannot name {}, which has a space or a colon", shown(library));
  }
  const char* const others = std::getenv("LD_PRELOAD");
  if (others == nullptr || *others == '\0') {
    setenv("LD_PRELOAD", library.c_str(), 1);
  } else if (std::strstr(others, "libcbx_preload.so") == nullptr) {
    setenv("LD_PRELOAD", (library + ':' + others).c_str(), 1);
  }
}

// Every process adds its line to the file, so it is emptied here. A file that cannot be written is
// then also found out before the program has run.
void ask_for_report(const char* value) {
  std::string text;
  try {
    text = parse_switch_or_file(value);
  } catch (const error& problem) {
    refuse("--report={}: {}", shown(value), problem.what());
  }
  if (text != "on" && text != "off") {
    text = fs::absolute(text).string();
    std::FILE* const file = std::fopen(text.c_str(), "w");
    if (file == nullptr) {
      refuse("cannot write the report to {}: {}", shown(value), std::strerror(errno));
    }
    std::fclose(file);
  }
  setenv("CBX_RUN_REPORT", text.c_str(), 1);
}

int launch(int count, char** words) {
  constexpr option options[] = {{"report", optional_argument, nullptr, 'r'},
                                {"observe", no_argument, nullptr, 'o'},
                                {"help", no_argument, nullptr, 'h'},
                                {"version", no_argument, nullptr, 'v'},
                                {}};
  const char* report = nullptr;
  for (int key = 0; (key = getopt_long(count, words, "+h", options, nullptr)) != -1;) {
    if (key == 'r') {
      // People also write the file after a space.
      const bool file_follows =
          optind < count && lowered(words[optind]).ends_with(".json") && *words[optind] != '-';
      report = optarg != nullptr ? optarg : file_follows ? words[optind++] : "on";
    } else if (key == 'o') {
      setenv("CBX_RUN_OBSERVE", "on", 1);
    } else if (key == 'h' || key == 'v') {
      std::fputs(key == 'h' ? usage : CBX_VERSION_TEXT "\n", stdout);
      return 0;
    } else {
      refuse("cbx-run --help lists the options");
    }
  }
  if (optind == count) {
    refuse("name a program to run, as in: cbx-run python train.py");
  }
  if (report != nullptr) {
    ask_for_report(report);
  }
  try {
    preload_library();
  } catch (const std::exception& problem) {
    warn(formatted("cbx cannot start, so the driver does all copies: {}", problem.what()));
  }
  execvp(words[optind], words + optind);
  const int cause = errno;
  warn(formatted("cannot run {}: {}", shown(words[optind]), std::strerror(cause)));
  return cause == ENOENT ? exit_not_found : exit_cannot_execute;
}

}  // namespace
}  // namespace cbx::impl::preload

int main(int argc, char** argv) {
  using namespace cbx::impl::preload;
  try {
    return launch(argc, argv);
  } catch (const std::exception& problem) {
    warn(problem.what());
    return exit_own_failure;
  }
}
