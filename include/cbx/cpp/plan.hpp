// Copies that are checked once and launched many times. A list may be destroyed once its plan is
// made, but the memory that it names must outlive the launches. Destroying a plan does not wait.
#pragma once

#include <cbx/cpp/indexed.hpp>

namespace cbx {
namespace detail {

class plan_owner {
 public:
  [[nodiscard]] const cbx_plan* get() const noexcept { return handle_.get(); }

 protected:
  // `create` is a cbx_plan_create function, and `description` its first arguments.
  template <class Create, class... Description>
  void make(Create create, const cbx_options& asked, stream_ref in, Description... description) {
    cbx_plan* made = nullptr;
    check(create(description..., &asked, in.get(), &made));
    handle_.reset(made);
  }

 private:
  owned<cbx_plan, cbx_plan_destroy> handle_;
};

}  // namespace detail

// The constructor's stream only names the context. A plan may be launched on any stream of that
// context.
class plan : public detail::plan_owner {
 public:
  plan() = default;

  template <class DstSpace, class SrcSpace>
  plan(const copy_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
    make(cbx_plan_create, list.options_for(in, chosen), in, list.chunks().data(),
         list.chunks().size());
  }
  template <class DstSpace, class SrcSpace>
  plan(const strided_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
    make(cbx_plan_create_strided, list.options_for(in, chosen), in, list.dsts(), list.srcs(),
         list.size());
  }
  template <class DstSpace, class SrcSpace>
  plan(const device_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
    make(cbx_plan_create_device_list, list.options_for(in, chosen), in, list.chunks(), list.count(),
         list.capacity());
  }
  // Makes a plan with fixed indices. Indices in host memory are copied now, and may then be freed.
  template <class DstSpace, class SrcSpace>
  plan(const tensor_list<DstSpace, SrcSpace>& tensors, const indices& fixed, stream_ref in,
       const options& chosen = {}) {
    make(cbx_plan_create_indexed_views, tensors.options_for(in, chosen), in, tensors.dsts(),
         tensors.srcs(), tensors.size(), &fixed.get());
  }

  void launch(stream_ref in, cbx_report* report = nullptr) const {
    check(cbx_plan_launch(get(), detail::sized(report), in.get()));
  }

  // Launches a plan with fixed indices, and records events as indices::with_events describes.
  template <class Events>
  void launch_with_events(const Events& events, stream_ref in, cbx_report* report = nullptr) const {
    const std::vector<cbx_event> handles = detail::handles_of(events);
    cbx_indices only{};
    only.struct_size = sizeof only;
    only.events = handles.data();
    only.event_count = handles.size();
    check(cbx_plan_launch_indexed(get(), &only, detail::sized(report), in.get()));
  }

  // Says in words what `launch` would do, and copies nothing.
  [[nodiscard]] std::string explain(stream_ref in) const {
    return detail::explanation(cbx_plan_explain, get(), nullptr, in.get());
  }
};

// Fixes the tensors, and takes new indices at each launch.
class indexed_plan : public detail::plan_owner {
 public:
  indexed_plan() = default;

  template <class DstSpace, class SrcSpace>
  indexed_plan(const tensor_list<DstSpace, SrcSpace>& tensors, stream_ref in,
               const options& chosen = {}) {
    make(cbx_plan_create_indexed_views, tensors.options_for(in, chosen), in, tensors.dsts(),
         tensors.srcs(), tensors.size(), nullptr);
  }

  void launch(const indices& moved, stream_ref in, cbx_report* report = nullptr) const {
    check(cbx_plan_launch_indexed(get(), &moved.get(), detail::sized(report), in.get()));
  }

  [[nodiscard]] std::string explain(const indices& moved, stream_ref in) const {
    return detail::explanation(cbx_plan_explain, get(), &moved.get(), in.get());
  }
};

}  // namespace cbx
