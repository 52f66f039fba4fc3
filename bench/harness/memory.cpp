#include "harness/memory.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "harness/kernels.hpp"

namespace bench {
namespace {

// A prime, so that no two slots of a workload are likely to hold the same bytes.
constexpr size_t pattern_period = 1'000'003;
// Chunks are checked in pieces of at most this size. The stored pattern is that much longer than
// its period, so that no piece has to wrap around.
constexpr size_t piece_size = 16 * kib;
constexpr unsigned char blank_byte = 0xEE;
constexpr uint64_t blank_word = 0x0101010101010101 * uint64_t{blank_byte};
constexpr size_t page_size = 4096;

std::vector<std::byte> make_pattern() {
  std::vector<std::byte> pattern(pattern_period + piece_size);
  uint64_t state = 1;
  for (size_t at = 0; at < pattern_period; ++at) {
    state = state * 6364136223846793005 + 1442695040888963407;
    pattern[at] = static_cast<std::byte>((state >> 40) % blank_byte);
  }
  std::copy_n(pattern.begin(), piece_size, pattern.begin() + pattern_period);
  return pattern;
}

// The chunks cut into pieces, each with the bytes that it should hold as its source.
std::vector<cbx_chunk> expected_pieces(const std::vector<cbx_chunk>& chunks,
                                       const std::byte* source_start, const std::byte* pattern) {
  std::vector<cbx_chunk> pieces;
  pieces.reserve(chunks.size());
  for (const cbx_chunk& chunk : chunks) {
    const auto offset =
        static_cast<size_t>(static_cast<const std::byte*>(chunk.src) - source_start);
    for (size_t done = 0; done < chunk.size; done += piece_size) {
      pieces.push_back({static_cast<std::byte*>(chunk.dst) + done,
                        pattern + (offset + done) % pattern_period,
                        std::min(piece_size, chunk.size - done)});
    }
  }
  return pieces;
}

size_t compare_and_blank(const cbx_chunk& piece) {
  size_t wrong = 0;
  if (std::memcmp(piece.dst, piece.src, piece.size) != 0) {
    for (size_t at = 0; at < piece.size; ++at) {
      wrong += static_cast<const char*>(piece.dst)[at] != static_cast<const char*>(piece.src)[at];
    }
  }
  std::memset(piece.dst, blank_byte, piece.size);
  return wrong;
}

}  // namespace

memory::memory(bool gpu, bool checked) : gpu_(gpu), checked_(checked), pattern_(make_pattern()) {
  if (gpu_) {
    device_count_ = allocate(sizeof(unsigned long long), CBX_SPACE_DEVICE);
    device_pattern_ = allocate(pattern_.size(), CBX_SPACE_DEVICE);
    require(cudaMemcpy(device_pattern_.get(), pattern_.data(), pattern_.size(), cudaMemcpyDefault));
  }
}

buffer memory::allocate(size_t size, uint32_t space) const {
  void* start = nullptr;
  void (*release)(void*) = nullptr;
  if (space == CBX_SPACE_PAGEABLE) {
    if (posix_memalign(&start, page_size, size) != 0) {
      throw std::runtime_error(text("out of memory for %zu bytes", size));
    }
    release = std::free;
  } else if (!gpu_) {
    require(cbx_alloc(size, space, &start));
    release = [](void* block) { cbx_free(block); };
  } else if (space == CBX_SPACE_PINNED) {
    require(cudaMallocHost(&start, size));
    release = [](void* block) { cudaFreeHost(block); };
  } else {
    require(cudaMalloc(&start, size));
    release = [](void* block) { cudaFree(block); };
  }
  return {static_cast<std::byte*>(start), release};
}

bool memory::grow(arena& kept, size_t size, uint32_t space) const {
  if (size <= kept.size) {
    return false;
  }
  // Pinning is slow, so an arena jumps to one of two sizes, which cover the built-in rows.
  const size_t step = !gpu_ ? 2 * kept.size : size <= 64 * mib ? 64 * mib : gib;
  kept = {};
  kept.start = allocate(std::max(size, step), space);
  kept.size = std::max(size, step);
  return true;
}

buffer memory::source(uint32_t space, size_t size) {
  arena& kept = sources_.at(space);
  if (grow(kept, size, space) && checked_) {
    fill_with_pattern(kept.start.get(), kept.size, space);
  }
  return kept.start;
}

buffer memory::destination(uint32_t space, size_t size) {
  arena& kept = destinations_.at(space);
  if (grow(kept, size, space) && checked_) {
    blank(kept.start.get(), kept.size, space);  // No timed copy takes the first page faults.
  }
  return kept.start;
}

void memory::fill_with_pattern(std::byte* start, size_t size, uint32_t space) const {
  if (on_gpu(space)) {
    require(cudaMemcpy(start, pattern_.data(), std::min(size, pattern_period), cudaMemcpyDefault));
    for (size_t done = pattern_period; done < size; done *= 2) {
      require(cudaMemcpy(start + done, start, std::min(done, size - done), cudaMemcpyDefault));
    }
    require(cudaStreamSynchronize(nullptr));
    return;
  }
  parallel_for((size + pattern_period - 1) / pattern_period, size, [&](size_t begin, size_t end) {
    for (size_t at = begin * pattern_period; at < end * pattern_period; at += pattern_period) {
      std::memcpy(start + at, pattern_.data(), std::min(pattern_period, size - at));
    }
  });
}

void memory::blank(std::byte* start, size_t size, uint32_t space) const {
  if (on_gpu(space)) {
    require(cudaMemset(start, blank_byte, size));
    require(cudaStreamSynchronize(nullptr));
    return;
  }
  parallel_for(size, size, [&](size_t begin, size_t end) {
    std::memset(start + begin, blank_byte, end - begin);
  });
}

size_t memory::count_on_gpu(const std::function<cudaError_t(unsigned long long*)>& launch) {
  unsigned long long count = 0;
  require(cudaMemset(device_count_.get(), 0, sizeof count));
  require(launch(reinterpret_cast<unsigned long long*>(device_count_.get())));
  require(cudaMemcpy(&count, device_count_.get(), sizeof count, cudaMemcpyDefault));
  return count;
}

size_t memory::count_wrong_and_blank(const std::vector<cbx_chunk>& chunks,
                                     const std::byte* source_start, uint32_t dst_space) {
  const std::vector<cbx_chunk> pieces = expected_pieces(
      chunks, source_start, on_gpu(dst_space) ? device_pattern_.get() : pattern_.data());
  if (pieces.empty()) {
    return 0;
  }
  if (on_gpu(dst_space)) {
    const size_t list_size = pieces.size() * sizeof(cbx_chunk);
    grow(device_pieces_, list_size, CBX_SPACE_DEVICE);
    auto* list = reinterpret_cast<cbx_chunk*>(device_pieces_.start.get());
    require(cudaMemcpy(list, pieces.data(), list_size, cudaMemcpyDefault));
    return count_on_gpu([&](unsigned long long* wrong) {
      return launch_compare_and_blank(list, pieces.size(), blank_byte, wrong, nullptr);
    });
  }
  std::atomic<size_t> wrong = 0;
  parallel_for(pieces.size(), pieces.size() * pieces[0].size, [&](size_t begin, size_t end) {
    size_t found = 0;
    for (size_t index = begin; index < end; ++index) {
      found += compare_and_blank(pieces[index]);
    }
    wrong += found;
  });
  return wrong;
}

size_t memory::count_written(const std::byte* start, size_t size, uint32_t space) {
  const auto* words = reinterpret_cast<const uint64_t*>(start);
  const size_t count = size / sizeof *words;
  if (on_gpu(space)) {
    return count_on_gpu([&](unsigned long long* written) {
      return launch_count_other_words(words, count, blank_word, written, nullptr);
    });
  }
  std::atomic<size_t> written = 0;
  parallel_for(count, size, [&](size_t begin, size_t end) {
    written +=
        end - begin - static_cast<size_t>(std::count(words + begin, words + end, blank_word));
  });
  return written;
}

}  // namespace bench
