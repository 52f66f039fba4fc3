// Memory with a model of what it should hold. Every byte outside a test's chunks is a guard byte.
#pragma once

#include <string>

#include "support/block.hpp"
#include "support/stream.hpp"

namespace cbx::test {

// Comparing with this, where `empty` would do, has a failed check show the text.
inline constexpr const char* all_well = "";

// Pseudo-random bytes, none of them zero, and others for each seed.
void fill_pattern(std::span<std::uint8_t> bytes, std::uint64_t seed);

// "" if the two are the same, else where and how they differ.
std::string difference(std::span<const std::uint8_t> found, std::span<const std::uint8_t> expected);

class buffer : public block {
 public:
  // Starts scrambled.
  buffer(memory kind, std::size_t size);

  // Puts a new pattern into the memory and the model, at once.
  void scramble();
  // Fills the model at once, and the memory in stream order. Not for pageable memory.
  void fill_in_stream(std::uint8_t value, const stream& in);

  [[nodiscard]] std::span<std::uint8_t> model() { return model_; }
  // "" if the memory holds what the model does.
  [[nodiscard]] std::string mismatch() const;

 private:
  std::vector<std::uint8_t> model_;
};

}  // namespace cbx::test
