#include "core/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "core/immortal.hpp"
#include "core/log.hpp"

namespace cbx::impl {
namespace {

std::atomic<std::uint64_t> generation{1};

void warn(const std::vector<std::string>& warnings, const std::vector<std::string>& given = {}) {
  for (const std::string& warning : warnings) {
    if (std::ranges::find(given, warning) == given.end()) {
      log(CBX_LOG_WARNING, "{}", warning);
    }
  }
}

struct process_settings {
  process_settings() {
    const auto warnings = store.read_environment(environ);
    set_log_level(store.resolve(all_devices).log_level);
    warn(warnings);
    warn(store.doubts(device_count));
  }

  std::mutex mutex;
  settings_store store;
  std::optional<int> device_count;
};

struct remembered_config {
  std::uint64_t generation = 0;
  int device = 0;
  config values;
};

}  // namespace

[[gnu::hot]] config current_config(int device) {
  // One thread may drive several GPUs in turn.
  static constinit thread_local std::array<remembered_config, 16> remembered{};
  remembered_config& mine = remembered[static_cast<std::size_t>(device + 1) % remembered.size()];
  if (mine.generation != generation.load(std::memory_order_acquire) || mine.device != device)
      [[unlikely]] {
    auto& settings = immortal<process_settings>();
    const std::scoped_lock lock(settings.mutex);
    mine = {generation.load(), device, settings.store.resolve(device)};
  }
  return mine.values;
}

void set_setting(std::string_view name, std::optional<std::string_view> text) {
  auto& settings = immortal<process_settings>();
  std::unique_lock lock(settings.mutex);
  settings_store changed = settings.store;
  changed.set(name, text);
  const auto before = settings.store.doubts(settings.device_count);
  const auto after = changed.doubts(settings.device_count);
  set_log_level(changed.resolve(all_devices).log_level);
  settings.store = std::move(changed);
  ++generation;
  lock.unlock();
  warn(after, before);
}

void note_device_count(int count) {
  auto& settings = immortal<process_settings>();
  std::unique_lock lock(settings.mutex);
  const auto before = settings.store.doubts(settings.device_count);
  const auto after = settings.store.doubts(count);
  settings.device_count = count;
  lock.unlock();
  warn(after, before);
}

settings_store::value get_setting(std::string_view name) {
  auto& settings = immortal<process_settings>();
  const std::scoped_lock lock(settings.mutex);
  return settings.store.get(name);
}

}  // namespace cbx::impl
