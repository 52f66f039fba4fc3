#include "ring/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "core/error.hpp"
#include "core/tuning.hpp"

namespace cbx::impl::rings {
namespace {

std::size_t buffer_extent(const limits& sizes) {
  return round_up(std::size_t{sizes.buffer_size} + sizes.max_size + wire::granule, wire::line);
}

word idle_ns(std::int64_t idle_us) {
  constexpr word never = ~word{0};
  return static_cast<word>(idle_us) > never / 1000 ? never : static_cast<word>(idle_us) * 1000;
}

}  // namespace

void memory::unmap::operator()(wire::port* pages) const noexcept { munmap(pages, size); }

memory::memory(context& owner, const limits& sizes, word first)
    : owner_(owner),
      payloads_(sizeof(wire::port) + 2 * sizeof(wire::slot) * sizes.capacity),
      results_(payloads_ + buffer_extent(sizes)),
      pages_(nullptr, unmap{results_ + buffer_extent(sizes)}) {
  const std::size_t size = pages_.get_deleter().size;
  void* const pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    fail(CBX_ERROR_OUT_OF_MEMORY, "no host memory for a ring of {} bytes", size);
  }
  // After a fork, copy-on-write could move the CPU's side away from the pages that the GPU reads.
  madvise(pages, size, MADV_DONTFORK);
  pages_.reset(new (pages) wire::port{sizes.capacity, sizes.threads, idle_ns(sizes.idle_us),
                                      tuning::ring_settle_cycles, 0, 0, first, 0});
  for (word number = first - sizes.capacity; number != first; ++number) {
    wire::send(wire::command_slots(&port()), sizes.capacity, number, {});
    wire::send(wire::result_slots(&port(), sizes.capacity), sizes.capacity, number, {});
  }

  const binding bound(owner);
  owner.register_host(pages, size);
  try {
    device_port_ = pointer_to(owner.device_address_of(pages));
  } catch (const error&) {
    owner.unregister_host(pages);
    throw;
  }
}

memory::~memory() {
  try {
    if (active_backend().is_alive(owner_)) {
      const binding bound(owner_);
      owner_.unregister_host(pages_.get());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The context has failed, and the driver lets go of the pages along with it.
  }
}

}  // namespace cbx::impl::rings
