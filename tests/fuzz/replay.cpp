// Stands in for libFuzzer in ordinary builds: runs the inputs in a folder, then seeded mutations of
// them.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

#include "fuzz.hpp"

int main(int argc, char** argv) try {
  cbx::fuzz::expect(argc == 2, "the argument is a folder of inputs");
  std::vector<std::vector<uint8_t>> inputs;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::ifstream file(entry.path(), std::ios::binary);
    const auto& input =
        inputs.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    std::fprintf(stderr, "%s\n", entry.path().c_str());
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  cbx::fuzz::expect(!inputs.empty(), "the folder has inputs");
  std::sort(inputs.begin(), inputs.end());
  std::minstd_rand random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<uint8_t> input = inputs[random() % inputs.size()];
    for (uint8_t& byte : input) {
      byte = random() % 8 == 0 ? static_cast<uint8_t>(random()) : byte;
    }
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "FAILED: %s\n", error.what());
  return 1;
}
