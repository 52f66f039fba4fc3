#include "faults/trial.hpp"

#include <stdexcept>
#include <utility>

#include "faults/heap.hpp"
#include "support/context.hpp"

namespace cbx::test {
namespace {

std::pair<CUcontext, CUstreamCaptureMode> thread_state() {
  if (on_host()) {
    return {};
  }
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CUDA(cuThreadExchangeStreamCaptureMode, 10010, &mode);
  CUstreamCaptureMode restored = mode;
  CUDA(cuThreadExchangeStreamCaptureMode, 10010, &restored);
  return {current_context(), mode};
}

std::uint64_t work_queued() { return on_stand_in() ? stand_in_controls().work_queued() : 0; }

}  // namespace

std::vector<fault> fault_kinds() {
  if (on_stand_in()) {
    return {fault::allocation, fault::driver_error, fault::driver_out_of_memory};
  }
  return {fault::allocation};
}

cbx_status trial::attempt(const std::function<cbx_status()>& call) {
  const auto state = thread_state();
  const std::uint64_t queued = work_queued();
  cbx_status status = CBX_OK;
  if (kind_ == fault::allocation) {
    heap::fail_allocation(position_);
    status = call();
    victim_ = heap::stop_failing() ? "an allocation" : "";
  } else {
    stand_in_controls().fail_call(
        position_, kind_ == fault::driver_error ? CUDA_ERROR_UNKNOWN : CUDA_ERROR_OUT_OF_MEMORY);
    status = call();
    const char* name = stand_in_controls().stop_failing();
    victim_ = name != nullptr ? name : "";
  }

  const std::string message = status == CBX_OK ? "" : cbx_last_error();
  const auto require = [&](bool condition, const char* complaint) {
    if (!condition) {
      throw std::runtime_error(describe() + ": " + complaint + "; " + cbx_status_name(status) +
                               ", " + message);
    }
  };
  require(thread_state() == state, "the thread's context or capture mode changed");
  if (status == CBX_OK) {
    return status;
  }
  const bool of_memory = kind_ != fault::driver_error;
  require(struck(), "it failed with no fault");
  require(message.find(kind_ == fault::allocation ? "memory" : "CUDA_ERROR_") != std::string::npos,
          "the message lacks the cause");
  if (status == CBX_ERROR_PARTIAL) {
    require(!on_stand_in() || work_queued() > queued, "it queued nothing");
  } else {
    require(status == (of_memory ? CBX_ERROR_OUT_OF_MEMORY : CBX_ERROR_DRIVER), "wrong status");
    require(work_queued() == queued, "it queued work");
  }
  return status;
}

std::string trial::describe() const {
  constexpr const char* kinds[] = {"allocation", "driver error", "driver out of memory"};
  return std::string(kinds[static_cast<int>(kind_)]) + " at step " + std::to_string(position_) +
         " (" + (struck() ? victim_ : "past the last") + ")";
}

}  // namespace cbx::test
