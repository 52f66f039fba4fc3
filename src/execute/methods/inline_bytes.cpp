// The bytes of a tiny upload are copied into the kernel's arguments, so they need no staging.
#include <cstring>

#include "execute/methods.hpp"
#include "execute/stream_queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <class Arguments>
constexpr bool may_fit(const step& work) {
  return work.count <= sizeof Arguments::sizes && work.bytes <= sizeof Arguments::words;
}

// False if misaligned chunks need more words than the arguments have.
template <class Arguments>
bool launch_bytes(stream_queue& out, const step& work) {
  using kernels::word_size;
  Arguments arguments;
  kernels::u32 count = 0;
  for (const chunk& one : work.chunks) {
    for (std::size_t done = 0; done < one.size; ++count) {
      if (count == std::size(arguments.words)) {
        return false;
      }
      const address dst = address_of(one.dst) + done;
      const std::size_t size = std::min(one.size - done, word_size - dst % word_size);
      const std::byte* const src = pointer_to(address_of(one.src) + done);
      size == word_size ? std::memcpy(&arguments.words[count], src, word_size)
                        : std::memcpy(&arguments.words[count], src, size);
      arguments.dsts[count] = dst;
      arguments.sizes[count] = static_cast<kernels::u8>(size);
      done += size;
    }
  }
  arguments.count = count;
  out.launch(arguments, static_cast<unsigned>(divide_up(count, kernels::warp_size)));
  out.result().report.staged_bytes += work.bytes;
  return true;
}

[[gnu::hot]] bool is_tiny_upload(const step& work, const plan_rules& rules) {
  return rules.inline_arguments && work.src == access_mode::during_call && on_device(work.dst) &&
         may_fit<kernels::more_words_arguments>(work);
}

[[gnu::hot]] void copy_inline_bytes(stream_queue& out, const step& work) {
  using few = kernels::few_words_arguments;
  if (!(may_fit<few>(work) && launch_bytes<few>(out, work)) &&
      !launch_bytes<kernels::more_words_arguments>(out, work)) {
    out.fall_back(work, work.chunks);
  }
}

}  // namespace

constinit const method inline_bytes{.summary = "the bytes are in its arguments",
                                    .reported = route::kernel,
                                    .takes = payload::chunks,
                                    .applies = is_tiny_upload,
                                    .cost = inline_kernel_cost,
                                    .run = copy_inline_bytes,
                                    .fallback = &staged_slots};

}  // namespace cbx::impl::methods
