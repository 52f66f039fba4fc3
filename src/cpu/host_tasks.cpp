#include "cpu/host_tasks.hpp"

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

std::size_t memory_of(const host_task& task) {
  return sizeof task + task.copies.capacity() * sizeof(chunk) + task.data.capacity();
}

}  // namespace

const void* host_task::keep(const void* bytes, std::size_t size) {
  data.append({static_cast<const std::byte*>(bytes), size});
  return data.end() - size;
}

void host_task::run_again(void* task) {
  const auto& self = *static_cast<host_task*>(task);
  thread_pool::job job;
  job.start(*self.workers, self.work, self.worker_count);
}

void host_task::run_once(void* task) {
  const host_task_pool::pointer finished(static_cast<host_task*>(task));
  run_again(task);
}

host_task_pool::pointer host_task_pool::take() {
  const std::scoped_lock lock(mutex_);
  if (free_.empty()) {
    taken_.emplace_front().home = this;
    taken_.front().place = taken_.begin();
  } else {
    cached_bytes_ -= memory_of(free_.front());
    taken_.splice(taken_.begin(), free_, free_.begin());
  }
  return pointer(&taken_.front());
}

void host_task_pool::put(host_task* task) noexcept {
  task->copies.clear();
  task->data.clear();
  const std::scoped_lock lock(mutex_);
  task->queued = false;
  if (cached_bytes_ + memory_of(*task) <= tuning::kept_task_bytes) {
    cached_bytes_ += memory_of(*task);
    free_.splice(free_.begin(), taken_, task->place);
  } else {
    taken_.erase(task->place);
  }
}

void host_task_pool::trim() noexcept {
  const std::scoped_lock lock(mutex_);
  free_.clear();
  cached_bytes_ = 0;
}

void host_task_pool::abandon() noexcept {
  const std::scoped_lock lock(mutex_);
  taken_.remove_if([](const host_task& task) { return task.queued; });
}

}  // namespace cbx::impl
