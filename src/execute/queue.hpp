// A queue is where a method sends its kernel launches. `stream_queue` makes them at once, and
// `recorder` keeps them for a stored plan.
#pragma once

#include "backend/kernels/images.hpp"
#include "core/function_ref.hpp"
#include "execute/workspace.hpp"
#include "memory/context_state.hpp"
#include "planner/method.hpp"

namespace cbx::impl {

// What a call lends to its queue.
struct queue_resources {
  context_state& state;
  const config& settings;
  const plan_rules& rules;
  method_workspace& workspace;
  boundaries& limits;
};

// Fills in a kernel's table, which is aligned to 16 bytes. False if it finds that it cannot.
using table_writer = function_ref<bool(std::byte*)>;

class queue {
 public:
  explicit queue(const queue_resources& resources) : resources_(resources) {}
  queue(const queue&) = delete;
  queue& operator=(const queue&) = delete;

  [[nodiscard]] const queue_resources& resources() const { return resources_; }
  [[nodiscard]] context& target() const { return resources_.state.owner; }
  [[nodiscard]] method_workspace& workspace() const { return resources_.workspace; }
  [[nodiscard]] worker_team workers() const {
    return {resources_.state.workers, resources_.settings.threads};
  }

  // Moves a step by its method.
  virtual void execute(const step& work) = 0;
  // For a method that finds out late that it does not fit: gives what is left to its fallback.
  // For rows, that is all of them.
  void fall_back(const step& failed, chunk_span rest);

  virtual void launch(const kernel& which, const void* arguments, const launch_grid& grid) = 0;
  template <class Arguments>
  void launch(const Arguments& arguments, unsigned warps) {
    launch(kernel_for<Arguments>(), &arguments, grid_of(warps));
  }
  [[nodiscard]] launch_budget budget_for(const step& work) const {
    return {work, resources_.rules, keeps_tables_on_device()};
  }

  // Moves the `count` pieces of a list kernel's table, which have about `bytes` in all, in as many
  // launches as the step's budget asks for.
  template <class Arguments>
  void launch_list(const step& work, Arguments& arguments, std::size_t count, std::size_t bytes) {
    launch_list(work, kernel_for<Arguments>(), arguments.header, count, bytes);
  }

  // Has `write` fill `size` bytes that the GPU can read, and gives their address to `use`, which
  // launches. False, with nothing launched, if `write` fails.
  virtual bool with_table(std::size_t size, table_writer write,
                          function_ref<void(address)> use) = 0;
  // The same for a table that is ready in host memory.
  void with_table(const void* bytes, std::size_t size, function_ref<void(address)> use);
  // In bytes.
  [[nodiscard]] virtual std::size_t largest_table() const = 0;
  // How many entries the next table of a long list should have, once `done` have been launched.
  [[nodiscard]] virtual std::size_t next_table_entries(std::size_t done) const = 0;

 protected:
  ~queue() = default;

 private:
  [[nodiscard]] virtual bool keeps_tables_on_device() const { return false; }
  // `header` is the start of the kernel's arguments.
  void launch_list(const step& work, const kernel& which, kernels::list_header& header,
                   std::size_t count, std::size_t bytes);

  queue_resources resources_;
};

// A `table_writer` for a table that is ready in host memory. Workers share a long one.
struct table_copy {
  worker_team workers;
  const void* bytes;
  std::size_t size;

  bool operator()(std::byte* place) const;
};

}  // namespace cbx::impl
