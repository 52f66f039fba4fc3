// Mapping calls with their outcomes, and the device's side of a mapping without the library.
#pragma once

#include <cbx/cbx.h>

#include <array>

#include "support/copy_list.hpp"

namespace cbx::test {

using bytes = std::vector<std::uint8_t>;

inline constexpr std::array<std::uint16_t, 2> host_modes{CBX_POINTER_HOST, CBX_POINTER_DEFERRED};
inline constexpr std::array host_memories{memory::pageable, memory::pinned, memory::managed};

inline cbx_variable variable(void* at, std::size_t size, std::uint16_t kind,
                             std::uint16_t mode = CBX_POINTER_HOST, std::uint32_t alignment = 0) {
  return {at, size, alignment, kind, mode};
}

// Discards the mapping at the end of a scope, unless it was unmapped.
class mapped {
 public:
  // Passes a copy of the list and wipes it on return. A failure is in `made`.
  mapped(std::vector<cbx_variable> variables, cbx_stream in, const how& way = {},
         bool with_table = true);

  [[nodiscard]] std::uint8_t* at(std::size_t index) const {
    return static_cast<std::uint8_t*>(addresses.at(index));
  }

  outcome update(std::uint32_t direction, const std::vector<std::size_t>& indices,
                 const how& way = {}) const;
  outcome update_all(std::uint32_t direction, const how& way = {}) const;
  outcome unmap(const how& way = {});

  std::vector<void*> addresses;
  void* table = nullptr;
  cbx_mapping* handle = nullptr;
  outcome made;

 private:
  cbx_stream stream_;
  cleanup cleanup_;
};

// Throws the call's message unless it succeeded.
outcome succeeded(const outcome& call);

// In stream order, and done on return.
bytes read_device(const void* at, std::size_t size, const stream& in);
void write_device(void* at, std::span<const std::uint8_t> data, const stream& in);
std::uint64_t read_word(const void* at, const stream& in);

bytes pattern(std::size_t size, std::uint64_t seed);

// Only on a GPU: a kernel of kernels.cu. The first launch loads them all, which may wait.
void launch(const char* kernel, void* argument, cbx_stream in);
void load_kernels();

// What the stand-in has allocated for the device and not freed, once the stream is idle; else 0.
std::uint64_t device_allocations(const stream& in);

}  // namespace cbx::test
