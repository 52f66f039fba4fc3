#include "shapes/rig.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace cbx::test {
namespace {

std::uint8_t* model_of(std::map<memory, buffer>& buffers, const void* at, std::size_t size) {
  for (auto& [kind, one] : buffers) {
    const std::size_t offset = device_pointer(at) - device_pointer(one.at(0));
    if (offset < one.size() && size <= one.size() - offset) {
      return one.model().data() + offset;
    }
  }
  throw std::logic_error("the test names memory outside its buffers");
}

std::size_t elements_of(const cbx_view& view) {
  std::size_t count = 1;
  for (std::size_t i = 0; i < view.rank; ++i) {
    count *= view.shape[i];
  }
  return view.element_size != 0 ? count : 0;
}

const char* element_at(const cbx_view& view, std::size_t number) {
  std::ptrdiff_t offset = 0;
  for (std::size_t i = 0; i < view.rank; ++i) {
    offset += static_cast<std::ptrdiff_t>(number % view.shape[i]) * view.strides[i];
    number /= view.shape[i];
  }
  return static_cast<const char*>(view.data) + offset;
}

// Its gaps hold an index that is out of range.
struct stored_list {
  std::shared_ptr<block> memory;
  const std::uint8_t* first = nullptr;
  std::ptrdiff_t stride = 0;

  stored_list(const index_list& list, std::size_t size) {
    if (list.values.empty()) {
      return;
    }
    const std::size_t pitch = static_cast<std::size_t>(std::abs(list.step)) * size;
    const std::size_t last = (list.values.size() - 1) * pitch;
    std::vector<std::uint8_t> bytes(last + size, UINT8_MAX);
    for (std::size_t i = 0; i < list.values.size(); ++i) {
      std::memcpy(&bytes[list.step < 0 ? last - i * pitch : i * pitch], &list.values[i], size);
    }
    memory = block_of(list.where, bytes);
    first = memory->at(list.step < 0 ? last : 0);
    stride = list.step != 1 ? list.step * static_cast<std::ptrdiff_t>(size) : 0;
  }
};

const std::uint8_t* start_of(const std::shared_ptr<block>& held) {
  return held ? held->at(0) : nullptr;
}

void move_view(stage& on, const cbx_view& dst, const cbx_view& src) {
  for (std::size_t i = 0, count = elements_of(dst); i < count; ++i) {
    on.move(element_at(dst, i), element_at(src, i), dst.element_size);
  }
}

cbx_view block_in(cbx_view tensor, std::size_t index) {
  tensor.data =
      static_cast<char*>(tensor.data) + static_cast<std::ptrdiff_t>(index) * tensor.strides[0];
  tensor.shape[0] = 1;
  return tensor;
}

// What both forms of an indexed copy share. `lists` receives the indices, without their events.
shape indexed_shape(stage& on, std::vector<cbx_view> dsts, std::vector<cbx_view> srcs,
                    const indexing& indices, std::function<cbx_indices()>& lists) {
  const std::size_t src_size =
      indices.src_index_size != 0 ? indices.src_index_size : indices.index_size;
  lists = [indices, dst = stored_list(indices.dst, indices.index_size),
           src = stored_list(indices.src, src_size)] {
    cbx_indices given = indices_of(indices.index_size, dst.first, src.first, indices.count);
    given.status = indices.status;
    given.dst_stride = dst.stride;
    given.src_stride = src.stride;
    given.src_index_size = indices.src_index_size;
    return given;
  };
  shape made;
  made.name = std::to_string(dsts.size()) + " tensors, " + std::to_string(indices.count) +
              (indices.fixed ? " fixed" : "") + " indices in " + name_of(indices.dst.where) +
              " and " + name_of(indices.src.where) + ", " + std::to_string(indices.events) +
              " events";
  made.events = std::make_shared<event_list>(indices.events);
  const auto at_launch = [lists, events = made.events, fixed = indices.fixed] {
    return events->added_to(fixed ? indices_of(0, nullptr, nullptr, 0) : lists());
  };
  if (!indices.fixed || indices.events != 0) {
    made.launch = [=](const cbx_plan* plan, cbx_report* report, cbx_stream in) {
      const cbx_indices given = at_launch();
      return cbx_plan_launch_indexed(plan, &given, report, in);
    };
    made.explain_plan = [=](const cbx_plan* plan, auto... rest) {
      const cbx_indices given = at_launch();
      return cbx_plan_explain(plan, &given, rest...);
    };
  }
  made.expect = [&on, indices, dsts = std::move(dsts), srcs = std::move(srcs)] {
    const auto index = [](const index_list& list, std::size_t i) {
      return list.values.empty() ? i : static_cast<std::size_t>(list.values[i]);
    };
    for (std::size_t n = 0; n < dsts.size(); ++n) {
      for (std::size_t i = 0; i < indices.count; ++i) {
        const std::size_t to = index(indices.dst, i);
        const std::size_t from = index(indices.src, i);
        if (to < dsts[n].shape[0] && from < srcs[n].shape[0]) {
          move_view(on, block_in(dsts[n], to), block_in(srcs[n], from));
        }
      }
    }
  };
  return made;
}

void move_chunks(stage& on, std::span<const cbx_chunk> chunks) {
  for (const cbx_chunk& one : chunks) {
    on.move(one.dst, one.src, one.size);
  }
}

}  // namespace

void stage::move(const void* dst, const void* src, std::size_t size) {
  if (size != 0) {
    std::memcpy(model_of(dsts_, dst, size), model_of(srcs_, src, size), size);
  }
}

void stage::scramble_sources(const std::function<bool(memory)>& which) {
  for (auto& [kind, one] : srcs_) {
    if (!which || which(kind)) {
      one.scramble();
    }
  }
}

void stage::scramble_destinations() {
  for (auto& [kind, one] : dsts_) {
    one.scramble();
  }
}

std::string stage::mismatch() const {
  for (const auto* side : {&dsts_, &srcs_}) {
    for (const auto& [kind, one] : *side) {
      if (const std::string wrong = one.mismatch(); !wrong.empty()) {
        return name_of(kind) + ((side == &dsts_ ? " destination: " : " source: ") + wrong);
      }
    }
  }
  return "";
}

plan_owner shape::plan(const how& way, cbx_stream in) const {
  const cbx_options options = way.options();
  cbx_plan* made = nullptr;
  check_cbx(make_plan(&options, in, &made));
  return plan_owner(made);
}

shape of_chunks(stage& on, std::vector<cbx_chunk> chunks) {
  shape made;
  made.name = std::to_string(chunks.size()) + " chunks";
  made.elements = chunks.size();
  made.copy = [=](const cbx_options* options, cbx_stream in) {
    return cbx_copy_bytes_ex(chunks.data(), chunks.size(), options, in);
  };
  made.explain = [=](auto... rest) {
    return cbx_copy_explain(chunks.data(), chunks.size(), rest...);
  };
  // The list is wiped once the plan is made, since a caller may free it then.
  made.make_plan = [=, list = chunks](const cbx_options* options, cbx_stream in,
                                      cbx_plan** plan) mutable {
    std::copy(chunks.begin(), chunks.end(), list.begin());
    const cbx_status status = cbx_plan_create(list.data(), list.size(), options, in, plan);
    std::fill(list.begin(), list.end(), cbx_chunk{});
    return status;
  };
  made.expect = [&on, chunks = std::move(chunks)] { move_chunks(on, chunks); };
  return made;
}

shape of_views(stage& on, std::vector<cbx_view> dsts, std::vector<cbx_view> srcs) {
  shape made;
  made.name = std::to_string(dsts.size()) + " views";
  for (const cbx_view& view : dsts) {
    made.elements += view.rank <= CBX_MAX_RANK ? elements_of(view) : 0;
  }
  made.copy = [=](const cbx_options* options, cbx_stream in) {
    return cbx_copy_strided(dsts.data(), srcs.data(), dsts.size(), options, in);
  };
  made.make_plan = [=](const cbx_options* options, cbx_stream in, cbx_plan** plan) {
    return cbx_plan_create_strided(dsts.data(), srcs.data(), dsts.size(), options, in, plan);
  };
  made.explain = [=](auto... rest) {
    return cbx_copy_strided_explain(dsts.data(), srcs.data(), dsts.size(), rest...);
  };
  made.expect = [&on, dsts = std::move(dsts), srcs = std::move(srcs)] {
    for (std::size_t n = 0; n < dsts.size(); ++n) {
      move_view(on, dsts[n], srcs[n]);
    }
  };
  return made;
}

std::vector<std::int64_t> shuffled(std::size_t count, std::size_t blocks, unsigned seed) {
  std::vector<std::int64_t> values(blocks);
  std::iota(values.begin(), values.end(), 0);
  std::shuffle(values.begin(), values.end(), std::mt19937(seed));
  values.resize(count);
  return values;
}

cbx_indices indices_of(std::uint32_t index_size, const void* dst, const void* src,
                       std::size_t count) {
  return {sizeof(cbx_indices), index_size, dst, src, count, nullptr, nullptr, 0, 0, 0, 0};
}

event_list::event_list(std::size_t count) : handles_(count) {
  for (cbx_event& one : handles_) {
    check_cbx(cbx_event_create(&one));
    cleanup_.add([one] { check_cbx(cbx_event_destroy(one)); });
  }
}

cbx_indices event_list::added_to(cbx_indices indices) const {
  indices.events = handles_.data();
  indices.event_count = handles_.size();
  return indices;
}

shape of_tensors(stage& on, std::vector<cbx_tensor_pair> tensors, const indexing& indices) {
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (const cbx_tensor_pair& pair : tensors) {
    dsts.push_back(view_of(pair.dst, pair.block_size, {pair.dst_blocks},
                           {static_cast<std::ptrdiff_t>(pair.dst_stride)}));
    srcs.push_back(view_of(const_cast<void*>(pair.src), pair.block_size, {pair.src_blocks},
                           {static_cast<std::ptrdiff_t>(pair.src_stride)}));
  }
  std::function<cbx_indices()> lists;
  shape made = indexed_shape(on, dsts, srcs, indices, lists);
  made.elements = tensors.size() * indices.count;
  made.copy = [=, events = made.events](const cbx_options* options, cbx_stream in) {
    const cbx_indices given = events->added_to(lists());
    return cbx_copy_indexed(tensors.data(), tensors.size(), &given, options, in);
  };
  made.explain = [=, events = made.events](auto... rest) {
    const cbx_indices given = events->added_to(lists());
    return cbx_copy_indexed_explain(tensors.data(), tensors.size(), &given, rest...);
  };
  made.make_plan = [tensors = std::move(tensors)](auto... rest) {
    return cbx_plan_create_indexed(tensors.data(), tensors.size(), rest...);
  };
  return made;
}

shape of_indexed_views(stage& on, std::vector<cbx_view> dsts, std::vector<cbx_view> srcs,
                       const indexing& indices) {
  std::function<cbx_indices()> lists;
  shape made = indexed_shape(on, dsts, srcs, indices, lists);
  for (const cbx_view& view : dsts) {
    made.elements += indices.count * elements_of(block_in(view, 0));
  }
  made.copy = [=, events = made.events](const cbx_options* options, cbx_stream in) {
    const cbx_indices given = events->added_to(lists());
    return cbx_copy_indexed_views(dsts.data(), srcs.data(), dsts.size(), &given, options, in);
  };
  made.explain = [=, events = made.events](auto... rest) {
    const cbx_indices given = events->added_to(lists());
    return cbx_copy_indexed_views_explain(dsts.data(), srcs.data(), dsts.size(), &given, rest...);
  };
  made.make_plan = [lists, fixed = indices.fixed, dsts = std::move(dsts),
                    srcs = std::move(srcs)](auto... rest) {
    const cbx_indices given = lists();
    return cbx_plan_create_indexed_views(dsts.data(), srcs.data(), dsts.size(),
                                         fixed ? &given : nullptr, rest...);
  };
  return made;
}

shape of_device_list(stage& on, const std::vector<cbx_chunk>& chunks,
                     std::optional<std::uint64_t> count, memory where) {
  const auto list = block_of(where, chunks);
  const auto counter = count ? block_of(where, std::vector{*count}) : nullptr;
  const std::size_t capacity = chunks.size();
  const auto arguments = [=] {
    return std::pair(reinterpret_cast<const cbx_chunk*>(start_of(list)),
                     reinterpret_cast<const std::uint64_t*>(start_of(counter)));
  };
  shape made;
  made.elements = std::min<std::size_t>(count.value_or(capacity), capacity);
  made.name = std::to_string(made.elements) + " chunks listed in " + name_of(where);
  made.copy = [=](const cbx_options* options, cbx_stream in) {
    return cbx_copy_device_list(arguments().first, arguments().second, capacity, options, in);
  };
  made.make_plan = [=](const cbx_options* options, cbx_stream in, cbx_plan** plan) {
    return cbx_plan_create_device_list(arguments().first, arguments().second, capacity, options, in,
                                       plan);
  };
  made.expect = [&on, chunks, used = made.elements] { move_chunks(on, {chunks.data(), used}); };
  return made;
}

cbx_view view_of(void* data, std::size_t element_size, const std::vector<std::size_t>& shape,
                 const std::vector<std::ptrdiff_t>& strides) {
  cbx_view view{data, element_size, shape.size(), {}, {}};
  std::copy(shape.begin(), shape.end(), view.shape);
  std::copy(strides.begin(), strides.end(), view.strides);
  return view;
}

void check_arrival(stage& on, const shape& what, const stream& in) {
  in.sync();
  what.expect();
  if (const std::string wrong = on.mismatch(); !wrong.empty()) {
    throw std::runtime_error(what.name + ": " + wrong);
  }
}

cbx_report verify(stage& on, const shape& what, const how& way, const stream& in) {
  on.scramble_sources();
  cbx_report report{};
  report.struct_size = sizeof report;
  const cbx_options options = way.options(&report);
  check_cbx(what.copy(&options, in));
  check_arrival(on, what, in);
  return report;
}

bool kernels_load() { return (capabilities().routes & bit(CBX_ROUTE_KERNEL)) != 0; }

}  // namespace cbx::test
