// A C++ program that links cbx: gathers strings on the device, and reads them back as one.
#include <cbx/cbx.h>

#include <cstdio>
#include <string>
#include <vector>

int main() {
  const std::vector<std::string> words{"many ", "small ", "copies"};
  std::string joined(17, '?');
  void* device = nullptr;
  bool copied = cbx_alloc(joined.size(), CBX_SPACE_DEVICE, &device) == CBX_OK;
  std::vector<cbx_chunk> chunks;
  for (size_t offset = 0; copied && chunks.size() < words.size(); offset += chunks.back().size) {
    const std::string& word = words[chunks.size()];
    chunks.push_back({static_cast<char*>(device) + offset, word.data(), word.size()});
  }
  copied = copied && cbx_copy_bytes_ex(chunks.data(), chunks.size(), nullptr, nullptr) == CBX_OK &&
           cbx_copy_bytes(joined.data(), device, joined.size(), nullptr) == CBX_OK &&
           cbx_free(device) == CBX_OK;
  std::puts(copied ? joined.c_str() : cbx_last_error());
  return joined == "many small copies" ? 0 : 1;
}
