// Copies that take block numbers, or a whole list, from memory that may be the device's.
#pragma once

#include <cbx/cpp/copy.hpp>
#include <utility>

namespace cbx {

// Memory as equal blocks: as many as fit. Sizes are in elements.
template <class T, class Space>
struct block_view {
  view<T, Space> memory;
  std::size_t block_size;
  std::size_t stride;

  [[nodiscard]] std::size_t count() const {
    if (block_size == 0 || block_size > stride || stride > SIZE_MAX / sizeof(T)) {
      detail::refuse("cbx::blocks: the size is " + std::to_string(block_size) + " and the stride " +
                     std::to_string(stride) + "; the size must be from 1 to the stride");
    }
    return memory.size() < block_size ? 0 : (memory.size() - block_size) / stride + 1;
  }
};

// Of a view, a buffer, a span or a container. With no stride the blocks touch.
template <class Memory>
[[nodiscard]] auto blocks(Memory&& memory, std::size_t block_size, std::size_t stride = 0) {
  const auto all = detail::as_view(std::forward<Memory>(memory));
  return block_view<detail::element_of<decltype(all)>, detail::space_of<decltype(all)>>{
      all, block_size, stride != 0 ? stride : block_size};
}

// Pairs of tensors, in all of which the same blocks move.
template <class DstSpace, class SrcSpace>
class tensor_list {
 public:
  template <class Dst, class Src>
  void add(const block_view<Dst, DstSpace>& dst, const block_view<Src, SrcSpace>& src) {
    detail::check_elements<Dst, Src>();
    if (dst.block_size != src.block_size) {
      detail::refuse("cbx::tensor_list: the destination's blocks have " +
                     std::to_string(dst.block_size) + " elements and the source's " +
                     std::to_string(src.block_size));
    }
    pairs_.push_back({dst.memory.data(), src.memory.data(), dst.block_size * sizeof(Dst),
                      dst.stride * sizeof(Dst), src.stride * sizeof(Dst), dst.count(),
                      src.count()});
    promises_.add(dst.memory.device(), src.memory.device());
  }

  [[nodiscard]] const std::vector<cbx_tensor_pair>& pairs() const { return pairs_; }
  [[nodiscard]] cbx_options options_for(stream_ref in, const options& chosen = {}) const {
    return promises_.options_for(in, chosen);
  }

 private:
  std::vector<cbx_tensor_pair> pairs_;
  detail::promises<DstSpace, SrcSpace> promises_;
};

// Stands for the indices 0, 1, 2, ...
struct in_order_t {};
inline constexpr in_order_t in_order{};

namespace detail {

// The first element of a view or a buffer that a kernel will use.
template <class T, class Memory>
T* word_for_kernel(Memory& memory, const char* name) {
  static_assert(can_use_v<executor::gpu, space_of<Memory>>,
                "a kernel uses this, so it cannot be pageable");
  if (memory.empty()) {
    refuse(std::string(name) + " is empty");
  }
  return memory.data();
}

}  // namespace detail

// Which blocks move where: views, buffers or spans of 32-bit or 64-bit signed integers, in any
// space.
class indices {
 public:
  template <class Dst, class Src>
  indices(const Dst& dst, const Src& src) : indices(dst, in_order) {
    static_assert(sizeof *dst.data() == sizeof *src.data(),
                  "the two sides' indices differ in size");
    if (dst.size() != src.size()) {
      detail::refuse("cbx::indices: the destination has " + std::to_string(dst.size()) +
                     " and the source " + std::to_string(src.size()));
    }
    numbers_.src = describe(src).dst;
  }
  template <class Dst>
  indices(const Dst& dst, in_order_t /*src*/) : numbers_(describe(dst)) {}
  template <class Src>
  indices(in_order_t /*dst*/, const Src& src) : numbers_(describe(src)) {
    std::swap(numbers_.dst, numbers_.src);
  }

  // One std::uint32_t, which is set to 1 if an index on the device is out of range.
  template <class Memory>
  [[nodiscard]] indices with_status(Memory&& status) const {
    indices result = *this;
    result.numbers_.status =
        detail::word_for_kernel<std::uint32_t>(status, "cbx::indices: the status");
    return result;
  }

  [[nodiscard]] const cbx_indices& get() const { return numbers_; }

 private:
  template <class Memory>
  static cbx_indices describe(const Memory& numbers) {
    static_assert(detail::is_memory_v<Memory> || detail::is_span_v<Memory>,
                  "give a view, a buffer or a span; see cbx::pageable_view");
    using index = detail::element_of<const Memory>;
    static_assert(std::is_integral_v<index> && std::is_signed_v<index> &&
                      (sizeof(index) == 4 || sizeof(index) == 8),
                  "indices are signed integers of 32 or 64 bits");
    return {sizeof(cbx_indices), sizeof(index), numbers.data(), nullptr, numbers.size(), nullptr};
  }

  cbx_indices numbers_;
};

// cbx_copy_indexed.
template <class DstSpace, class SrcSpace>
void copy(const tensor_list<DstSpace, SrcSpace>& tensors, const indices& moved, stream_ref in,
          const options& chosen = {}) {
  const cbx_options asked = tensors.options_for(in, chosen);
  check(cbx_copy_indexed(tensors.pairs().data(), tensors.pairs().size(), &moved.get(), &asked,
                         in.get()));
}

template <class DstSpace, class SrcSpace>
[[nodiscard]] std::string explain(const tensor_list<DstSpace, SrcSpace>& tensors,
                                  const indices& moved, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = tensors.options_for(in, chosen);
  return detail::explanation(cbx_copy_indexed_explain, tensors.pairs().data(),
                             tensors.pairs().size(), &moved.get(), &asked, in.get());
}

// Chunks that the GPU reads in stream order. Nothing can check their pointers, so the two spaces
// are the caller's promise: `space::device` is the stream's own device, and `void` promises
// nothing.
template <class DstSpace = void, class SrcSpace = void>
class device_list {
  static_assert(!std::is_same_v<DstSpace, space::pageable> &&
                    !std::is_same_v<SrcSpace, space::pageable>,
                "a kernel moves these chunks, so they cannot be pageable");

 public:
  // All of a view or a buffer of cbx_chunk.
  template <class Chunks, std::enable_if_t<detail::is_memory_v<Chunks>, int> = 0>
  explicit device_list(const Chunks& chunks) : chunks_(chunks.data()), capacity_(chunks.size()) {
    static_assert(can_use_v<executor::gpu, detail::space_of<Chunks>>,
                  "a kernel reads the list, so it cannot be pageable");
  }
  // As many as one std::uint64_t says, in stream order.
  template <class Chunks, class Count>
  device_list(const Chunks& chunks, const Count& count) : device_list(chunks) {
    count_ = detail::word_for_kernel<const std::uint64_t>(count, "cbx::device_list: the count");
  }

  [[nodiscard]] const cbx_chunk* chunks() const { return chunks_; }
  [[nodiscard]] const std::uint64_t* count() const { return count_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] cbx_options options_for(stream_ref /*in*/, const options& chosen = {}) const {
    cbx_options result = detail::c_options(chosen);
    result.dst_space = promise<DstSpace>::value;
    result.src_space = promise<SrcSpace>::value;
    return result;
  }

 private:
  template <class Space>
  using promise =
      std::conditional_t<std::is_void_v<Space>,
                         std::integral_constant<std::uint32_t, CBX_SPACE_UNKNOWN>, Space>;

  const cbx_chunk* chunks_;
  std::size_t capacity_;
  const std::uint64_t* count_ = nullptr;
};

// cbx_copy_device_list.
template <class DstSpace, class SrcSpace>
void copy(const device_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  check(cbx_copy_device_list(list.chunks(), list.count(), list.capacity(), &asked, in.get()));
}

}  // namespace cbx
