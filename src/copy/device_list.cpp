#include "copy/device_list.hpp"

#include "classify/indices.hpp"

namespace cbx::impl {

void need_kernel(call& self, const char* what) {
  if (self.asked().when == order::during_call) {
    fail(CBX_ERROR_UNSUPPORTED,
         "{} on the device can only be read in stream order, not with CBX_ORDER_DURING_CALL", what);
  }
  if (!self.load_kernels()) {
    fail(CBX_ERROR_UNSUPPORTED, "{} on the device cannot be read with kernels off: {}", what,
         self.asked().kernel ? self.target().load(copy_kernels)
                             : "CBX_FLAG_NO_KERNEL or CBX_KERNEL=off is set");
  }
}

void copy_device_list(call& self, const chunk* chunks, const std::uint64_t* count,
                      std::size_t capacity) {
  check_list(chunks, capacity, "chunks");
  need_kernel(self, "a list");
  const auto access_for = [](space promise) {
    if (promise == space::pageable) {
      fail(CBX_ERROR_UNSUPPORTED,
           "a list on the device cannot name pageable memory, which kernels do not reach");
    }
    return promise == space::pinned ? access_mode::pinned : access_mode::device;
  };
  step work{.dst = access_for(self.asked().dst_promise),
            .src = access_for(self.asked().src_promise),
            .kind = payload::device_list,
            .count = capacity,
            .list = {address_of(chunks), address_of(count)}};
  if (capacity == 0) {
    return;
  }
  work.list.pinned = is_host(
      need_reachable(chunks, capacity * sizeof(chunk), alignof(chunk), "chunks", self.pointers()));
  if (count != nullptr) {
    need_reachable(count, sizeof *count, sizeof *count, "count", self.pointers());
  }
  work.how = cheapest(work, self.rules()).how;
  self.submit(work);
}

}  // namespace cbx::impl
