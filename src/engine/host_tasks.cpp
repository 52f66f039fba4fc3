#include "engine/host_tasks.hpp"

#include <utility>

namespace cbx::impl {
namespace {

constexpr std::size_t most_cached = 32 * mib;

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
  crew::job job;
  job.start(*self.workers, self.work, self.helpers);
}

void host_task::run_once(void* task) {
  const host_task_pool::pointer finished(static_cast<host_task*>(task));
  run_again(task);
}

host_task_pool::pointer host_task_pool::take() {
  {
    const std::scoped_lock lock(mutex_);
    if (free_ != nullptr) {
      cached_bytes_ -= memory_of(*free_);
      return pointer(std::exchange(free_, free_->next));
    }
  }
  pointer made(new host_task);
  made->home = this;
  return made;
}

void host_task_pool::put(host_task* task) noexcept {
  std::unique_ptr<host_task> owned(task);
  task->copies.clear();
  task->data.clear();
  const std::scoped_lock lock(mutex_);
  if (cached_bytes_ + memory_of(*task) <= most_cached) {
    cached_bytes_ += memory_of(*task);
    task->next = free_;
    free_ = owned.release();
  }
}

void host_task_pool::trim() noexcept {
  const std::scoped_lock lock(mutex_);
  while (free_ != nullptr) {
    delete std::exchange(free_, free_->next);
  }
  cached_bytes_ = 0;
}

}  // namespace cbx::impl
