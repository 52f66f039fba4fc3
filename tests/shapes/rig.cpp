#include "shapes/rig.hpp"

#include <algorithm>
#include <cstring>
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

std::shared_ptr<block> stored(const index_list& list, std::uint32_t index_size) {
  if (list.values.empty()) {
    return nullptr;
  }
  std::vector<std::int32_t> narrow;
  narrow.reserve(list.values.size());
  for (const std::int64_t value : list.values) {
    narrow.push_back(static_cast<std::int32_t>(value));
  }
  return index_size == 8 ? block_of(list.where, list.values) : block_of(list.where, narrow);
}

const std::uint8_t* start_of(const std::shared_ptr<block>& held) {
  return held ? held->at(0) : nullptr;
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
      for (std::size_t i = 0, count = elements_of(dsts[n]); i < count; ++i) {
        on.move(element_at(dsts[n], i), element_at(srcs[n], i), dsts[n].element_size);
      }
    }
  };
  return made;
}

shape of_tensors(stage& on, std::vector<cbx_tensor_pair> tensors, const indexing& indices) {
  const auto lists = [indices, dst = stored(indices.dst, indices.index_size),
                      src = stored(indices.src, indices.index_size)] {
    return cbx_indices{sizeof(cbx_indices), indices.index_size, start_of(dst),
                       start_of(src),       indices.count,      indices.status};
  };
  shape made;
  made.name = std::to_string(tensors.size()) + " tensors, " + std::to_string(indices.count) +
              " indices in " + name_of(indices.dst.where) + " and " + name_of(indices.src.where);
  made.elements = tensors.size() * indices.count;
  made.copy = [=](const cbx_options* options, cbx_stream in) {
    const cbx_indices given = lists();
    return cbx_copy_indexed(tensors.data(), tensors.size(), &given, options, in);
  };
  made.make_plan = [=](const cbx_options* options, cbx_stream in, cbx_plan** plan) {
    return cbx_plan_create_indexed(tensors.data(), tensors.size(), options, in, plan);
  };
  made.launch = [=](const cbx_plan* plan, cbx_report* report, cbx_stream in) {
    const cbx_indices given = lists();
    return cbx_plan_launch_indexed(plan, &given, report, in);
  };
  made.explain = [=](auto... rest) {
    const cbx_indices given = lists();
    return cbx_copy_indexed_explain(tensors.data(), tensors.size(), &given, rest...);
  };
  made.explain_plan = [=](const cbx_plan* plan, auto... rest) {
    const cbx_indices given = lists();
    return cbx_plan_explain(plan, &given, rest...);
  };
  made.expect = [&on, indices, tensors = std::move(tensors)] {
    const auto index = [](const index_list& list, std::size_t i) {
      return list.values.empty() ? i : static_cast<std::size_t>(list.values[i]);
    };
    for (const cbx_tensor_pair& pair : tensors) {
      for (std::size_t i = 0; i < indices.count; ++i) {
        const std::size_t to = index(indices.dst, i);
        const std::size_t from = index(indices.src, i);
        if (to < pair.dst_blocks && from < pair.src_blocks && pair.block_size != 0) {
          on.move(static_cast<char*>(pair.dst) + to * pair.dst_stride,
                  static_cast<const char*>(pair.src) + from * pair.src_stride, pair.block_size);
        }
      }
    }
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
