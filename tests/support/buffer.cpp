#include "support/buffer.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

namespace cbx::test {

void fill_pattern(std::span<std::uint8_t> bytes, std::uint64_t seed) {
  const auto word_at = [seed](std::uint64_t offset) {
    const std::uint64_t mixed = (offset + (seed << 40) + seed) * 0x9e3779b97f4a7c15;
    return (mixed ^ (mixed >> 29)) | 0x0101010101010101;
  };
  const std::size_t whole = bytes.size() / 8 * 8;
  for (std::size_t i = 0; i < whole; i += 8) {
    const std::uint64_t word = word_at(i);
    std::memcpy(bytes.data() + i, &word, 8);
  }
  const std::uint64_t last = word_at(whole);
  std::memcpy(bytes.data() + whole, &last, bytes.size() - whole);
}

std::string difference(std::span<const std::uint8_t> found,
                       std::span<const std::uint8_t> expected) {
  if (found.size() != expected.size()) {
    return "the sizes differ";
  }
  if (std::memcmp(found.data(), expected.data(), found.size()) == 0) {
    return "";
  }
  std::size_t wrong = 0;
  std::size_t first = found.size();
  std::size_t last = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] != expected[i]) {
      ++wrong;
      first = std::min(first, i);
      last = i;
    }
  }
  char text[128];
  std::snprintf(text, sizeof text, "%zu wrong bytes in %zu..%zu; the first is %#x, not %#x", wrong,
                first, last, found[first], expected[first]);
  return text;
}

buffer::buffer(memory kind, std::size_t size) : block(kind, size), model_(size) { scramble(); }

void buffer::scramble() {
  static std::atomic<std::uint64_t> seeds;
  fill_pattern(model_, ++seeds);
  write(0, model_);
}

void buffer::fill_in_stream(std::uint8_t value, const stream& in) {
  std::fill(model_.begin(), model_.end(), value);
  if (on_host()) {
    write(0, model_);
  } else {
    CUDA(cuMemsetD8Async, 3020, device_pointer(at(0)), value, size(), in);
  }
}

std::string buffer::mismatch() const {
  const std::string found =
      is_host(kind()) ? difference({at(0), size()}, model_) : difference(read(0, size()), model_);
  return found.empty() ? found : std::string(name_of(kind())) + " buffer: " + found;
}

}  // namespace cbx::test
