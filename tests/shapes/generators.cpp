#include "shapes/generators.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cbx::test {

std::size_t generator::up_to(std::size_t most) {
  most = std::max<std::size_t>(most, 1);
  const std::size_t top = std::max<std::size_t>(most >> below(std::bit_width(most)), 1);
  return top - below((top + 1) / 2);
}

std::size_t generator::element_size(std::size_t most) {
  return below(2) == 0 ? std::bit_floor(up_to(most)) : up_to(most);
}

// Often at an end, where a stray access faults, or aligned as real arrays are.
std::size_t generator::offset_in(std::size_t slack) {
  const std::size_t any = below(slack + 1);
  const std::size_t choices[] = {0, slack, any, any / 8 * 8, any / 128 * 128};
  return choices[below(std::size(choices))];
}

std::vector<generator::plot> generator::plots(std::size_t count) {
  count = std::max(count, ways_.size());
  const std::size_t size = on_.size() / count;
  std::vector<plot> all;
  for (std::size_t i = 0; i < count; ++i) {
    const direction way = ways_[i % ways_.size()];
    all.push_back(
        {on_.dst(way.to).at(i * size), on_.src(way.from).at((count - 1 - i) * size), size});
  }
  std::shuffle(all.begin(), all.end(), random_);
  return all;
}

std::vector<cbx_chunk> generator::list() {
  const std::vector<plot> all = plots(up_to(most_elements_));
  const std::size_t common = below(2) == 0 ? element_size(all[0].size) : 0;
  std::vector<cbx_chunk> chunks;
  for (const plot& one : all) {
    const std::size_t size = common != 0 ? common : up_to(one.size);
    chunks.push_back(
        {one.dst + offset_in(one.size - size), one.src + offset_in(one.size - size), size});
    if (below(20) == 0) {
      chunks.push_back({});
    }
  }
  return chunks;
}

shape generator::chunks() { return of_chunks(on_, list()); }

shape generator::device_list() {
  const std::vector<cbx_chunk> chunks = list();
  const std::optional<std::uint64_t> counts[] = {std::nullopt, below(chunks.size() + 1),
                                                 chunks.size(), UINT64_MAX};
  const std::optional<std::uint64_t> count = counts[below(std::size(counts))];
  return of_device_list(on_, chunks, count, four_spaces[1 + below(3)]);
}

// Gives a view strides and a place. False if it does not fit.
bool generator::lay_out(cbx_view& view, std::uint8_t* start, std::size_t room, bool is_source,
                        bool permuted) {
  std::vector<std::size_t> order(view.rank);
  std::iota(order.begin(), order.end(), 0);
  if (permuted || below(3) == 0) {
    std::shuffle(order.begin(), order.end(), random_);
  }
  std::size_t step = view.element_size;
  std::size_t span = view.element_size;
  std::size_t before = 0;
  for (const std::size_t axis : order) {
    if (below(std::max<std::size_t>(view.rank, 2)) == 0) {
      step += below(2) == 0 ? step : up_to(step);
    }
    const std::size_t stride = is_source && below(10) == 0 ? below(step) * below(2) : step;
    const std::size_t reach = stride * (view.shape[axis] - 1);
    const bool backwards = below(5) == 0;
    view.strides[axis] = static_cast<std::ptrdiff_t>(stride) * (backwards ? -1 : 1);
    before += backwards ? reach : 0;
    span += reach;
    step *= view.shape[axis];
  }
  if (span > room) {
    return false;
  }
  const std::size_t offset = offset_in(room - span);
  // Real arrays are mostly aligned to their elements.
  const std::size_t skew = permuted && below(4) != 0 ? device_pointer(start + offset) % 4 : 0;
  view.data = start + (offset - std::min(offset, skew)) + before;
  return true;
}

void generator::draw_shape(cbx_view& dst, std::size_t first, std::size_t most_elements,
                           std::size_t room) {
  dst.rank = below(6) == 0 ? first + below(CBX_MAX_RANK + 1 - first) : 1 + below(4);
  std::size_t elements = 1;
  for (std::size_t i = first; i < dst.rank; ++i) {
    const std::size_t left = most_elements / elements;
    dst.shape[i] = dst.rank > 4 ? std::min<std::size_t>(left, 1 + below(3)) : up_to(left);
    elements *= dst.shape[i];
  }
  std::shuffle(dst.shape + first, dst.shape + dst.rank, random_);
  dst.element_size = element_size(room / elements);
}

shape generator::views() {
  const std::vector<plot> all = plots(below(8) == 0 ? 60 + below(40) : up_to(6));
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (const plot& one : all) {
    cbx_view dst{};
    cbx_view src{};
    do {
      draw_shape(dst, 0, std::max<std::size_t>(most_elements_ / all.size(), 16), one.size);
      src = dst;
    } while (!lay_out(dst, one.dst, one.size, false) || !lay_out(src, one.src, one.size, true));
    dsts.push_back(dst);
    srcs.push_back(src);
    if (below(10) == 0) {
      dsts.push_back(view_of(nullptr, 8, {3, 0}, {0, 0}));
      srcs.push_back(dsts.back());
    }
  }
  return of_views(on_, dsts, srcs);
}

index_list generator::indices(std::size_t count, std::size_t blocks, bool distinct,
                              bool on_device) {
  index_list list{{}, four_spaces[(on_device ? 2 : 0) + below(2)]};
  if (!on_device && below(4) == 0) {
    return list;
  }
  constexpr std::ptrdiff_t steps[] = {1, 1, 1, 2, 5, -1, -3};
  list.step = steps[below(std::size(steps))];
  list.values.resize(blocks);
  std::iota(list.values.begin(), list.values.end(), 0);
  if (below(4) != 0) {
    std::shuffle(list.values.begin(), list.values.end(), random_);
  }
  list.values.resize(count);
  for (std::int64_t& value : list.values) {
    value = !distinct && below(4) == 0 ? list.values[0] : value;
  }
  return list;
}

indexing generator::draw_indexing(std::size_t count, std::size_t dst_blocks, std::size_t src_blocks,
                                  std::size_t tensors, bool on_device) {
  const std::size_t sides = on_device ? 1 + below(3) : 0;
  indexing made{indices(count, dst_blocks, true, (sides & 1) != 0),
                indices(count, src_blocks, false, (sides & 2) != 0), count,
                below(2) == 0 ? 4U : 8U};
  made.src_index_size = static_cast<std::uint32_t>(4 * below(3));
  made.events = below(3) == 0 ? std::gcd(tensors, below(tensors) + 1) : 0;
  return made;
}

shape generator::indexed_views(bool on_device) {
  const std::vector<plot> all = plots(up_to(12));
  const std::size_t most = std::max<std::size_t>(most_elements_ / all.size(), 16);
  const std::size_t count = up_to(std::min(most, all[0].size / 16));
  const std::size_t dst_blocks = count + below(count);
  const std::size_t src_blocks = count + below(count);
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (const plot& one : all) {
    cbx_view dst{};
    cbx_view src{};
    do {
      draw_shape(dst, 1, most / count, one.size / std::max(dst_blocks, src_blocks));
      src = dst;
      dst.shape[0] = dst_blocks;
      src.shape[0] = src_blocks;
    } while (!lay_out(dst, one.dst, one.size, false) || !lay_out(src, one.src, one.size, true));
    dsts.push_back(dst);
    srcs.push_back(src);
    if (below(10) == 0) {
      dsts.push_back(view_of(nullptr, 8, {3, 0}, {0, 0}));
      srcs.push_back(dsts.back());
    }
  }
  indexing lists = draw_indexing(count, dst_blocks, src_blocks, dsts.size(), on_device);
  lists.fixed = below(2) == 0;
  return of_indexed_views(on_, dsts, srcs, lists);
}

shape generator::permutations(bool indexed, bool on_device) {
  const std::vector<plot> all = plots(up_to(3));
  const std::size_t count = indexed ? up_to(20) : 1;
  const std::size_t blocks = count + below(count);
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (const plot& one : all) {
    cbx_view dst{};
    cbx_view src{};
    do {
      constexpr std::size_t sizes[] = {1, 1, 2, 2, 4, 3, 6};
      dst.element_size = sizes[below(std::size(sizes))];
      dst.rank = 3 + below(4);
      dst.shape[0] = blocks;
      std::size_t left =
          std::min(most_elements_ / all.size(), one.size / dst.element_size) / blocks;
      for (std::size_t i = 1; i < dst.rank; left /= dst.shape[i++]) {
        left = std::max<std::size_t>(left, 1);
        const std::size_t extent = i + 1 == dst.rank ? left - below(left) / 2 : up_to(left);
        dst.shape[i] = below(3) == 0 ? std::bit_floor(extent) : extent;
      }
      src = dst;
    } while (!lay_out(dst, one.dst, one.size, false, true) ||
             !lay_out(src, one.src, one.size, true, true));
    dsts.push_back(dst);
    srcs.push_back(src);
  }
  if (!indexed) {
    return of_views(on_, dsts, srcs);
  }
  indexing lists = draw_indexing(count, blocks, blocks, dsts.size(), on_device);
  lists.fixed = below(2) == 0;
  return of_indexed_views(on_, dsts, srcs, lists);
}

shape generator::tensors(bool on_device) {
  const std::vector<plot> all = plots(up_to(40));
  const std::size_t count = up_to(std::min(most_elements_ / all.size(), all[0].size / 2));
  const std::size_t dst_blocks = count + below(count);
  const std::size_t src_blocks = count + below(count);
  std::vector<cbx_tensor_pair> tensors;
  for (const plot& one : all) {
    const std::size_t widest = one.size / std::max(dst_blocks, src_blocks);
    const std::size_t size = element_size(widest);
    const std::size_t dst_stride = size + below(2) * below(widest - size + 1);
    const std::size_t src_stride = below(2) == 0 ? size : below(widest + 1);
    tensors.push_back({one.dst + offset_in(one.size - (dst_blocks - 1) * dst_stride - size),
                       one.src + offset_in(one.size - (src_blocks - 1) * src_stride - size), size,
                       dst_stride, src_stride, dst_blocks, src_blocks});
    if (below(20) == 0) {
      tensors.push_back({});
    }
  }
  return of_tensors(on_, tensors,
                    draw_indexing(count, dst_blocks, src_blocks, tensors.size(), on_device));
}

}  // namespace cbx::test
