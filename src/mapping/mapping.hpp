// A cbx_mapping: host variables that have copies in one block of device memory, as in OpenMP's
// `target map`. Their bytes move as ordinary lists of chunks.
#pragma once

#include "mapping/pool.hpp"
#include "mapping/transfer.hpp"
#include "memory/block_cache.hpp"

namespace cbx::impl {

// Freeing the block needs a stream, so `unmap` or `discard` does it, and the destructor does not.
class mapping {
 public:
  // Allocates the block and uploads the variables. After a failure nothing is left allocated.
  mapping(variable_span variables, bool with_table, const caller& from);
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;

  [[nodiscard]] address address_of_variable(std::size_t index) const {
    return variables_.device_address(index);
  }
  [[nodiscard]] address table() const {
    return variables_.places.table_size != 0 ? variables_.base : 0;
  }

  // Copies the variables with these indices. If `indices` is null, it copies the first `count`.
  void update(direction way, const std::size_t* indices, std::size_t count,
              const caller& from) const;
  void unmap(const caller& from);
  void discard(cbx_stream stream);

 private:
  [[nodiscard]] std::vector<std::uint32_t> by_offset(const std::size_t* indices,
                                                     std::size_t count) const;
  void check_stream(const context& target, bool capturing) const;
  void release(context& target, cbx_stream stream);

  placed_variables variables_;
  pool_origin origin_;
  device_block block_;
  std::atomic<bool> released_{false};
};

}  // namespace cbx::impl
