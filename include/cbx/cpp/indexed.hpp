// Indexed copies, which move numbered blocks, and copies of a list that lies on the device.
#pragma once

#include <cbx/cpp/strided.hpp>
#include <memory>
#include <utility>

namespace cbx {

// Memory that is divided into as many equal blocks as fit. Sizes are in elements.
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

// Divides a view, a buffer, a span or a container into blocks. With no stride they are contiguous.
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
    const cbx_tensor_pair pair{dst.memory.data(),
                               src.memory.data(),
                               dst.block_size * sizeof(Dst),
                               dst.stride * sizeof(Dst),
                               src.stride * sizeof(Dst),
                               dst.count(),
                               src.count()};
    const auto as_view = [&](const void* data, std::size_t count, std::size_t stride) {
      return cbx_view{const_cast<void*>(data),
                      pair.block_size,
                      1,
                      {count},
                      {static_cast<std::ptrdiff_t>(stride)}};
    };
    add_views(as_view(pair.dst, pair.dst_blocks, pair.dst_stride),
              as_view(pair.src, pair.src_blocks, pair.src_stride));
    pairs_.push_back(pair);
    promises_.add(dst.memory.device(), src.memory.device());
  }

  // Adds two tensors of any layout. The given axis of each numbers its blocks. The other axes, in
  // their order, describe one block.
  template <class Dst, class Src>
  void add(const strided_view<Dst, DstSpace>& dst, const strided_view<Src, SrcSpace>& src,
           std::size_t dst_axis = 0, std::size_t src_axis = 0) {
    detail::check_elements<Dst, Src>();
    add_views(with_axis_first(dst, dst_axis), with_axis_first(src, src_axis));
    promises_.add(dst.device(), src.device());
  }

  // The tensors in the form that cbx_copy_indexed_views takes.
  [[nodiscard]] std::size_t size() const { return srcs_.size(); }
  [[nodiscard]] const cbx_view* dsts() const { return dsts_.data(); }
  [[nodiscard]] const cbx_view* srcs() const { return srcs_.data(); }
  // The form that cbx_copy_indexed takes. Throws unless every tensor came from cbx::blocks.
  [[nodiscard]] const std::vector<cbx_tensor_pair>& pairs() const {
    if (pairs_.size() != size()) {
      detail::refuse("cbx::tensor_list: a strided view is no cbx_tensor_pair; use dsts and srcs");
    }
    return pairs_;
  }
  [[nodiscard]] cbx_options options_for(stream_ref in, const options& chosen = {}) const {
    return promises_.options_for(in, chosen);
  }

 private:
  template <class View>
  static cbx_view with_axis_first(View tensor, std::size_t axis) {
    for (; axis != 0; --axis) {
      tensor = tensor.transposed(axis, axis - 1);
    }
    return tensor.get();
  }

  void add_views(const cbx_view& dst, const cbx_view& src) {
    // `srcs_` gives the size, and `dsts_` may be one ahead of it after a failure.
    dsts_.resize(size() + 1);
    dsts_.back() = dst;
    srcs_.push_back(src);
  }

  std::vector<cbx_view> dsts_;
  std::vector<cbx_view> srcs_;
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

inline cbx_event handle_of(const event& owner) { return owner.get(); }
inline cbx_event handle_of(cbx_event handle) { return handle; }

// Of a container of cbx::event or of cudaEvent_t.
template <class Events>
std::vector<cbx_event> handles_of(const Events& events) {
  std::vector<cbx_event> handles;
  handles.reserve(std::size(events));
  for (const auto& one : events) {
    handles.push_back(handle_of(one));
  }
  return handles;
}

}  // namespace detail

// Says which blocks move where. Each side is cbx::in_order, or a view, a buffer, a span or a
// strided view of rank 1, in any space. It holds signed integers of 32 or 64 bits.
class indices {
 public:
  template <class Dst, class Src>
  indices(const Dst& dst, const Src& src) : indices(dst, in_order) {
    const cbx_indices other = describe(src);
    if (numbers_.count != other.count) {
      detail::refuse("cbx::indices: the destination has " + std::to_string(numbers_.count) +
                     " and the source " + std::to_string(other.count));
    }
    numbers_.src = other.dst;
    numbers_.src_stride = other.dst_stride;
    numbers_.src_index_size = other.index_size != numbers_.index_size ? other.index_size : 0;
  }
  template <class Dst>
  indices(const Dst& dst, in_order_t /*src*/) : numbers_(describe(dst)) {}
  template <class Src>
  indices(in_order_t /*dst*/, const Src& src) : numbers_(describe(src)) {
    std::swap(numbers_.dst, numbers_.src);
    std::swap(numbers_.dst_stride, numbers_.src_stride);
  }

  // Takes a container of cbx::event or of cudaEvent_t. The events divide the tensors into equal
  // groups, and each is recorded once its group has arrived.
  template <class Events>
  [[nodiscard]] indices with_events(const Events& events) const {
    indices result = *this;
    result.events_ = std::make_shared<const std::vector<cbx_event>>(detail::handles_of(events));
    result.numbers_.events = result.events_->data();
    result.numbers_.event_count = result.events_->size();
    return result;
  }

  // Takes a view or a buffer of one std::uint32_t, which is set to 1 if an index on the device is
  // out of range.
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
    return describe(numbers.data(), numbers.size(), 0);
  }

  template <class Index, class Space>
  static cbx_indices describe(const strided_view<Index, Space>& numbers) {
    const cbx_view& list = numbers.get();
    if (list.rank != 1 || (list.shape[0] > 1 && list.strides[0] == 0)) {
      detail::refuse("cbx::indices: a strided view must have rank 1, and a stride other than 0");
    }
    return describe(static_cast<const Index*>(list.data), list.shape[0], list.strides[0]);
  }

  template <class Index>
  static cbx_indices describe(const Index* first, std::size_t count, std::ptrdiff_t stride) {
    static_assert(std::is_integral_v<Index> && std::is_signed_v<Index> &&
                      (sizeof(Index) == 4 || sizeof(Index) == 8),
                  "indices are signed integers of 32 or 64 bits");
    return {sizeof(cbx_indices),
            sizeof(Index),
            first,
            nullptr,
            count,
            nullptr,
            nullptr,
            0,
            stride,
            0,
            0};
  }

  cbx_indices numbers_;
  std::shared_ptr<const std::vector<cbx_event>> events_;
};

// Calls cbx_copy_indexed_views.
template <class DstSpace, class SrcSpace>
void copy(const tensor_list<DstSpace, SrcSpace>& tensors, const indices& moved, stream_ref in,
          const options& chosen = {}) {
  const cbx_options asked = tensors.options_for(in, chosen);
  check(cbx_copy_indexed_views(tensors.dsts(), tensors.srcs(), tensors.size(), &moved.get(), &asked,
                               in.get()));
}

template <class DstSpace, class SrcSpace>
[[nodiscard]] std::string explain(const tensor_list<DstSpace, SrcSpace>& tensors,
                                  const indices& moved, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = tensors.options_for(in, chosen);
  return detail::explanation(cbx_copy_indexed_views_explain, tensors.dsts(), tensors.srcs(),
                             tensors.size(), &moved.get(), &asked, in.get());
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
  // Copies every chunk in a view or a buffer of cbx_chunk.
  template <class Chunks, std::enable_if_t<detail::is_memory_v<Chunks>, int> = 0>
  explicit device_list(const Chunks& chunks) : chunks_(chunks.data()), capacity_(chunks.size()) {
    static_assert(can_use_v<executor::gpu, detail::space_of<Chunks>>,
                  "a kernel reads the list, so it cannot be pageable");
  }
  // Copies only the first chunks. `count` is a view or a buffer of one std::uint64_t, which says
  // how many and is read in stream order.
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

// Calls cbx_copy_device_list.
template <class DstSpace, class SrcSpace>
void copy(const device_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  check(cbx_copy_device_list(list.chunks(), list.count(), list.capacity(), &asked, in.get()));
}

}  // namespace cbx
