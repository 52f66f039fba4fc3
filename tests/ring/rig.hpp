// A ring for a test, with the built-in kernel or with the tests' handler. Failures are thrown.
#pragma once

#include <cbx/cbx.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "handler.hpp"

namespace cbx::test {

// Only a broken ring takes this long.
inline constexpr std::int64_t patience_us = 20'000'000;

using block = std::unique_ptr<char, cbx_status (*)(void*)>;
block allocate(std::size_t size, std::uint32_t space);

// Copies between any two spaces, and waits.
void copy_now(void* dst, const void* src, std::size_t size);

// Throws if `condition` does not come true.
void wait_for(const std::function<bool()>& condition);

// Zero but for struct_size.
cbx_ring_options ring_options();

cbx_ring_command bare(std::uint32_t opcode, std::uint32_t flags = 0, std::uint32_t threads = 0);
// Points into `text`.
cbx_ring_command echo_of(const std::string& text, std::uint32_t flags = 0);

template <class Payload>
cbx_ring_command with_payload(std::uint32_t opcode, const Payload& payload,
                              std::uint32_t threads = 0) {
  return {&payload, sizeof payload, opcode, 0, threads, 0};
}

struct answer : cbx_ring_result {
  std::string data;

  template <class T>
  [[nodiscard]] T as() const {
    T value{};
    std::memcpy(&value, data.data(), std::min(data.size(), sizeof value));
    return value;
  }
};

enum class kernel { built_in, tests };

class rig {
 public:
  explicit rig(kernel which, cbx_ring_options options = ring_options());
  rig(const rig&) = delete;
  rig& operator=(const rig&) = delete;
  ~rig();

  operator cbx_ring*() const { return ring_; }
  // The caller then destroys the ring, or does not.
  cbx_ring* release();

  std::uint64_t push(const cbx_ring_command& command) const;
  answer take() const;
  answer call(const cbx_ring_command& command) const;
  [[nodiscard]] cbx_ring_info info() const;

  // Pushes op_hold, and returns once it is running.
  void hold() const;
  void open_gate() const;

 private:
  block state_;
  block gate_;
  handler handler_;
  cbx_ring* ring_ = nullptr;
};

}  // namespace cbx::test
