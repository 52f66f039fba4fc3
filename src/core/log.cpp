#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <shared_mutex>

#include "core/immortal.hpp"

namespace cbx::impl {
namespace {

std::atomic<std::uint32_t> threshold{CBX_LOG_WARNING};

struct destination {
  std::shared_mutex mutex;
  cbx_log_callback callback = nullptr;
  void* user_data = nullptr;
};

// Kept out of spdlog's registry, which has a destructor.
struct stderr_logger : spdlog::logger {
  stderr_logger() : logger("cbx", std::make_shared<spdlog::sinks::stderr_sink_mt>()) {
    set_pattern("[%n %P] %l: %v");
    set_level(spdlog::level::trace);
  }
};

}  // namespace

void set_log_level(std::uint32_t level) noexcept {
  threshold.store(level, std::memory_order_relaxed);
}

bool is_logged(std::uint32_t level) noexcept {
  return level <= threshold.load(std::memory_order_relaxed);
}

void set_log_callback(cbx_log_callback callback, void* user_data) {
  auto& to = immortal<destination>();
  const std::unique_lock lock(to.mutex);
  to.callback = callback;
  to.user_data = user_data;
}

void write_log(std::uint32_t level, fmt::string_view format, fmt::format_args args) noexcept {
  constexpr std::array levels{spdlog::level::off, spdlog::level::err, spdlog::level::warn,
                              spdlog::level::info, spdlog::level::debug};
  try {
    const std::string line = format_text(format, args);
    auto& to = immortal<destination>();
    const std::shared_lock lock(to.mutex);
    if (to.callback != nullptr) {
      to.callback(level, line.c_str(), to.user_data);
    } else {
      immortal<stderr_logger>().log(levels.at(level), spdlog::string_view_t(line));
    }
  } catch (...) {
    static_cast<void>(std::fputs("[cbx] a log line was lost\n", stderr));
  }
}

}  // namespace cbx::impl
