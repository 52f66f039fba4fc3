// One call to cbx that copies. It binds the thread to the stream's context, joins the caller's
// options with the settings, and passes each planned step on.
#pragma once

#include <optional>

#include "classify/chunks.hpp"
#include "core/thread_loan.hpp"
#include "execute/stream_queue.hpp"
#include "planner/chunks.hpp"

namespace cbx::impl {

// Takes steps in place of the stream, to explain or to store them.
using step_sink = function_ref<void(const step&)>;

// What the C entry point hands down.
struct caller {
  cbx_stream stream;
  const request& asked;
  outcome& result;
  std::optional<step_sink> sink{};  // if set, nothing is queued
};

// The buffers that a call works in.
struct workspace {
  pointer_cache pointers;
  classifier chunk_classifier;
  plan steps;
  buffer<chunk> listed_rows;
  method_workspace for_methods;

  [[nodiscard]] std::size_t memory() const {
    return pointers.memory() + chunk_classifier.memory() + steps.memory() +
           listed_rows.capacity() * sizeof(chunk) + for_methods.memory();
  }
};

using workspace_loan = thread_loan<workspace>;

// A stored plan is made for any stream of the context, and so ignores the state of this one.
enum class planned_for : std::uint8_t { this_stream, any_stream };

class call {
 public:
  // `hints` choose the device of a default stream, where nothing else does.
  call(const caller& from, chunk_span hints, planned_for use = planned_for::this_stream);

  [[nodiscard]] context& target() const { return *bound_; }
  [[nodiscard]] const request& asked() const { return asked_; }
  [[nodiscard]] const access_rules& access() const { return access_; }
  [[nodiscard]] planned_for use() const { return use_; }
  [[nodiscard]] plan_rules& rules() { return rules_; }
  [[nodiscard]] workspace& buffers() const { return *workspace_; }
  [[nodiscard]] pointer_cache& pointers() const { return workspace_->pointers; }
  [[nodiscard]] stream_queue& out() { return queue_; }
  [[nodiscard]] outcome& result() const { return queue_.result(); }

  // Whether the steps will be queued in the stream at once, outside a capture.
  [[nodiscard]] bool is_immediate() const {
    return use_ == planned_for::this_stream && !access_.capturing;
  }

  // Loads the kernels, if that has not been tried. If they cannot be used, the rules say so from
  // now on. Loading can wait for running kernels, so it is left until a step needs one.
  bool load_kernels();

  void send_steps_to(step_sink sink) { sink_ = sink; }
  [[nodiscard]] bool executes() const { return !sink_; }
  void submit(const step& work) { sink_ ? (*sink_)(work) : queue_.execute(work); }

 private:
  binding bound_;
  config settings_;
  request asked_;
  planned_for use_;
  bool stream_captures_;
  access_rules access_;
  plan_rules rules_;
  workspace_loan workspace_;
  stream_queue queue_;
  std::optional<step_sink> sink_;
};

// Loads the kernels and allocates the first staging.
void warm_up(cbx_stream stream);

}  // namespace cbx::impl
