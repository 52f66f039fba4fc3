// A program with its own spdlog and fmt, whose symbols it exports. Neither side sees the other's.
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "guest.hpp"

using namespace cbx::guest;

namespace {

// What cbx writes to stderr for one copy at the debug level.
std::string stderr_of_a_copy() {
  std::FILE* file = std::tmpfile();
  const int original = dup(STDERR_FILENO);
  expect(file != nullptr && dup2(fileno(file), STDERR_FILENO) >= 0, "stderr can be redirected");
  copy_and_check(4096);
  dup2(original, STDERR_FILENO);
  close(original);
  std::string written(4096, '\0');
  std::fseek(file, 0, SEEK_SET);
  written.resize(std::fread(written.data(), 1, written.size(), file));
  std::fclose(file);
  return written;
}

}  // namespace

int main() try {
  const auto sink = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(16);
  const auto logger = std::make_shared<spdlog::logger>("cbx", sink);
  spdlog::set_default_logger(logger);
  spdlog::set_pattern("program: %v");
  spdlog::set_level(spdlog::level::err);

  check(cbx_setting_set("CBX_LOG", "debug"));
  expect(stderr_of_a_copy().starts_with("[cbx "), "cbx keeps its own level and pattern");
  spdlog::info("below the program's level");
  spdlog::error("line {}", 1);
  expect(sink->last_formatted() == std::vector<std::string>{"program: line 1\n"},
         "the program keeps its own, and gets none of cbx's lines");
  expect(spdlog::get("cbx") == logger, "the program's logger keeps its name");

  spdlog::shutdown();
  expect(stderr_of_a_copy().starts_with("[cbx "), "cbx outlives the program's logging");
  return 0;
} catch (const std::exception& error) {
  leave(1, "spdlog threw", error.what());
}
