// What a real program does beside its copies: it keeps many streams stalled with copies of their
// own queued, runs host functions that take their time, and has a thread blocked in the driver.
// Each lasts a few milliseconds and then starts again, since on a GPU they can hold up kernels.
#pragma once

#include <algorithm>
#include <array>
#include <list>

#include "support/copy_list.hpp"

namespace cbx::test {

class disturbance {
 public:
  explicit disturbance(std::size_t stalled_streams) : streams_(stalled_streams) {
    for (std::size_t i = 0; i < stalled_streams; ++i) {
      lists_.emplace_back(i % 2 == 0 ? memory::device : memory::pageable,
                          i % 2 == 0 ? memory::pageable : memory::device,
                          std::vector<std::size_t>(40, 100 * (i + 1)));
    }
  }

  // Throws at a wrong byte.
  void run_once() {
    std::ranges::for_each(lists_, &copy_list::scramble_sources);
    // Anything that waits for the device, such as another thread's trim, must get through in time.
    static constexpr std::chrono::milliseconds hold{20};
    std::list<gate> gates;
    auto list = lists_.begin();
    for (const stream& in : streams_) {
      gates.emplace_back(in, hold);
      list++->copy({CBX_ORDER_STREAM}, in);
    }
    const auto sleep = [](void* /*unused*/) { std::this_thread::sleep_for(hold); };
    CUDA(cuLaunchHostFunc, 10000, for_host_functions_, sleep, nullptr);
    std::array<char, 8> bytes{};
    CUDA(cuMemcpyAsync, 4000, device_pointer(bytes.data()),
         device_pointer(lists_.front().dst.at(0)), bytes.size(), for_host_functions_);
    gates.clear();
    std::ranges::for_each(streams_, &stream::sync);
    for (const transfer& done : lists_) {
      done.expect();
      if (const std::string wrong = done.mismatch(); !wrong.empty()) {
        throw std::runtime_error("on a stalled stream: " + wrong);
      }
    }
    std::this_thread::sleep_for(hold);
  }

 private:
  std::list<transfer> lists_;
  std::vector<stream> streams_;
  stream for_host_functions_;
};

}  // namespace cbx::test
