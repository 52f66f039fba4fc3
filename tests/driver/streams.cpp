// Streams, events and host functions.
#include <atomic>
#include <utility>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

std::shared_ptr<stream> make_stream(context& owner, bool blocking) {
  auto made = std::make_shared<stream>();
  made->owner = &owner;
  made->id = ++driver().last_id;
  made->blocking = blocking;
  return made;
}

bool is_legacy(const stream& target) { return target.owner->legacy.get() == &target; }

// The legacy stream and the blocking streams of its context wait for each other.
void add_implicit_order(const stream& to, operation& next) {
  for (const auto& other : driver().busy) {
    if (other->owner == to.owner &&
        ((is_legacy(to) && other->blocking) || (to.blocking && is_legacy(*other)))) {
      next.after.push_back(tail_of(other));
    }
  }
}

void stream_create(CUstream* handle, unsigned flags) {
  wait_until_none_is_blocked();
  *handle = driver().streams.add(make_stream(current_context(), flags != CU_STREAM_NON_BLOCKING));
}

void priority_stream_create(CUstream* handle, unsigned flags, int /*priority*/) {
  stream_create(handle, flags);
}

void green_stream_create(CUstream* handle, void* green, unsigned flags, int /*priority*/) {
  require(flags == CU_STREAM_NON_BLOCKING);
  *handle = driver().streams.add(make_stream(usable(*static_cast<context*>(green)), false));
}

void destroy(CUstream handle) {
  require(!stand_in::is_legacy(handle) && handle != CU_STREAM_PER_THREAD,
          CUDA_ERROR_INVALID_HANDLE);
  driver().streams.remove(handle);
}

point end_of(CUstream handle) {
  const std::shared_ptr<stream> target = stream_of(handle);
  check_not_capturing(*target);
  check_other_captures();
  if (is_legacy(*target) && target->queue.empty()) {
    operation marker;
    add_implicit_order(*target, marker);
    if (!marker.after.empty()) {
      enqueue(target, std::move(marker));
    }
  }
  return tail_of(target);
}

void query(CUstream handle) { require(poll(end_of(handle)), CUDA_ERROR_NOT_READY); }

void stream_synchronize(CUstream handle) {
  const point end = end_of(handle);
  wait_for(end);
  usable(*end.in->owner);
}

void get_context(CUstream handle, CUcontext* result) {
  context* owner = stream_of(handle)->owner;
  const bool is_green_stream = owner->green && driver().streams.objects.contains(handle);
  require(!is_green_stream || driver().version >= 13000, CUDA_ERROR_NOT_SUPPORTED);
  *result = reinterpret_cast<CUcontext>(owner);
}

void get_green_context(CUstream handle, void** green) {
  context* owner = stream_of(handle)->owner;
  *green = owner->green ? owner : nullptr;
}

void get_flags(CUstream handle, unsigned* flags) {
  *flags = stream_of(handle)->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
}

void stream_get_id(CUstream handle, unsigned long long* id) {
  stream& target = *stream_of(handle);
  check_not_capturing(target);
  *id = target.id;
}

void launch_host_function(CUstream handle, CUhostFn function, void* data) {
  submit(stream_of(handle), {operation::host_function, [=] { function(data); }});
}

void wait_value(CUstream handle, CUdeviceptr at, cuuint32_t value, unsigned flags) {
  require(flags == CU_STREAM_WAIT_VALUE_GEQ && allocation_at(at) != nullptr);
  submit(stream_of(handle), {.ready = [=] {
           return std::atomic_ref(*reinterpret_cast<cuuint32_t*>(at)).load() >= value;
         }});
}

std::atomic_ref<cuuint32_t> flag_at(CUdeviceptr at) {
  return std::atomic_ref(*reinterpret_cast<cuuint32_t*>(at));
}

// A batch is one entry of the queue. Its writes come before its one wait.
void batch_mem_op(CUstream handle, unsigned count, CUstreamBatchMemOpParams* list, unsigned flags) {
  require(driver().stream_flags, CUDA_ERROR_NOT_SUPPORTED);
  require(flags == 0 &&
          (count == 1 || (count == 2 && list[0].operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)));
  const auto wait = list[count - 1].waitValue;
  require(wait.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 &&
          wait.flags == CU_STREAM_WAIT_VALUE_GEQ);
  const allocation* const home = allocation_at(wait.address);
  const bool is_count = home != nullptr && home->kind == allocation::device;
  const auto ready = [wait, is_count, write = list[0].writeValue, writes = count == 2]() mutable {
    if (std::exchange(writes, false)) {
      flag_at(write.address) = write.value;
    }
    const auto excess = static_cast<std::int32_t>(flag_at(wait.address) - wait.value);
    // Here a kernel adds all of its count at once. On a GPU this wait would have ended too soon.
    if (excess > 0 && is_count) {
      violation("a stream waited for only part of a kernel's count");
    }
    return excess >= 0;
  };
  submit(stream_of(handle), {.kind = operation::flags, .ready = ready});
}

void create_event(CUevent* handle, unsigned /*flags*/) {
  wait_until_none_is_blocked();
  *handle = driver().events.add(std::make_shared<event>(event{&current_context(), {}, {}}));
}

void destroy_event(CUevent handle) { driver().events.remove(handle); }

void record_event(CUevent handle, CUstream in) {
  const std::shared_ptr<event> target = driver().events.at(handle);
  const std::shared_ptr<stream> to = stream_of(in);
  require(target->owner == to->owner, CUDA_ERROR_INVALID_HANDLE);
  submit(to, {});
  target->captured_in = to->capturing;
  target->recorded = to->capturing ? point{} : tail_of(to);
}

point point_of(CUevent handle) {
  const event& target = *driver().events.at(handle);
  usable(*target.owner);
  if (target.captured_in) {
    target.captured_in->invalidated = true;
    throw refusal{CUDA_ERROR_CAPTURED_EVENT};
  }
  check_other_captures();
  return target.recorded;
}

void query_event(CUevent handle) { require(poll(point_of(handle)), CUDA_ERROR_NOT_READY); }

void synchronize_event(CUevent handle) { wait_for(point_of(handle)); }

void wait_event(CUstream handle, CUevent awaited, unsigned flags) {
  const std::shared_ptr<stream> to = stream_of(handle);
  const event& target = *driver().events.at(awaited);
  require(flags == 0);
  if (target.captured_in) {
    require(!target.captured_in->ended);
    require(!to->capturing || to->capturing == target.captured_in, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    to->capturing = target.captured_in;
  } else if (to->capturing && target.recorded.in) {
    to->capturing->invalidated = true;
    throw refusal{CUDA_ERROR_STREAM_CAPTURE_ISOLATION};
  } else {
    submit(to, {.after = {target.recorded}});
  }
}

const entry_points stream_entries = {
    STAND_IN(cuStreamCreate, 2000, stream_create),
    STAND_IN(cuStreamCreateWithPriority, 5050, priority_stream_create),
    STAND_IN(cuStreamDestroy, 4000, destroy),
    STAND_IN(cuStreamQuery, 2000, query),
    STAND_IN(cuStreamSynchronize, 2000, stream_synchronize),
    STAND_IN(cuStreamGetCtx, 9020, get_context),
    STAND_IN(cuStreamGetFlags, 5050, get_flags),
    STAND_IN(cuStreamGetId, 12000, stream_get_id),
    STAND_IN(cuStreamWaitEvent, 3020, wait_event),
    STAND_IN(cuStreamWaitValue32, 11070, wait_value),
    STAND_IN(cuStreamBatchMemOp, 11070, batch_mem_op),
    STAND_IN(cuLaunchHostFunc, 10000, launch_host_function),
    STAND_IN(cuEventCreate, 2000, create_event),
    STAND_IN(cuEventDestroy, 4000, destroy_event),
    STAND_IN(cuEventRecord, 2000, record_event),
    STAND_IN(cuEventQuery, 2000, query_event),
    STAND_IN(cuEventSynchronize, 2000, synchronize_event),
    STAND_IN_UNCHECKED(cuStreamGetGreenCtx, 12040, get_green_context),
    STAND_IN_UNCHECKED(cuGreenCtxStreamCreate, 12050, green_stream_create),
};

}  // namespace

bool is_legacy(CUstream handle) { return handle == nullptr || handle == CU_STREAM_LEGACY; }

const std::shared_ptr<stream>& stream_of(CUstream handle) {
  if (!is_legacy(handle) && handle != CU_STREAM_PER_THREAD) {
    const auto& created = driver().streams.at(handle);
    usable(*created->owner);
    return created;
  }
  context& owner = current_context();
  require(is_legacy(handle) || !owner.green, CUDA_ERROR_INVALID_HANDLE);
  auto& slot = is_legacy(handle) ? owner.legacy : owner.per_thread[this_thread().id];
  if (!slot) {
    slot = make_stream(owner, !is_legacy(handle));
  }
  return slot;
}

void submit(const std::shared_ptr<stream>& to, operation next) {
  const bool is_work = next.kind != operation::marker;
  if (to->capturing) {
    require(!to->capturing->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    to->capturing->recorded->nodes.push_back(std::move(next));
  } else {
    check_not_capturing(*to);
    add_implicit_order(*to, next);
    // An event in a stream that has nothing to wait for is complete at once.
    const bool is_bare = !is_work && !next.work && !next.ready && !next.keeps && next.after.empty();
    if (!is_bare || !to->queue.empty()) {
      enqueue(to, std::move(next));
    }
  }
  driver().work_queued += is_work ? 1 : 0;
}

}  // namespace cbx::stand_in
