#include "preload/take.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <new>
#include <thread>

#include "preload/driver.hpp"
#include "preload/engine.hpp"
#include "preload/memory.hpp"
#include "preload/settings.hpp"
#include "preload/thresholds.hpp"
#include "preload/traffic.hpp"

namespace cbx::impl::preload {
namespace {

bool ok(CUresult result) { return result == CUDA_SUCCESS; }

// An event that one thread at a time may use.
struct fence {
  CUevent event = nullptr;
  std::atomic<bool> in_use = false;
};

// Never destroyed. The events end with their context, whose id does not come back. All are made at
// once, since making one may block.
struct context_record {
  unsigned long long id = 0;
  bool stages_pageable = false;  // false where the GPU reads pageable memory in place
  std::array<fence, most_copying_threads> fences;
  std::atomic<bool> has_kernels = false;
  context_record* next = nullptr;
};

// The current context and a stream of it, if cbx may work there. While this lives, the thread may
// query and wait without invalidating a capture that another thread has just begun.
class place {
 public:
  explicit place(CUstream stream) : stream_(stream) {
    constexpr unsigned synchronous_operations = 0x80;  // CU_CTX_SYNC_MEMOPS, from CUDA 12.1
    CUcontext owner = nullptr;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    unsigned flags = 0;
    usable_ = !any_capture() && ok(api_.ctx_get_current(&context_)) && context_ != nullptr &&
              ok(api_.stream_get_ctx(stream, &owner)) && owner == context_ &&
              ok(api_.stream_is_capturing(stream, &capture)) &&
              capture == CU_STREAM_CAPTURE_STATUS_NONE && ok(api_.ctx_get_flags(&flags)) &&
              (flags & synchronous_operations) == 0 && ok(api_.ctx_get_device(&ordinal_)) &&
              ok(api_.exchange_capture_mode(&mode_));
  }
  place(const place&) = delete;
  place& operator=(const place&) = delete;
  ~place() {
    if (fence_ != nullptr) {
      fence_->in_use = false;
    }
    if (usable_) {
      api_.exchange_capture_mode(&mode_);
    }
  }

  explicit operator bool() const { return usable_; }
  [[nodiscard]] plain_memory memory() const { return {context_, ordinal_}; }

  // Must succeed before any of the calls below.
  bool prepare(address device_memory) {
    record_ = record_of_context(device_memory);
    if (record_ == nullptr) {
      return false;
    }
    for (fence& each : record_->fences) {
      if (!each.in_use.exchange(true)) {
        fence_ = &each;
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool stages_pageable() const { return record_->stages_pageable; }

  // A blocking stream's next copy would also wait for the legacy stream. Only a freshly recorded
  // event shows that; the stream itself does not, even afterwards. The stream is waited for first,
  // because that sleeps or spins as the program has chosen.
  [[nodiscard]] bool is_idle() const { return fenced() && ok(api_.event_query(fence_->event)); }
  [[nodiscard]] bool wait() const {
    return fenced() && ok(api_.stream_synchronize(stream_)) &&
           ok(api_.event_synchronize(fence_->event));
  }

  // Loading waits for the context's work, so it is done only if there is none. A green context
  // cannot tell, since it does not see the work of the context that it is part of.
  [[nodiscard]] bool has_kernels() const {
    void* green = nullptr;
    if (!record_->has_kernels && api_.ctx_record_event != nullptr &&
        api_.stream_get_green_ctx != nullptr && ok(api_.stream_get_green_ctx(stream_, &green)) &&
        green == nullptr) {
      while_all_is_still([&] {
        record_->has_kernels = ok(api_.ctx_record_event(context_, fence_->event)) &&
                               ok(api_.event_query(fence_->event)) && load_kernels(stream_);
      });
    }
    return record_->has_kernels;
  }

 private:
  [[nodiscard]] context_record* record_of_context(address device_memory) const {
    static constinit std::atomic<context_record*> records{nullptr};
    unsigned long long id = 0;
    if (!ok(api_.ctx_get_id(context_, &id))) {
      return nullptr;
    }
    for (context_record* known = records; known != nullptr; known = known->next) {
      if (known->id == id) {
        return known;
      }
    }
    auto added = std::make_unique<context_record>();
    const auto create = [&](fence& one) {
      return ok(api_.event_create(&one.event, CU_EVENT_DISABLE_TIMING));
    };
    if (const engine_turn turn;
        !turn || !start_engine(device_memory) || !std::ranges::all_of(added->fences, create)) {
      return nullptr;
    }
    added->id = id;
    added->stages_pageable =
        lacks(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) &&
        lacks(CU_DEVICE_ATTRIBUTE_INTEGRATED);
    while (!records.compare_exchange_weak(added->next, added.get())) {
    }
    return added.release();
  }

  [[nodiscard]] bool fenced() const { return ok(api_.event_record(fence_->event, stream_)); }

  [[nodiscard]] bool lacks(CUdevice_attribute attribute) const {
    int value = 0;
    return ok(api_.device_get_attribute(&value, attribute, ordinal_)) && value == 0;
  }

  const driver_functions& api_ = *driver();
  CUstream stream_;
  CUcontext context_ = nullptr;
  CUdevice ordinal_ = 0;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  context_record* record_ = nullptr;
  fence* fence_ = nullptr;
  bool usable_;
};

bool may_take() { return !settings().observe && !has_given_up() && driver() != nullptr; }

// Whether a pageable copy has few enough rows and transfers to win with the copy engines alone.
bool suits_copy_engines(const box& copy, bool upload) {
  const side& on_device = upload ? copy.dst : copy.src;
  const side& on_host = upload ? copy.src : copy.dst;
  const bool dense = on_device.pitch == copy.width && on_host.pitch == copy.width;
  const auto joins = [&](std::size_t gap, std::size_t size) {
    return gap == 0 || (!upload && gap < bridged_gap && gap <= size);
  };
  const std::size_t plane = (copy.height - 1) * on_device.pitch + copy.width;
  const bool rows_join = copy.height == 1 || joins(on_device.pitch - copy.width, copy.width);
  const bool planes_join = rows_join && joins(on_device.plane - plane, plane);
  const std::size_t row = copy.width * (dense ? copy.height : 1);
  const std::size_t transfer =
      copy.width * (rows_join ? copy.height : 1) * (planes_join ? copy.depth : 1);
  return row >= narrowest_row && transfer >= smallest_transfer;
}

// Whether the driver waits for all earlier work before it returns from a pageable upload. A short
// synchronous one on the per-thread stream does not wait for the legacy stream.
bool upload_waits(const lone_copy& copy) {
  return (copy.synchronous && copy.stream == CU_STREAM_LEGACY) ||
         copy.what.bytes() > driver_staging_bytes;
}

// cbx takes only copies before which the driver waits for the stream. It makes that wait itself, so
// the engine finds the stream idle, and nothing of the copy is left to do but the transfers.
lone_outcome take_pageable(const lone_copy& copy) {
  const box& what = copy.what;
  const pageable_side pageable =
      find_pageable_side(what, what.dst.said != host && upload_waits(copy),
                         what.dst.said != device && what.src.said != host);
  if (pageable == pageable_side::neither) {
    return lone_outcome::left;
  }
  const bool upload = pageable == pageable_side::src;
  const space to = upload ? space::device : space::pageable;
  const space from = upload ? space::pageable : space::device;
  place here(copy.stream);
  plain_memory memory = here.memory();
  if (!here || !suits_copy_engines(what, upload) || memory.space_of(what, what.dst) != to ||
      memory.space_of(what, what.src) != from ||
      !here.prepare(upload ? what.dst.base : what.src.base) || !here.stages_pageable() ||
      !here.wait()) {
    return lone_outcome::left;
  }
  const auto only = [&](std::size_t /*index*/) { return what; };
  if (const engine_turn turn; !turn || !copy_by_engine({1, only, copy.stream}, to, from, false)) {
    return lone_outcome::left_on_idle_stream;
  }
  // The driver's synchronous upload returns with little in flight, which programs come to rely on.
  return !upload || !copy.synchronous || here.wait() ? lone_outcome::taken : lone_outcome::left;
}

// Judges by the sizes and the first entry alone, so that a batch that is left costs little.
bool may_win(const batch& list) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < list.count; ++i) {
    bytes += list.sizes != nullptr ? list.sizes[i] : list.entry(i).bytes();
  }
  const bool large = bytes >= smallest_pageable_copy;
  if (!large && list.count < shortest_batch) {
    return false;
  }
  const box first = list.entry(0);
  if (space_at(first.src) == space::pageable) {
    return large && bytes / list.count >= smallest_transfer;
  }
  return space_at(first.dst) == space::pageable ||
         (list.count >= shortest_batch && bytes / list.count <= largest_kernel_entry &&
          !list.read_during_call && !list.overlaps_compute);
}

// What all entries of a batch have in common.
struct batch_summary {
  space to = space::unknown;  // unknown where the entries differ
  space from = space::unknown;
  bool pageable = false;  // some side is
  address device_memory = 0;
};

// False if an entry is not plain or is from host to host, or if only some entries are pageable.
bool summarize(const batch& list, plain_memory memory, batch_summary& all) {
  for (std::size_t i = 0; i < list.count; ++i) {
    if (list.sizes != nullptr && memory.is_as_before(list.dsts[i], list.srcs[i], list.sizes[i])) {
      continue;
    }
    const box one = list.entry(i);
    const space to = memory.space_of(one, one.dst);
    const space from = memory.space_of(one, one.src);
    all.to = i == 0 || all.to == to ? to : space::unknown;
    all.from = i == 0 || all.from == from ? from : space::unknown;
    all.pageable |= to == space::pageable || from == space::pageable;
    all.device_memory = to == space::device ? one.dst.base : one.src.base;
    if (to == space::unknown || from == space::unknown || (is_host(to) && is_host(from)) ||
        (all.pageable && one.height * one.depth != 1 && !suits_copy_engines(one, !is_host(to)))) {
      return false;
    }
  }
  return !all.pageable || (all.to != space::unknown && all.from != space::unknown);
}

// Pageable memory is taken only on an idle stream, where finishing with it before return keeps
// every order. The caller then waits for transfers, and never for a kernel to find room. Other
// memory is copied in stream order, where only a kernel gains.
bool take_batch(const batch& list) {
  place here(list.stream);
  batch_summary all;
  if (!here || !summarize(list, here.memory(), all) || !here.prepare(all.device_memory) ||
      !(all.pageable ? here.stages_pageable() : here.has_kernels())) {
    return false;
  }
  // On the per-thread stream the driver's batch does not wait for the legacy stream, as cbx would.
  if ((all.pageable || list.stream == CU_STREAM_PER_THREAD) && !here.is_idle()) {
    return false;
  }
  const engine_turn turn;
  return turn && copy_by_engine(list, all.to, all.from, !all.pageable);
}

}  // namespace

lone_outcome take(const lone_copy& copy) noexcept {
  const box& what = copy.what;
  try {
    return what.bytes() >= smallest_pageable_copy && what.ordinary &&
                   (what.dst.said != device || what.src.said != device) && may_take()
               ? take_pageable(copy)
               : lone_outcome::left;
  } catch (const std::bad_alloc&) {
    return lone_outcome::left;
  }
}

bool take(const batch& list) noexcept {
  try {
    // The driver refuses the legacy stream, and mostly a null one even where that is per thread.
    return list.ordinary && list.stream != nullptr && list.stream != CU_STREAM_LEGACY &&
           may_take() && may_win(list) && take_batch(list);
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void keep_clear_of_engine(const lone_copy& copy) {
  if (!engine_is_in_use() || copy.what.bytes() == 0) {
    return;
  }
  const space to = space_at(copy.what.dst);
  const space from = space_at(copy.what.src);
  const bool waits = to == space::pageable || (from == space::pageable && upload_waits(copy)) ||
                     (copy.synchronous && (is_host(to) || is_host(from)));
  if (const place here(copy.stream); here && waits) {
    while (engine_is_in_use() && driver()->stream_query(copy.stream) == CUDA_ERROR_NOT_READY) {
      std::this_thread::yield();
    }
  }
}

}  // namespace cbx::impl::preload
