// Capture, graphs and user objects.
#include <sys/mman.h>

#include <utility>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

struct executable {
  std::shared_ptr<graph> contents;
  point last_launch;
};

// The references that the program holds; each graph holds `object` itself.
struct user_references {
  std::shared_ptr<void> object;
  unsigned count = 0;
};

struct graph_tables {
  handle_table<CUgraph, graph> graphs;
  handle_table<CUgraphExec, executable> executables;
  handle_table<CUuserObject, user_references> user_objects;
};

graph_tables& tables() {
  static auto& only = *new graph_tables;
  return only;
}

void exchange_mode(CUstreamCaptureMode* mode) { std::swap(*mode, this_thread().capture_mode); }

void begin_capture(CUstream handle, CUstreamCaptureMode mode) {
  require(!is_legacy(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  stream& origin = *stream_of(handle);
  require(!origin.capturing, CUDA_ERROR_ILLEGAL_STATE);
  const auto recorded = std::make_shared<graph>();
  origin.capturing =
      std::make_shared<capture>(capture{recorded, tables().graphs.add(recorded), &origin, mode,
                                        this_thread().id, ++driver().last_id});
  driver().captures.push_back(origin.capturing);
}

void end_capture(CUstream handle, CUgraph* result) {
  stream& origin = *stream_of(handle);
  const std::shared_ptr<capture> ended = origin.capturing;
  require(ended != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(ended->origin == &origin, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  origin.capturing.reset();
  for (const auto& [joined_handle, joined] : driver().streams.objects) {
    if (joined->capturing == ended) {
      joined->capturing.reset();
    }
  }
  std::erase(driver().captures, ended);
  ended->ended = true;
  ended->recorded.reset();
  *result = ended->invalidated ? nullptr : ended->handle;
  if (ended->invalidated) {
    tables().graphs.remove(ended->handle);
    throw refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  }
}

void is_capturing(CUstream handle, CUstreamCaptureStatus* status) {
  const stream& target = *stream_of(handle);
  require(implicit_capture(target) == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!target.capturing) {
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
  } else {
    *status = target.capturing->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                            : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }
}

void get_capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                      CUgraph* recorded, const CUgraphNode** /*dependencies*/,
                      std::size_t* /*dependency_count*/) {
  is_capturing(handle, status);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    return;
  }
  const capture& active = *stream_of(handle)->capturing;
  if (id != nullptr) {
    *id = active.id;
  }
  if (recorded != nullptr) {
    *recorded = active.handle;
  }
}

void get_nodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
  require(nodes == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  *count = 0;
  for (const operation& node : tables().graphs.at(handle)->nodes) {
    *count += node.kind != operation::marker ? 1 : 0;
  }
}

void clone(CUgraph* copy, CUgraph original) {
  *copy = tables().graphs.add(std::make_shared<graph>(*tables().graphs.at(original)));
}

void destroy_graph(CUgraph handle) { tables().graphs.remove(handle); }

void instantiate(CUgraphExec* handle, CUgraph source, unsigned long long /*flags*/) {
  const auto contents = std::make_shared<graph>(*tables().graphs.at(source));
  *handle = tables().executables.add(std::make_shared<executable>(executable{contents, {}}));
}

void destroy_executable(CUgraphExec handle) { tables().executables.remove(handle); }

void graph_launch(CUgraphExec handle, CUstream in) {
  const std::shared_ptr<executable> launched = tables().executables.at(handle);
  const std::shared_ptr<stream> to = stream_of(in);
  check_not_capturing(*to);
  for (const allocation& memory : launched->contents->allocations) {
    mprotect(bytes_at(memory.begin), memory.size, PROT_READ | PROT_WRITE);
    driver().allocations.emplace(memory.begin, memory);
  }
  submit(to, {.after = {launched->last_launch}});
  for (const operation& node : launched->contents->nodes) {
    submit(to, node);
  }
  submit(to, {.keeps = launched->contents});
  launched->last_launch = tail_of(to);
}

void create_user_object(CUuserObject* handle, void* data, CUhostFn destroy, unsigned count,
                        unsigned flags) {
  require(destroy != nullptr && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  ++driver().user_objects;
  const std::shared_ptr<void> object(data, [destroy](void* last) {
    run_later([=] {
      destroy(last);
      const std::lock_guard lock(driver().mutex);
      --driver().user_objects;
    });
  });
  *handle =
      tables().user_objects.add(std::make_shared<user_references>(user_references{object, count}));
}

void release_user_object(CUuserObject handle, unsigned count) {
  user_references& held = *tables().user_objects.at(handle);
  require(count > 0 && count <= held.count);
  held.count -= count;
  if (held.count == 0) {
    tables().user_objects.remove(handle);
  }
}

void retain_user_object(CUgraph owner, CUuserObject handle, unsigned count, unsigned flags) {
  tables().graphs.at(owner)->user_objects.push_back(tables().user_objects.at(handle)->object);
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) {
    release_user_object(handle, count);
  }
}

const entry_points graph_entries = {
    STAND_IN(cuThreadExchangeStreamCaptureMode, 10010, exchange_mode),
    STAND_IN(cuStreamBeginCapture, 10010, begin_capture),
    STAND_IN(cuStreamEndCapture, 10000, end_capture),
    STAND_IN(cuStreamIsCapturing, 10000, is_capturing),
    STAND_IN(cuStreamGetCaptureInfo, 11030, get_capture_info),
    STAND_IN(cuGraphGetNodes, 10000, get_nodes),
    STAND_IN(cuGraphClone, 10000, clone),
    STAND_IN(cuGraphDestroy, 10000, destroy_graph),
    STAND_IN(cuGraphInstantiateWithFlags, 11040, instantiate),
    STAND_IN(cuGraphExecDestroy, 10000, destroy_executable),
    STAND_IN(cuGraphLaunch, 10000, graph_launch),
    STAND_IN(cuUserObjectCreate, 11030, create_user_object),
    STAND_IN(cuUserObjectRelease, 11030, release_user_object),
    STAND_IN(cuGraphRetainUserObject, 11030, retain_user_object),
};

}  // namespace

void check_other_captures() {
  const thread_state& thread = this_thread();
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
    return;
  }
  bool refused = false;
  for (const auto& each : driver().captures) {
    const bool forbids = each->thread == thread.id
                             ? each->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : each->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    each->invalidated |= forbids;
    refused |= forbids;
  }
  require(!refused, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void check_not_capturing(stream& target) {
  if (target.capturing) {
    target.capturing->invalidated = true;
    throw refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
  }
  if (capture* joined = implicit_capture(target)) {
    joined->invalidated = true;
    throw refusal{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  }
}

capture* implicit_capture(const stream& target) {
  for (const auto& each : driver().captures) {
    if (each->origin->blocking && each->origin->owner->legacy.get() == &target) {
      return each.get();
    }
  }
  return nullptr;
}

}  // namespace cbx::stand_in
