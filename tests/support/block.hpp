// Memory of every kind, allocated and reached without the library wherever there is a driver.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/context.hpp"

namespace cbx::test {

enum class memory {
  pageable,  // a shared mapping, and the page after it faults
  pinned,
  device,
  managed,
  registered,
  write_combined,  // these three need a driver
  pooled,
  mapped,  // virtual memory: touching mappings of `mapping_size` each, then a hole
};

inline constexpr memory four_spaces[] = {memory::pageable, memory::pinned, memory::device,
                                         memory::managed};
inline constexpr std::size_t mapping_size = 2 * mib;

const char* name_of(memory kind);
std::uint32_t space_of(memory kind);  // CBX_SPACE_
bool is_host(memory kind);

// Belongs to the context that is current when it is made. Its last byte is the last of its
// allocation; that of pageable, registered or mapped memory is the last of its pages too.
class block {
 public:
  block(memory kind, std::size_t size);

  [[nodiscard]] memory kind() const { return kind_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint8_t* at(std::size_t offset) const { return data_ + offset; }

  // Both are done on return, and wait for no other stream.
  void write(std::size_t offset, std::span<const std::uint8_t> bytes) const;
  [[nodiscard]] std::vector<std::uint8_t> read(std::size_t offset, std::size_t size) const;

  // Registers a part of pageable memory for a scope.
  [[nodiscard]] cleanup register_part(std::size_t offset, std::size_t size,
                                      unsigned flags = 0) const;

 private:
  void map_pages();
  void allocate_on_host_backend();
  void allocate_from_driver();
  void allocate_from_pool();
  void map_virtual_memory();
  void transfer(void* dst, const void* src, std::size_t size) const;

  memory kind_;
  std::size_t size_;
  CUcontext context_;
  std::uint8_t* data_ = nullptr;
  cleanup cleanup_;
};

}  // namespace cbx::test
