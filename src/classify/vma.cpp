#include "classify/vma.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace cbx::impl {
namespace {

// Linux's procmap_query, which older headers lack.
struct vma_query {
  std::uint64_t size = sizeof(vma_query);
  std::uint64_t wanted = 1;  // readable
  std::uint64_t at = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::array<std::uint64_t, 8> other_answers{};
};
constexpr unsigned long query_request = _IOWR('f', 17, vma_query);

constinit std::atomic<bool> unavailable{false};

}  // namespace

region vma_at(address at) noexcept {
  if (unavailable.load(std::memory_order_relaxed)) {
    return {};
  }
  // The file is opened each time, because the program may count or close its file descriptors.
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  vma_query query{.at = at};
  const bool answered = maps >= 0 && ioctl(maps, query_request, &query) == 0;
  if (!answered && (maps < 0 ? errno == ENOENT : errno == ENOTTY)) {
    unavailable = true;
  }
  if (maps >= 0) {
    close(maps);
  }
  return answered && query.begin <= at && at < query.end ? region{query.begin, query.end}
                                                         : region{};
}

}  // namespace cbx::impl
