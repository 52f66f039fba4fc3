#include "planner/explain.hpp"

#include <array>

#include "core/text.hpp"
#include "planner/method.hpp"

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
  return "pageable memory (by the CPU, in stream order)";
}

std::string counted(std::size_t count, const char* noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string contents_of(const step& work) {
  if (work.kind == payload::device_list) {
    return "a list on the device of up to " + counted(work.count, "chunk");
  }
  return formatted("{}{}, {}", counted(work.count, work.kind == payload::rows ? "row" : "chunk"),
                   work.kind == payload::runs ? " in " + counted(work.runs.size(), "run") : "",
                   counted(work.bytes, "byte"));
}

}  // namespace

std::string describe(const step& work) {
  if (work.kind == payload::event) {
    return formatted("event {} {}", work.count, work.how->summary);
  }
  constexpr std::array routes{"auto", "async", "batch", "coalesce", "kernel"};
  return formatted("{}, from {} to {}; {}: {}{}", contents_of(work), words_for(work.src, role::src),
                   words_for(work.dst, role::dst),
                   routes.at(static_cast<std::size_t>(work.how->reported)), work.how->summary,
                   work.transposes()      ? ", and rearranges narrow elements in tiles"
                   : work.layer_size != 0 ? ", and counts its progress for the events"
                                          : "");
}

}  // namespace cbx::impl
