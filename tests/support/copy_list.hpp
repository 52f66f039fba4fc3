// A list of chunks between buffers, which can say what a copy of it should do to their models.
#pragma once

#include <string>
#include <vector>

#include "support/buffer.hpp"

namespace cbx::test {

inline constexpr std::uint32_t all_orders[] = {CBX_ORDER_AUTO, CBX_ORDER_STREAM,
                                               CBX_ORDER_DURING_CALL, CBX_ORDER_ANY};
inline constexpr std::uint32_t all_routes[] = {CBX_ROUTE_AUTO, CBX_ROUTE_ASYNC, CBX_ROUTE_BATCH,
                                               CBX_ROUTE_COALESCE, CBX_ROUTE_KERNEL};

constexpr std::uint32_t bit(std::uint32_t route) { return 1U << route; }

// The contract's table of access orders.
inline bool is_read_before_return(memory source, std::uint32_t order) {
  return (space_of(source) == CBX_SPACE_PAGEABLE && order == CBX_ORDER_AUTO) ||
         (is_host(source) && order == CBX_ORDER_DURING_CALL);
}

inline bool is_filled_before_return(memory destination, std::uint32_t order) {
  return space_of(destination) == CBX_SPACE_PAGEABLE &&
         (order == CBX_ORDER_AUTO || order == CBX_ORDER_DURING_CALL);
}

// cbx_options with defaults, so that a test names only what it means.
struct how {
  std::uint32_t order = CBX_ORDER_AUTO;
  std::uint32_t route = CBX_ROUTE_AUTO;
  std::uint32_t dst_space = CBX_SPACE_UNKNOWN;
  std::uint32_t src_space = CBX_SPACE_UNKNOWN;
  std::uint32_t flags = 0;
  void* fresh = nullptr;
  std::size_t fresh_size = 0;

  [[nodiscard]] cbx_options options(cbx_report* report = nullptr) const;
};

// Each order on each route.
std::vector<how> every_way();
std::string describe(const how& way);
std::string describe(const block& dst, const block& src, const how& way);

struct outcome : cbx_report {
  cbx_status status;
  std::string error;  // "" on success
};

// Passes a copy of the list and wipes it on return, since a caller may free it then.
outcome try_copy(std::span<const cbx_chunk> chunks, const how& way, cbx_stream in);

class copy_list {
 public:
  copy_list& add(buffer& dst, std::size_t dst_offset, buffer& src, std::size_t src_offset,
                 std::size_t size);
  // One chunk of each size, in shuffled order on both sides and at any alignment. On the side that
  // coalescing looks at, a third of them touch the one before.
  copy_list& scatter(buffer& dst, buffer& src, const std::vector<std::size_t>& sizes,
                     unsigned seed = 1);

  // What `scatter` needs of each buffer.
  static std::size_t room_for(const std::vector<std::size_t>& sizes);

  [[nodiscard]] std::span<const cbx_chunk> chunks() const { return chunks_; }
  [[nodiscard]] std::size_t bytes() const;

  // Queues the copy, and throws if it fails. Leaves the models alone.
  outcome copy(const how& way, cbx_stream in) const;
  // Copies from the sources' models, as they are now, to the destinations' models.
  void expect() const;
  void scramble_sources() const;
  // "" if each buffer of the list holds what its model does.
  [[nodiscard]] std::string mismatch() const;

  // Copies new bytes and waits for them. Throws if any byte of any buffer is then wrong.
  outcome verify(const how& way, const stream& in) const;

 private:
  std::vector<cbx_chunk> chunks_;
  std::vector<cbx_chunk> between_models_;
  std::vector<buffer*> destinations_;
  std::vector<buffer*> sources_;
};

// Sizes on both sides of every boundary that a route is likely to have, up to a few tens of KiB.
std::vector<std::size_t> awkward_sizes();

// Two buffers and a list scattered over them.
struct transfer : copy_list {
  transfer(memory to, memory from, const std::vector<std::size_t>& sizes = awkward_sizes())
      : dst(to, room_for(sizes)), src(from, room_for(sizes)) {
    scatter(dst, src, sizes);
  }
  // Of one size, each at a multiple of it.
  transfer(memory to, memory from, std::size_t count, std::size_t size)
      : dst(to, count * size), src(from, count * size) {
    for (std::size_t i = 0; i < count; ++i) {
      add(dst, i * size, src, (count - 1 - i) * size, size);
    }
  }

  buffer dst;
  buffer src;
};

cbx_counters counters();
cbx_capabilities capabilities(int device = 0);
inline bool has_route(std::uint32_t route) { return (capabilities().routes & bit(route)) != 0; }

// After a warm-up, even an earlier test's, a copy goes without scratch that is slow to allocate.
// After this it waits for the allocation, however busy the machine is.
inline void undo_warm_up() { check_cbx(cbx_trim()); }

}  // namespace cbx::test
