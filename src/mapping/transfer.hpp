// Moves a mapping's variables for one call. It sorts them into two lists of chunks, those that are
// touched during the call and those that are touched in stream order, and copies each as any list.
#pragma once

#include "copy/call.hpp"
#include "mapping/layout.hpp"

namespace cbx::impl {

enum class direction : std::uint8_t { up = CBX_MAP_TO, down = CBX_MAP_FROM };

// Where a mapping's variables are, on the host and on the device.
struct placed_variables {
  std::vector<cbx_variable> list;
  std::vector<space> spaces;
  layout places;
  address base = 0;

  [[nodiscard]] address device_address(std::size_t index) const {
    if (const std::size_t offset = places.offsets[index]; offset != layout::nowhere) {
      return base + offset;
    }
    return list[index].mode == CBX_POINTER_DEVICE ? address_of(list[index].ptr) : 0;
  }
};

class transfer {
 public:
  // Refuses the options that a mapping has no use for. Does not look at the variables yet.
  transfer(const placed_variables& variables, direction way, const caller& from, context& target,
           bool capturing);

  [[nodiscard]] const config& settings() const { return settings_; }
  // The space that the caller promised for the variables' host memory.
  [[nodiscard]] space promise() const { return promise_; }
  [[nodiscard]] bool checks() const { return from_.asked.under(settings_).check; }

  // For cbx_map: uploads the table, the by-value variables and those that have CBX_MAP_TO, into a
  // block that was just allocated.
  void fill_block();
  // For cbx_unmap: downloads the variables that have CBX_MAP_FROM.
  void empty_block();
  // For an update: moves these variables. Each has a host and a device copy, and they come in
  // rising order of offset.
  void move(std::span<const std::uint32_t> indices);

 private:
  void add_table(std::span<const std::uint64_t> entries);
  template <class Wanted>
  void add(std::span<const std::uint32_t> indices, Wanted wanted);
  void add_special(chunk bytes, std::size_t index);
  void check_promise_of(std::span<const std::uint32_t> indices,
                        bool (*wanted)(const cbx_variable&)) const;
  void run(bool fresh);

  void copy(chunk_span chunks, order when, space host_side, bool fresh) const;

  const placed_variables& variables_;
  const caller& from_;
  context& target_;
  config settings_;
  bool upload_;
  bool capturing_;
  bool must_wait_ = false;
  space promise_;
  buffer<chunk> during_call_;
  buffer<chunk> in_stream_;
  std::vector<std::vector<std::byte>> snapshots_;
};

}  // namespace cbx::impl
