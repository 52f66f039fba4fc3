// What the programs that test cbx inside a process share. They use no test framework, because how
// the process starts and ends is what they test.
#pragma once

#include <cbx/cbx.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace cbx::guest {

constexpr int skipped = 77;

// Large enough for the workers to join in.
constexpr size_t large = size_t{8} << 20;

[[noreturn]] inline void leave(int status, const char* why, const char* detail) {
  std::fprintf(stderr, "%s: %s (%s)\n", status == skipped ? "skipped" : "FAILED", why, detail);
  std::_Exit(status);
}

inline void expect(bool holds, const char* what) {
  if (!holds) {
    leave(1, what, cbx_last_error());
  }
}

inline void check(cbx_status status) {
  if (status != CBX_OK) {
    leave(status == CBX_ERROR_NO_DEVICE ? skipped : 1, cbx_status_name(status), cbx_last_error());
  }
}

inline bool last_error_has(std::string_view words) {
  return std::string_view(cbx_last_error()).find(words) != std::string_view::npos;
}

// Pageable memory that goes to a block on the device in many chunks, and comes back as one.
class round_trip {
 public:
  round_trip(void* device, size_t size) : device_(device), sent_(size), received_(size) {}

  cbx_status queue(cbx_stream stream, uint32_t order = CBX_ORDER_AUTO) {
    constexpr size_t chunk_size = 4096;
    std::vector<cbx_chunk> up;
    ++round_;
    for (size_t end = sent_.size(); end >= chunk_size; end -= chunk_size) {
      const size_t at = end - chunk_size;
      std::snprintf(&sent_[at], chunk_size, "offset %zu of round %u", at, round_);
      up.push_back({static_cast<char*>(device_) + at, &sent_[at], chunk_size});
    }
    const cbx_chunk down{received_.data(), device_, received_.size()};
    cbx_options options{};
    options.struct_size = sizeof options;
    options.order = order;
    const cbx_status status = cbx_copy_bytes_ex(up.data(), up.size(), &options, stream);
    return status != CBX_OK ? status : cbx_copy_bytes_ex(&down, 1, &options, stream);
  }

  void complete(cbx_stream stream = nullptr) {
    check(queue(stream));
    expect_arrived();
  }

  void expect_arrived() const { expect(sent_ == received_, "the bytes come back"); }

 private:
  void* device_;
  std::vector<char> sent_;
  std::vector<char> received_;
  unsigned round_ = 0;
};

inline void* device_block(size_t size) {
  void* block = nullptr;
  check(cbx_alloc(size, CBX_SPACE_DEVICE, &block));
  return block;
}

inline void copy_and_check(size_t size = large) {
  void* block = device_block(size);
  round_trip(block, size).complete();
  check(cbx_free(block));
}

}  // namespace cbx::guest
