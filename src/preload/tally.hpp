// Counts the program's copies for the report, and finds its loops of small ones.
#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <string>
#include <vector>

#include "preload/copies.hpp"
#include "preload/settings.hpp"

namespace cbx::impl::preload {

// Runs only if a report was asked for, and is false otherwise.
class stopwatch {
 public:
  explicit operator bool() const { return running_; }
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(clock::now() - start_).count();
  }

 private:
  using clock = std::chrono::steady_clock;

  bool running_ = settings().report;
  clock::time_point start_ = running_ ? clock::now() : clock::time_point{};
};

void tally(const lone_copy& copy, bool taken, double seconds) noexcept;
void tally(const batch& list, bool taken, double seconds) noexcept;
void tally_wait(double seconds) noexcept;
void tally_work() noexcept;

struct totals {
  std::uint64_t copies = 0;
  std::uint64_t bytes = 0;
  double seconds = 0;
  std::uint64_t taken_copies = 0;
  std::uint64_t taken_bytes = 0;
  std::uint64_t loops = 0;

  totals& operator+=(const totals& more);
};

// Sizes are grouped from each of these up to the next.
inline constexpr std::size_t size_classes[] = {0, 4 * kib, 64 * kib, mib, 16 * mib};

struct copy_kind {
  space from;  // unknown for an array
  space to;
  std::size_t size_class;

  auto operator<=>(const copy_kind&) const = default;
};

struct loop_site {
  std::vector<std::string> frames;  // innermost first
  space from;
  space to;
  bool waits;  // after each copy

  auto operator<=>(const loop_site&) const = default;
};

struct tallies {
  std::map<copy_kind, totals> copies;
  std::map<loop_site, totals> loops;
  bool forked = false;
};

tallies tallies_so_far();

}  // namespace cbx::impl::preload
