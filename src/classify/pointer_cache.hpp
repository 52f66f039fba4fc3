// Remembers what the driver has said about addresses, because a question costs more than moving a
// small chunk. It forgets at the end of each call: a freed address can come back as another kind of
// memory.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/backend.hpp"
#include "core/buffer.hpp"
#include "core/tuning.hpp"
#include "describe/group.hpp"

namespace cbx::impl {

// The driver reports no range for pageable memory, so that is remembered by the page. It tracks
// registrations to the byte, though, and one may share a page with pageable bytes.
enum class page_trust : std::uint8_t {
  none,       // ask about every address
  whole,      // one answer stands for its page: for callers that may take pinned for pageable
  edges,      // only if no registration crosses either edge of the page
  all_edges,  // the same, for lists so dense that the edges are cheaper to ask about than the page
};

class pointer_cache final : public boundaries {
 public:
  void reset(context& target, bool capturing);
  // What is known of pages holds for one list only. Makes room for those of the next.
  void start_list(std::size_t chunks);
  [[nodiscard]] std::size_t memory() const { return slots_.capacity() * sizeof(std::uint64_t); }

  // Pageable memory has no range, and nor has device memory that a graph has yet to map.
  [[nodiscard]] region find(address at, page_trust trust);
  address end_of(address at) override;
  // How often the driver has been asked about the present list.
  [[nodiscard]] std::size_t questions() const { return questions_; }
  [[nodiscard]] context& target() const { return *context_; }

  // True if an earlier `find` with this trust would call the whole page pageable.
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
  // A slot holds a page's address, then the call's epoch, then these.
  static constexpr std::uint64_t seen = 1;        // an address in it is pageable
  static constexpr std::uint64_t clear = 2;       // and so are both its edges
  static constexpr std::uint64_t edge_asked = 4;  // about its first byte
  static constexpr std::uint64_t edge_free = 8;
  static constexpr std::uint64_t block_seen = 16;  // on the first page of a block with a seen one
  static constexpr std::uint64_t never = 32;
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

  std::size_t questions_ = 0;
  std::uint64_t epoch_ = 0;
  bool pages_touched_ = false;
  std::size_t slots_dirty_ = 0;  // those that may hold any epoch
  buffer<region> regions_;       // by address
  std::size_t last_slot_ = 0;    // of those in use, which are a power of two
  std::vector<std::uint64_t> slots_;
};

// Registrations inside one page are invisible at its edges, so cbx tells of those that it makes.
void note_registration(address begin, std::size_t size);
void forget_registration(address begin) noexcept;
bool has_hidden_registrations() noexcept;

}  // namespace cbx::impl
