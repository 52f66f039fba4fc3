// A C++ program that links cbx: gathers strings on the device, and reads them back as one.
#include <cbx/cbx.hpp>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

int main() try {
  const std::vector<std::string> words{"many ", "small ", "copies"};
  std::string joined(17, '?');
  cbx::buffer<char, cbx::space::device> device(joined.size());
  std::vector<cbx_chunk> chunks;
  for (size_t offset = 0; chunks.size() < words.size(); offset += chunks.back().size) {
    const std::string& word = words[chunks.size()];
    chunks.push_back({device.data() + offset, word.data(), word.size()});
  }
  cbx::check(cbx_copy_bytes_ex(chunks.data(), chunks.size(), nullptr, nullptr));
  cbx::copy(cbx::pageable_view(joined), device, nullptr);
  std::puts(joined.c_str());
  return joined == "many small copies" ? 0 : 1;
} catch (const std::exception& failure) {
  std::puts(failure.what());
  return 1;
}
