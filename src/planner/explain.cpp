#include "planner/explain.hpp"

#include <array>

#include "core/text.hpp"

namespace cbx::impl {
namespace {

const char* words_for(access_mode how, role which) {
  switch (how) {
    case access_mode::device:
      return "device memory";
    case access_mode::driver_only_device:
      return "device memory that kernels do not reach";
    case access_mode::pinned:
      return "host memory (in place, in stream order)";
    case access_mode::driver_only_pinned:
      return "pinned memory that kernels do not reach";
    case access_mode::during_call:
      return which == role::src ? "host memory (read before return)"
                                : "host memory (filled before return)";
    case access_mode::in_stream:
      break;
  }
  return "pageable memory (by a host function, in stream order)";
}

std::string way_of(const step& work) {
  if (!work.runs.empty()) {
    return formatted("coalesce: {} run{} through staging", work.runs.size(),
                     work.runs.size() == 1 ? "" : "s");
  }
  constexpr std::array ways{"async: a driver copy for each", "async: a driver copy for each",
                            "batch: the driver's batch call", "kernel: scatter/gather",
                            "async: copied by the CPU"};
  const bool staged = (is_staged(work.dst) || is_staged(work.src)) && work.by != mover::cpu &&
                      work.by != mover::async_pageable;
  return formatted("{}{}", ways.at(static_cast<std::size_t>(work.by)), staged ? ", staged" : "");
}

}  // namespace

std::string describe(std::span<const step> steps) {
  std::string text;
  for (const step& work : steps) {
    text += formatted("{} chunk{}, {} bytes, from {} to {}; {}\n", work.chunks.size(),
                      work.chunks.size() == 1 ? "" : "s", work.bytes,
                      words_for(work.src, role::src), words_for(work.dst, role::dst), way_of(work));
  }
  return steps.empty() ? "nothing to move\n" : text;
}

}  // namespace cbx::impl
