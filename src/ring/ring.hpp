// A cbx_ring: a queue of commands from the CPU to a persistent kernel, and of results back. This
// class joins the parts and does all the waiting. cbx.h says what each function guarantees.
#pragma once

#include <cbx/cbx.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "ring/kernel_supervisor.hpp"
#include "ring/producer.hpp"
#include "ring/results.hpp"

namespace cbx::impl::rings {

class ring {
 public:
  // Every counter starts at `first`, which lets a test take them past the end of their range.
  ring(context& owner, const cbx_ring_options& options, word first = 0);

  // The only way to destroy a ring. If its kernel does not exit in time, the ring is kept, since
  // the kernel still uses its memory.
  static void destroy(ring* doomed, std::int64_t timeout_us);

  // These three return CBX_OK, or CBX_ERROR_NOT_READY if they were not to wait.
  cbx_status push(command_span commands, std::int64_t timeout_us, word& first_ticket);
  cbx_status reserve(const cbx_ring_command& command, std::int64_t timeout_us, void*& payload,
                     word& ticket);
  cbx_status poll(cbx_ring_result& result, void* data, std::size_t capacity);

  void settle(word ticket, bool cancel);
  void wait(cbx_ring_result& result, void* data, std::size_t capacity, std::int64_t timeout_us);
  void drain(std::int64_t timeout_us);
  void pause(std::int64_t timeout_us);
  void resume();
  void stop(std::int64_t timeout_us);
  [[nodiscard]] cbx_ring_info info();

 private:
  ~ring() = default;

  // False after the timeout. Throws if the ring has failed and `ready` is still false.
  template <class Ready>
  bool wait_until(backoff& pace, Ready ready);
  template <class Attempt>
  cbx_status wait_for_room(std::int64_t timeout_us, Attempt attempt);
  bool take(cbx_ring_result& result, void* data, std::size_t capacity, std::int64_t timeout_us);
  void drain(backoff& pace, std::int64_t timeout_us);
  bool wait_until_gone(backoff& pace);
  [[nodiscard]] backoff pace_for(std::int64_t timeout_us) const { return {timeout_us, on_gpu_}; }
  [[noreturn]] void time_out(const char* what, std::int64_t timeout_us);

  const limits sizes_;
  const bool on_gpu_;
  memory memory_;
  results results_;
  producer producer_;
  kernel_supervisor supervisor_;

  std::atomic<unsigned> caller_pauses_{0};
  std::once_flag stopping_;
};

}  // namespace cbx::impl::rings
