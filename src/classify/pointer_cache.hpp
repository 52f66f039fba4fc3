// Remembers the driver's answers to pointer queries, because a query costs more than moving a small
// chunk. It forgets them at the end of each call, since a freed address can come back as another
// kind of memory.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/backend.hpp"
#include "core/buffer.hpp"
#include "core/tuning.hpp"
#include "describe/group.hpp"

namespace cbx::impl {

// How far an answer of "pageable" is trusted for the other addresses in the same page.
//
// The driver reports no range for pageable memory, so that is remembered by the page. But it tracks
// registrations to the byte, and one may share a page with pageable bytes. The *edges* of a page
// are its first byte and the first byte of the next. If both are pageable, no registration reaches
// into the page from outside.
enum class page_trust : std::uint8_t {
  none,       // ask about every address
  whole,      // the whole page; for callers that can safely take pinned memory for pageable
  edges,      // the whole page, if both its edges are pageable too
  all_edges,  // the same, but ask only about the edges, which is cheaper for a dense list
};

class pointer_cache final : public boundaries {
 public:
  // A plan outlives the call that makes it, so it is worth the system call.
  void reset(context& target, bool capturing, bool for_plan = false);
  // Forgets what is known of pages, which holds for one list only, and makes room for the next
  // list's.
  void start_list(std::size_t chunks);
  [[nodiscard]] std::size_t memory() const { return slots_.capacity() * sizeof(std::uint64_t); }

  // The region that holds an address. Its `begin` and `end` are zero for pageable memory, and for
  // memory that a graph allocates and has yet to map.
  [[nodiscard]] region find(address at, page_trust trust);
  address end_of(address at) override;
  // How often the driver has been asked about the present list.
  [[nodiscard]] std::size_t questions() const { return questions_; }
  [[nodiscard]] context& target() const { return *context_; }

  // A quick test for hot loops. It is true for an address if an earlier `find` has shown, at this
  // level of trust, that its whole page is pageable.
  class page_test {
   public:
    page_test() = default;

    bool operator()(address at) const {
      const address page = at >> page_shift;
      return (slots_[page & last_slot_] & mask_) == ((page << page_shift) | expected_);
    }

   private:
    friend pointer_cache;
    page_test(const std::uint64_t* slots, std::size_t last_slot, std::uint64_t epoch,
              std::uint64_t flag)
        : slots_(slots), last_slot_(last_slot), mask_(~flag_bits | flag), expected_(epoch | flag) {}

    const std::uint64_t* slots_ = nullptr;
    std::size_t last_slot_ = 0;
    std::uint64_t mask_ = 0;
    std::uint64_t expected_ = 0;
  };
  [[nodiscard]] page_test pageable_pages(page_trust trust) const;

 private:
  // Pages are kept in a direct-mapped table. A slot holds a page's address, an epoch, and these
  // flags. The epoch changes with each list, which empties the table without writing to it.
  static constexpr std::uint64_t seen = 1;        // an address in the page is pageable
  static constexpr std::uint64_t clear = 2;       // both its edges are pageable too
  static constexpr std::uint64_t edge_asked = 4;  // the driver was asked about its first byte
  static constexpr std::uint64_t edge_free = 8;   // and called that byte pageable
  // Set on the first page of a `driver_block` in which some page is `seen`.
  static constexpr std::uint64_t block_seen = 16;
  static constexpr std::uint64_t never = 32;  // never set, so a test for it always fails
  static constexpr std::uint64_t flag_bits = 63;

  [[nodiscard]] page_test pages_with(std::uint64_t flag) const {
    return {slots_.data(), last_slot_, epoch_, flag};
  }
  std::uint64_t& slot_of(address at);
  [[nodiscard]] region* first_after(address at) const;
  bool edge_is_free(address page);
  bool page_is_clear(address at, page_trust trust);
  region ask(address at);

  context* context_ = nullptr;
  bool capturing_ = false;
  bool for_plan_ = false;

  std::size_t questions_ = 0;
  std::uint64_t epoch_ = 0;
  bool pages_touched_ = false;
  std::size_t slots_dirty_ = 0;  // how many slots may hold an old epoch
  buffer<region> regions_;       // sorted by address
  std::size_t last_slot_ = 0;    // a mask, since the slots in use are a power of two
  std::vector<std::uint64_t> slots_;
};

// A registration that lies strictly inside one page is *hidden*: the page's edges do not show it.
// cbx_host_register records those that it makes, and edges are not trusted while one exists.
void note_registration(address begin, std::size_t size);
void forget_registration(address begin) noexcept;
bool has_hidden_registrations() noexcept;

}  // namespace cbx::impl
