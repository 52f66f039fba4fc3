// Variables that share one device block. Every byte moves through the engine's copy.
#pragma once

#include "engine/call.hpp"
#include "mapping/layout.hpp"
#include "mapping/pool.hpp"

namespace cbx::impl {

enum class direction : std::uint8_t { up = CBX_MAP_TO, down = CBX_MAP_FROM };

// What the caller gave to one call.
struct mapping_call {
  const request& asked;
  cbx_stream stream;
  outcome& result;
};

// The block is freed in a stream, so by `unmap` or `discard` and not by the destructor.
class mapping {
 public:
  // Allocates and uploads. After a failure nothing is left.
  mapping(variable_span variables, bool with_table, const mapping_call& caller);
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;

  [[nodiscard]] address address_of_variable(std::size_t index) const;
  [[nodiscard]] address table() const { return layout_.table_size != 0 ? base_ : 0; }

  // Null `indices` are the first `count`.
  void update(direction way, const std::size_t* indices, std::size_t count,
              const mapping_call& caller) const;
  void unmap(const mapping_call& caller);
  void discard(cbx_stream stream);

 private:
  class transfer;

  void upload_all(transfer& moves) const;
  void check_stream(const context& target, bool capturing) const;
  void release(context& target, cbx_stream stream);

  std::vector<cbx_variable> variables_;
  std::vector<space> spaces_;
  layout layout_;
  pool_origin origin_;
  void* block_ = nullptr;
  address base_ = 0;  // the block, aligned
  std::atomic<bool> released_{false};
};

}  // namespace cbx::impl
