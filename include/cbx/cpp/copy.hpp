// Copies between views. The space in a view's type is passed to the library as a promise, so that
// the library need not ask the driver where the memory is.
#pragma once

#include <cbx/cpp/options.hpp>
#include <cbx/cpp/stream.hpp>
#include <cbx/cpp/view.hpp>
#include <vector>

namespace cbx {
namespace detail {

// What may be promised about the two sides of a call.
template <class DstSpace, class SrcSpace>
class promises {
 public:
  void add(int dst_device, int src_device) {
    merge(dst_device_, dst_device);
    merge(src_device_, src_device);
  }

  [[nodiscard]] cbx_options options_for(stream_ref in, const options& chosen) const {
    constexpr bool dst_is_device = DstSpace::value == CBX_SPACE_DEVICE;
    constexpr bool src_is_device = SrcSpace::value == CBX_SPACE_DEVICE;
    cbx_options result = c_options(chosen);
    result.dst_space = DstSpace::value;
    result.src_space = SrcSpace::value;
    if constexpr (dst_is_device || src_is_device) {
      // CBX_SPACE_DEVICE means the stream's own device, and a default stream with no context takes
      // its device from either side's memory.
      const int own = in.device();
      const bool dst_far = may_be_far<DstSpace>(dst_device_, own);
      const bool src_far = may_be_far<SrcSpace>(src_device_, own);
      const bool unsettled =
          reinterpret_cast<std::uintptr_t>(in.get()) <= last_default_stream && (dst_far || src_far);
      if (dst_is_device && (dst_device_ != own || unsettled)) {
        result.dst_space = CBX_SPACE_UNKNOWN;
      }
      if (src_is_device && (src_device_ != own || unsettled)) {
        result.src_space = CBX_SPACE_UNKNOWN;
      }
    }
    return result;
  }

 private:
  static constexpr int several = -2;
  static constexpr std::uintptr_t last_default_stream = 2;  // cudaStreamPerThread

  template <class Space>
  static bool may_be_far(int device, int own) {
    return std::is_same_v<Space, space::unknown> || (device != no_device && device != own);
  }

  static void merge(int& all, int one) {
    if (one != no_device) {
      all = all == no_device || all == one ? one : several;
    }
  }

  int dst_device_ = no_device;
  int src_device_ = no_device;
};

template <class Dst, class Src>
constexpr void check_elements() {
  static_assert(!std::is_const_v<Dst>, "the destination is read-only");
  static_assert(std::is_same_v<std::remove_const_t<Dst>, std::remove_const_t<Src>>,
                "the two sides have different element types");
}

template <class Dst, class Src>
cbx_chunk chunk_of(Dst& dst, const Src& src) {
  check_elements<element_of<Dst>, element_of<Src>>();
  if (dst.size() != src.size()) {
    refuse("cbx::copy: the destination has " + std::to_string(dst.size()) +
           " elements and the source " + std::to_string(src.size()));
  }
  return {dst.data(), src.data(), src.size_bytes()};
}

// One pair, with its promises.
struct lone_chunk {
  template <class Dst, class Src>
  lone_chunk(const Dst& dst, const Src& src, stream_ref in, const options& chosen)
      : chunk(chunk_of(dst, src)) {
    promises<space_of<Dst>, space_of<Src>> known;
    known.add(dst.device(), src.device());
    asked = known.options_for(in, chosen);
  }

  cbx_chunk chunk;
  cbx_options asked{};
};

// `explain` is a cbx_*_explain function, and `arguments` those before its text.
template <class Explain, class... Arguments>
std::string explanation(Explain explain, Arguments... arguments) {
  std::string text;
  std::size_t length = 0;
  while (length >= text.size()) {
    text.resize(length + 1);
    check(explain(arguments..., text.data(), text.size(), &length));
  }
  text.resize(length);
  return text;
}

}  // namespace detail

// Chunks for one call, from one space to another. The elements' types may differ between chunks.
template <class DstSpace, class SrcSpace>
class copy_list {
 public:
  // Each side is a view or a buffer. A side of the list that is space::unknown takes a span or a
  // container. Throws unless the two have the same number of elements.
  template <class Dst, class Src>
  void add(Dst&& dst, Src&& src) {
    const auto to = detail::flat_view(std::forward<Dst>(dst));
    const auto from = detail::flat_view(std::forward<Src>(src));
    static_assert(detail::is_flat_v<Dst> && detail::is_flat_v<Src>,
                  "an mdspan needs a strided_list");
    static_assert(std::is_same_v<detail::space_of<decltype(to)>, DstSpace> &&
                      std::is_same_v<detail::space_of<decltype(from)>, SrcSpace>,
                  "the spaces differ from those of the list");
    chunks_.push_back(detail::chunk_of(to, from));
    promises_.add(to.device(), from.device());
  }

  void reserve(std::size_t chunks) { chunks_.reserve(chunks); }
  void clear() {
    chunks_.clear();
    promises_ = {};
  }

  [[nodiscard]] const std::vector<cbx_chunk>& chunks() const { return chunks_; }
  // What `copy` passes to the C ABI with the chunks.
  [[nodiscard]] cbx_options options_for(stream_ref in, const options& chosen = {}) const {
    return promises_.options_for(in, chosen);
  }

 private:
  std::vector<cbx_chunk> chunks_;
  detail::promises<DstSpace, SrcSpace> promises_;
};

// Calls cbx_copy_bytes_ex, and promises each side's space. Device memory is promised only if all of
// it is on the stream's device.
template <class DstSpace, class SrcSpace>
void copy(const copy_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  check(cbx_copy_bytes_ex(list.chunks().data(), list.chunks().size(), &asked, in.get()));
}

// The same for one pair of views, buffers, spans or containers.
template <class Dst, class Src,
          std::enable_if_t<detail::is_flat_v<Dst> && detail::is_flat_v<Src>, int> = 0>
void copy(Dst&& dst, Src&& src, stream_ref in, const options& chosen = {}) {
  const detail::lone_chunk only(detail::flat_view(std::forward<Dst>(dst)),
                                detail::flat_view(std::forward<Src>(src)), in, chosen);
  check(cbx_copy_bytes_ex(&only.chunk, 1, &only.asked, in.get()));
}

// Each `explain` says in words how `copy` would move the same arguments, and copies nothing.
template <class DstSpace, class SrcSpace>
[[nodiscard]] std::string explain(const copy_list<DstSpace, SrcSpace>& list, stream_ref in,
                                  const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  return detail::explanation(cbx_copy_explain, list.chunks().data(), list.chunks().size(), &asked,
                             in.get());
}

template <class Dst, class Src,
          std::enable_if_t<detail::is_flat_v<Dst> && detail::is_flat_v<Src>, int> = 0>
[[nodiscard]] std::string explain(Dst&& dst, Src&& src, stream_ref in, const options& chosen = {}) {
  const detail::lone_chunk only(detail::as_view(dst), detail::as_view(src), in, chosen);
  return detail::explanation(cbx_copy_explain, &only.chunk, std::size_t{1}, &only.asked, in.get());
}

}  // namespace cbx
