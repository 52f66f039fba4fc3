// The driver as the test program uses it. Nothing here knows cbx.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace program {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// Ends the program with status 1 unless the condition holds.
void expect(bool condition, const std::string& what);

int driver_version();
void* driver_symbol(const char* symbol);
void* proc_address(const char* name, int version, bool per_thread = false);

// Calls an entry point and gives its result, or expects that to be success.
#define TRY(name, version, ...) \
  reinterpret_cast<PFN_##name##_v##version>(program::proc_address(#name, version))(__VA_ARGS__)
#define MUST(name, version, ...)                                                           \
  program::expect(reinterpret_cast<PFN_##name##_v##version>(                               \
                      program::proc_address(#name, version))(__VA_ARGS__) == CUDA_SUCCESS, \
                  #name)

// Makes the first device's primary context current.
CUcontext enter_context();
CUstream new_stream(bool blocking = false);

inline unsigned char* bytes_at(CUdeviceptr at) { return reinterpret_cast<unsigned char*>(at); }

enum class memory {
  pageable,
  pinned,
  device,
  pool,
  mapped,  // mappings of 2 MiB, and then a hole
  managed,
  synchronous,   // device memory that is marked for synchronous operations
  ends_pinned,   // pageable, with the last 2 MiB registered
  other_device,  // device memory where there is only one
};

// Is filled with bytes that depend on the seed, and is never freed.
struct buffer {
  buffer(memory kind, std::size_t size, std::uint64_t seed);

  [[nodiscard]] bool on_host() const {
    return kind == memory::pageable || kind == memory::pinned || kind == memory::ends_pinned;
  }
  // The bytes as they are now. Those of the device are fetched in a way that cbx-run leaves alone,
  // and last until this thread's next call.
  [[nodiscard]] std::span<const unsigned char> contents() const;
  [[nodiscard]] std::uint64_t hash() const;

  memory kind;
  std::size_t size;
  CUdeviceptr at = 0;
};

// Holds a stream until it is opened, or until its time is up. It then first calls `when_overdue`.
class gate {
 public:
  gate(CUstream held, std::chrono::milliseconds time,
       const std::function<void()>& when_overdue = {});
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate();

  // Stops the clock, and says whether the stream is still held.
  bool stop_clock();

 private:
  enum { running, stopped, overdue };

  cuuint32_t* word_;
  cuuint32_t ticket_;
  std::atomic<int> state_ = running;
  std::thread keeper_;
};

}  // namespace program
