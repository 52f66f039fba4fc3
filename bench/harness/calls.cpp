#include "harness/calls.hpp"

#include <algorithm>

namespace bench {
namespace {

// Queues the copy once. The report may be null.
using queue_copy = std::function<void(cbx_report*, cbx_stream)>;

// All that a call passes to cbx, but the report and the stream.
struct call_arguments {
  const library* build;
  const workload* load;
  cbx_options options{};
  cbx_indices indices{};
  buffer description = {};  // the list or the indices, if they are on the device
  std::shared_ptr<std::vector<cbx_event>> events = {};
  std::vector<cbx_view> dsts = {};  // the tensors, if they go as views
  std::vector<cbx_view> srcs = {};
  bool fixed = false;

  const cbx_chunk* device_list() const { return reinterpret_cast<cbx_chunk*>(description.get()); }
};

template <class item>
buffer copy_to_device(session& bench, const std::vector<item>& items) {
  buffer copy = bench.buffers.allocate(items.size() * sizeof(item), CBX_SPACE_DEVICE);
  require(cbx_copy_bytes(copy.get(), items.data(), items.size() * sizeof(item), bench.stream()));
  bench.synchronize(bench.stream());
  return copy;
}

std::shared_ptr<std::vector<cbx_event>> make_events(size_t count) {
  const auto destroy = [](std::vector<cbx_event>* all) {
    std::ranges::for_each(*all, cbx_event_destroy);
    delete all;
  };
  std::shared_ptr<std::vector<cbx_event>> made(new std::vector<cbx_event>, destroy);
  while (made->size() < count) {
    require(cbx_event_create(&made->emplace_back()));
  }
  return made;
}

// Each view has `together` of the tensors, which lie one after another.
void describe_as_views(const std::vector<cbx_tensor_pair>& tensors, size_t together,
                       call_arguments& made) {
  for (size_t first = 0; first < tensors.size(); first += together) {
    const cbx_tensor_pair& pair = tensors[first];
    const auto view = [&](const void* data, size_t blocks, size_t stride) {
      return cbx_view{const_cast<void*>(data),
                      pair.block_size,
                      2,
                      {blocks, together},
                      {static_cast<ptrdiff_t>(stride), static_cast<ptrdiff_t>(blocks * stride)}};
    };
    made.dsts.push_back(view(pair.dst, pair.dst_blocks, pair.dst_stride));
    made.srcs.push_back(view(pair.src, pair.src_blocks, pair.src_stride));
  }
}

call_arguments arguments_for(session& bench, const library& build, const workload& load,
                             const call& how) {
  const shape& form = load.form();
  call_arguments made{&build, &load, build.linked() ? bench.forced : cbx_options{}};
  cbx_options& options = made.options;
  options.struct_size = sizeof options;
  if (how.route != CBX_ROUTE_AUTO) {
    options.route = how.route;
  }
  if (how.promised) {
    options.dst_space = form.way.dst;
    options.src_space = form.way.src;
  }
  if (how.graph && options.order == CBX_ORDER_AUTO && form.way.touches(CBX_SPACE_PAGEABLE)) {
    options.order = CBX_ORDER_STREAM;  // A capture refuses pageable memory in the default order.
  }
  if (form.kind == layout::indexed) {
    const int32_t* indices = load.indices().data();
    if (how.device_described) {
      made.description = copy_to_device(bench, load.indices());
      indices = reinterpret_cast<const int32_t*>(made.description.get());
    }
    const size_t count = load.indices().size() / 2;
    made.indices.struct_size = sizeof made.indices;
    made.indices.index_size = sizeof *indices;
    made.indices.dst = indices;
    made.indices.src = indices + count;
    made.indices.count = count;
    made.events = make_events(how.events);
    made.indices.events = how.events != 0 ? made.events->data() : nullptr;
    made.indices.event_count = how.events;
    made.fixed = how.fixed;
    if (how.paired || how.fixed) {
      describe_as_views(load.tensors(), how.paired ? 2 : 1, made);
    }
  } else if (how.device_described) {
    made.description = copy_to_device(bench, load.chunks());
  }
  return made;
}

cbx_status copy_directly(const call_arguments& given, const cbx_options* options,
                         cbx_stream stream) {
  const library& build = *given.build;
  const workload& load = *given.load;
  if (load.form().kind == layout::view) {
    return build.copy_strided(load.dst_views().data(), load.src_views().data(),
                              load.dst_views().size(), options, stream);
  }
  if (!given.dsts.empty()) {
    return cbx_copy_indexed_views(given.dsts.data(), given.srcs.data(), given.dsts.size(),
                                  &given.indices, options, stream);
  }
  if (load.form().kind == layout::indexed) {
    return build.copy_indexed(load.tensors().data(), load.tensors().size(), &given.indices, options,
                              stream);
  }
  const size_t count = load.chunks().size();
  return given.description
             ? build.copy_device_list(given.device_list(), nullptr, count, options, stream)
             : build.copy_bytes_ex(load.chunks().data(), count, options, stream);
}

cbx_status create_plan(const call_arguments& given, cbx_stream stream, cbx_plan** plan) {
  const library& build = *given.build;
  const workload& load = *given.load;
  const cbx_options* options = &given.options;
  if (load.form().kind == layout::view) {
    return build.plan_create_strided(load.dst_views().data(), load.src_views().data(),
                                     load.dst_views().size(), options, stream, plan);
  }
  if (!given.dsts.empty()) {
    return cbx_plan_create_indexed_views(given.dsts.data(), given.srcs.data(), given.dsts.size(),
                                         given.fixed ? &given.indices : nullptr, options, stream,
                                         plan);
  }
  if (load.form().kind == layout::indexed) {
    return build.plan_create_indexed(load.tensors().data(), load.tensors().size(), options, stream,
                                     plan);
  }
  const size_t count = load.chunks().size();
  return given.description ? build.plan_create_device_list(given.device_list(), nullptr, count,
                                                           options, stream, plan)
                           : build.plan_create(load.chunks().data(), count, options, stream, plan);
}

// A call that needs no options passes none, as most programs do.
queue_copy direct_call(const call_arguments& given, bool single_range) {
  const cbx_options& set = given.options;
  const bool plain = (set.order | set.dst_space | set.route | set.flags) == 0;
  return [given, plain, single_range](cbx_report* report, cbx_stream stream) {
    const library& build = *given.build;
    if (!plain || report != nullptr) {
      cbx_options options = given.options;
      options.report = report;
      build.require(copy_directly(given, &options, stream));
    } else if (single_range) {
      const cbx_chunk& only = given.load->chunks()[0];
      build.require(build.copy_bytes(only.dst, only.src, only.size, stream));
    } else {
      build.require(copy_directly(given, nullptr, stream));
    }
  };
}

queue_copy planned_call(const call_arguments& given, cbx_stream context) {
  cbx_plan* made = nullptr;
  given.build->require(create_plan(given, context, &made));
  const std::shared_ptr<cbx_plan> plan(made, given.build->plan_destroy);
  return [given, plan](cbx_report* report, cbx_stream stream) {
    const library& build = *given.build;
    build.require(given.indices.count != 0 && !given.fixed
                      ? build.plan_launch_indexed(plan.get(), &given.indices, report, stream)
                      : build.plan_launch(plan.get(), report, stream));
  };
}

cbx_report report_of(const queue_copy& queue, cbx_stream stream) {
  cbx_report report{};
  report.struct_size = sizeof report;
  queue(&report, stream);
  return report;
}

}  // namespace

std::function<void()> capture(cbx_stream captured, const std::function<void()>& queue,
                              cbx_stream replayed) {
  auto* const stream = static_cast<cudaStream_t>(captured);
  cudaGraph_t graph = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  try {
    queue();
  } catch (...) {
    cudaStreamEndCapture(stream, &graph);  // Later rows need the stream.
    cudaGraphDestroy(graph);
    throw;
  }
  require(cudaStreamEndCapture(stream, &graph));
  const std::shared_ptr<CUgraph_st> owned(graph, cudaGraphDestroy);
  cudaGraphExec_t made = nullptr;
  require(cudaGraphInstantiate(&made, graph, 0));
  return [executable = std::shared_ptr<CUgraphExec_st>(made, cudaGraphExecDestroy), replayed] {
    require(cudaGraphLaunch(executable.get(), static_cast<cudaStream_t>(replayed)));
  };
}

contender cbx_entry(session& bench, const library& build, workload& load, const call& how) {
  cbx_stream stream = bench.stream();
  const call_arguments given = arguments_for(bench, build, load, how);
  const queue_copy queue =
      how.plan ? planned_call(given, stream) : direct_call(given, how.single_range);
  contender entry = load.entry(build.label(how.name), build.linked(), stream,
                               [queue, stream] { queue(nullptr, stream); });
  entry.report = [queue, stream] { return report_of(queue, stream); };
  if (how.graph) {
    // The legacy default stream cannot capture.
    cbx_stream captured = bench.stream_of(stream_kind::non_blocking);
    cbx_report report{};
    const auto queue_once = [&] { report = report_of(queue, captured); };
    entry.run = capture(captured, queue_once, stream);
    entry.report = [report, kept_for_the_graph = queue] { return report; };
  }
  return entry;
}

std::vector<contender> cbx_entries(session& bench, workload& load, const std::vector<call>& calls) {
  std::vector<contender> entries;
  for (const call& how : calls) {
    for (const library& build : bench.libraries) {
      const bool linked_only = how.events != 0 || how.paired || how.fixed;
      if ((bench.gpu() || !how.graph) && (build.linked() || !linked_only)) {
        entries.push_back(cbx_entry(bench, build, load, how));
      }
    }
  }
  return entries;
}

}  // namespace bench
