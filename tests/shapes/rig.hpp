// Every described copy behind one interface, each with the plain loop that it must match.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <random>

#include "support/copy_list.hpp"
#include "support/graph.hpp"

namespace cbx::test {

// A destination and a source of each kind of memory, made on first use.
class stage {
 public:
  explicit stage(std::size_t size) : size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  buffer& dst(memory kind) { return dsts_.try_emplace(kind, kind, size_).first->second; }
  buffer& src(memory kind) { return srcs_.try_emplace(kind, kind, size_).first->second; }

  // Copies between the models.
  void move(const void* dst, const void* src, std::size_t size);
  void scramble_sources(const std::function<bool(memory)>& which = {});
  void scramble_destinations();
  // "" if every buffer holds what its model does.
  [[nodiscard]] std::string mismatch() const;

 private:
  std::size_t size_;
  std::map<memory, buffer> dsts_;
  std::map<memory, buffer> srcs_;
};

struct plan_deleter {
  void operator()(cbx_plan* plan) const { cbx_plan_destroy(plan); }
};
using plan_owner = std::unique_ptr<cbx_plan, plan_deleter>;

class event_list {
 public:
  explicit event_list(std::size_t count);

  // These indices, with the events.
  [[nodiscard]] cbx_indices added_to(cbx_indices indices) const;
  [[nodiscard]] cbx_event operator[](std::size_t i) const { return handles_[i]; }

 private:
  std::vector<cbx_event> handles_;
  cleanup cleanup_;
};

// None of the first three allocates.
struct shape {
  std::function<cbx_status(const cbx_options*, cbx_stream)> copy;
  std::function<cbx_status(const cbx_options*, cbx_stream, cbx_plan**)> make_plan;
  std::function<cbx_status(const cbx_plan*, cbx_report*, cbx_stream)> launch = cbx_plan_launch;
  // These take the text, its capacity and its length last. The first is null for a device list.
  std::function<cbx_status(const cbx_options*, cbx_stream, char*, std::size_t, std::size_t*)>
      explain;
  std::function<cbx_status(const cbx_plan*, cbx_stream, char*, std::size_t, std::size_t*)>
      explain_plan = [](const cbx_plan* plan, auto... rest) {
        return cbx_plan_explain(plan, nullptr, rest...);
      };
  std::function<void()> expect;  // applies the copy to the models
  std::size_t elements = 0;
  std::shared_ptr<event_list> events;
  std::string name;

  // Throws if it fails.
  [[nodiscard]] plan_owner plan(const how& way, cbx_stream in) const;
};

// An empty list stands for null.
struct index_list {
  std::vector<std::int64_t> values;
  memory where = memory::pageable;
  std::ptrdiff_t step = 1;  // in indices, from one to the next
};

struct indexing {
  index_list dst;
  index_list src;
  std::size_t count;
  std::uint32_t index_size = 4;
  std::uint32_t* status = nullptr;
  std::uint32_t src_index_size = 0;
  std::size_t events = 0;
  bool fixed = false;  // in a plan; only for views
};

// `count` different indices below `blocks`.
std::vector<std::int64_t> shuffled(std::size_t count, std::size_t blocks, unsigned seed);

cbx_indices indices_of(std::uint32_t index_size, const void* dst, const void* src,
                       std::size_t count);

shape of_chunks(stage& on, std::vector<cbx_chunk> chunks);
shape of_views(stage& on, std::vector<cbx_view> dsts, std::vector<cbx_view> srcs);
shape of_tensors(stage& on, std::vector<cbx_tensor_pair> tensors, const indexing& indices);
shape of_indexed_views(stage& on, std::vector<cbx_view> dsts, std::vector<cbx_view> srcs,
                       const indexing& indices);
shape of_device_list(stage& on, const std::vector<cbx_chunk>& chunks,
                     std::optional<std::uint64_t> count, memory where);

cbx_view view_of(void* data, std::size_t element_size, const std::vector<std::size_t>& shape,
                 const std::vector<std::ptrdiff_t>& strides);

// A new block that ends with these items.
template <class T>
std::shared_ptr<block> block_of(memory kind, const std::vector<T>& items) {
  const std::size_t size = items.size() * sizeof(T);
  auto made = std::make_shared<block>(kind, size);
  made->write(0, {reinterpret_cast<const std::uint8_t*>(items.data()), size});
  return made;
}

// Copies new bytes and waits for them. Throws if the call fails or any byte is then wrong.
cbx_report verify(stage& on, const shape& what, const how& way, const stream& in);
// Waits for the stream, and throws unless the models match once the copy is applied to them.
void check_arrival(stage& on, const shape& what, const stream& in);

bool kernels_load();

}  // namespace cbx::test
