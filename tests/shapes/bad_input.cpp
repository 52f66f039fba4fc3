// Every refusal: by name, with nothing queued, from the call and from a plan alike.
#include "shapes/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

constexpr std::uint64_t no_item = UINT64_MAX;
constexpr std::size_t huge = std::size_t{1} << 40;

// The fault is always in a shape's second view or tensor pair, after a sound one.
class refusals {
 protected:
  void refused(const std::function<cbx_status(cbx_report*)>& call, const std::string& words,
               std::uint64_t culprit = no_item, cbx_status status = CBX_ERROR_INVALID_ARGUMENT) {
    INFO(words);
    cbx_report report{};
    report.struct_size = sizeof report;
    const std::uint64_t before = on_stand_in() ? stand_in_controls().work_queued() : 0;
    CHECK(call(&report) == status);
    CHECK_THAT(cbx_last_error(), contains(words));
    CHECK_THAT(cbx_last_error(), contains("nothing was queued"));
    CHECK(report.failed_chunk == culprit);
    CHECK(report.routes == 0);
    CHECK((!on_stand_in() || stand_in_controls().work_queued() == before));
    in.sync();
    CHECK(on.mismatch() == all_well);
  }

  void refused(const shape& what, const how& way, const std::string& words, std::uint64_t culprit,
               cbx_status status = CBX_ERROR_INVALID_ARGUMENT) {
    refused(
        [&](cbx_report* report) {
          const cbx_options options = way.options(report);
          return what.copy(&options, in);
        },
        words, culprit, status);
    refused(
        [&](cbx_report* report) {
          const cbx_options options = way.options(report);
          cbx_plan* made = nullptr;
          const cbx_status making = what.make_plan(&options, in, &made);
          CHECK((made != nullptr) == (making == CBX_OK));
          return making != CBX_OK ? making : what.launch(plan_owner(made).get(), report, in);
        },
        words, culprit, status);
  }

  void refused_views(const std::function<void(cbx_view&, cbx_view&)>& spoil,
                     const std::string& words, const how& way = {}) {
    std::vector dsts{view_of(dst, 8, {10, 10}, {8, 100}),
                     view_of(dst + 2000, 8, {10, 10}, {8, 100})};
    std::vector srcs(2, view_of(src, 8, {10, 10}, {16, 200}));
    spoil(dsts[1], srcs[1]);
    refused(of_views(on, dsts, srcs), way, words, 1);
    CHECK_THAT(cbx_last_error(), contains("view 1: "));
  }

  [[nodiscard]] std::vector<cbx_tensor_pair> tensors() const {
    return {{dst, src, 16, 20, 20, 100, 100}, {dst + 2000, src + 2000, 16, 20, 20, 50, 50}};
  }

  void refused_tensors(const std::function<void(cbx_tensor_pair&)>& spoil,
                       const std::string& words) {
    std::vector<cbx_tensor_pair> pairs = tensors();
    spoil(pairs[1]);
    refused(of_tensors(on, pairs, {{}, {}, 10}), {}, words, 1);
    CHECK_THAT(cbx_last_error(), contains("tensor pair 1: "));
  }

  void refused_indices(const cbx_indices* indices, const std::string& words,
                       cbx_status status = CBX_ERROR_INVALID_ARGUMENT) {
    refused(
        [&](cbx_report* report) {
          const cbx_options options = how{}.options(report);
          return cbx_copy_indexed(tensors().data(), 2, indices, &options, in);
        },
        words, no_item, status);
  }

  stage on{4 * kib};
  std::uint8_t* dst = on.dst(memory::device).at(0);
  std::uint8_t* src = on.src(memory::device).at(0);
  stream in;
};

}  // namespace

TEST_CASE_METHOD(refusals, "bad views are refused") {
  using view = cbx_view;
  refused_views([](view&, view& from) { from.shape[1] = 9; }, "shape[1] is 10 in dst and 9 in src");
  refused_views([](view& to, view&) { to.rank = 1; }, "dst has rank 1 and src rank 2");
  refused_views([](view& to, view& from) { to.rank = from.rank = 16; }, "the rank is 16");
  refused_views([](view& to, view&) { to.element_size = 4; }, "the element sizes differ");
  refused_views([](view& to, view&) { to.data = nullptr; }, "dst is null");
  refused_views([](view&, view& from) { from.data = nullptr; }, "src is null");
  refused_views([](view& to, view&) { to.strides[1] = 0; }, "dst has strides[1] = 0");
  refused_views([](view& to, view&) { to.strides[0] = -7; }, "elements of 8 bytes overlap");
  refused_views([](view& to, view&) { to.strides[1] = 8; }, "in a span of 152, so they overlap");
  refused_views([](view& to, view&) { to.strides[1] = PTRDIFF_MAX; }, "the size of dst overflows");
  refused_views([](view&, view& from) { from.strides[0] = PTRDIFF_MIN; }, "size of src overflows");
  refused_views([](view& to, view& from) { to.element_size = from.element_size = SIZE_MAX; },
                "overflows");
  refused_views(
      [](view& to, view& from) {
        to.shape[0] = to.shape[1] = from.shape[0] = from.shape[1] = huge;
      },
      "the size of the view overflows");
  refused_views([](view&, view& from) { from.strides[1] = -(std::ptrdiff_t{1} << 55); }, "wraps");
  refused_views([](view& to, view&) { to.data = reinterpret_cast<void*>(UINTPTR_MAX - 100); },
                "wraps");
  refused_views([&](view& to, view&) { to.data = dst + 4 * kib - 979; },
                "runs 1 bytes past its device allocation");
  refused_views(
      [&](view&, view& from) {
        from = view_of(src + 4 * kib, 8, {10, 10}, {-16, -200});
      },
      "runs 8 bytes past its device allocation");
}

TEST_CASE_METHOD(refusals, "CBX_FLAG_CHECK looks at every element, and at promises") {
  using view = cbx_view;
  const how checked{.flags = CBX_FLAG_CHECK};
  refused_views([&](view& to, view&) { to.data = dst + 979; }, "overlaps the destination of view 0",
                checked);
  refused_views([](view& to, view&) { to.strides[0] = 25; }, "overlaps the destination of view 1",
                checked);
  refused_views([&](view& to, view&) { to.data = src; }, "overlaps the source", checked);
  refused_views([&](view&, view& from) { from.data = on.src(memory::pinned).at(0); },
                "was promised to be device memory, but is pinned",
                {.src_space = CBX_SPACE_DEVICE, .flags = CBX_FLAG_CHECK});
  refused(of_tensors(on, tensors(), {{{4, 9, 4}}, {}, 3}), checked,
          "overlaps the destination of tensor pair 0", 0);
  refused(of_tensors(on, tensors(), {{{4, 9, 4}}, {{0, 1, 2}, memory::device}, 3}), checked,
          "overlaps the destination of tensor pair 0", 0);

  // Views that interleave do not overlap.
  const view from = view_of(src, 8, {100}, {8});
  verify(
      on,
      of_views(on, {view_of(dst, 8, {100}, {16}), view_of(dst + 8, 8, {100}, {16})}, {from, from}),
      checked, in);
}

TEST_CASE_METHOD(refusals, "bad tensors are refused") {
  using pair = cbx_tensor_pair;
  refused_tensors([](pair& bad) { bad.dst = nullptr; }, "dst is null");
  refused_tensors([](pair& bad) { bad.src = nullptr; }, "src is null");
  refused_tensors([](pair& bad) { bad.dst_stride = 15; }, "its blocks of 16 bytes overlap");
  refused_tensors([](pair& bad) { bad.src_stride = bad.src_blocks = huge; }, "src overflows");
  refused_tensors([](pair& bad) { bad.block_size = bad.dst_stride = SIZE_MAX; }, "overflows");
  refused_tensors([](pair& bad) { bad.dst_blocks = 106; }, "20 bytes past its device allocation");
  refused_tensors([](pair& bad) { bad.src_blocks = 0; }, "out of range for its 0 blocks");
}

TEST_CASE_METHOD(refusals, "a host index that is out of range is refused") {
  const std::uint32_t size = GENERATE(4U, 8U);
  const auto lists = [&](index_list to, index_list from, std::size_t count = 2) {
    return of_tensors(on, tensors(), {std::move(to), std::move(from), count, size});
  };
  refused(lists({{49, 50}}, {}), {}, "dst index 1 is 50, out of range for its 50 blocks", 1);
  refused(lists({}, {{-1, 0}, memory::pinned}), {}, "src index 0 is -1", 0);
  refused(lists({{1, 2}, memory::device}, {{0, 100}}), {}, "src index 1 is 100", 0);
  refused(lists({}, {}, 51), {}, "dst index 50 is 50", 1);
  if (size == 8) {
    refused(lists({{0, std::int64_t{1} << 32}}, {}), {}, "dst index 1 is 4294967296", 0);
  }
}

TEST_CASE_METHOD(refusals, "bad index lists are refused") {
  const auto list = block_of(memory::device, std::vector<std::int32_t>{1, 2, 3, 4});
  const cbx_indices sound = indices_of(4, list->at(0), nullptr, 4);
  const auto spoilt = [&](const std::function<void(cbx_indices&)>& spoil, const std::string& words,
                          cbx_status status = CBX_ERROR_INVALID_ARGUMENT) {
    cbx_indices bad = sound;
    spoil(bad);
    refused_indices(&bad, words, status);
  };
  std::uint32_t pageable = 0;
  refused_indices(nullptr, "indices is null");
  spoilt([](cbx_indices& bad) { bad.struct_size = 0; }, "struct_size");
  spoilt([](cbx_indices& bad) { bad.index_size = 2; }, "index_size is 2");
  spoilt([](cbx_indices& bad) { bad.count = huge; }, "above the limit of 2^28");
  spoilt([](cbx_indices& bad) { bad.count = 5; }, "4 bytes past its device allocation");
  spoilt([&](cbx_indices& bad) { bad.src = list->at(2); }, "is not aligned to 4 bytes");
  spoilt([&](cbx_indices& bad) { bad.status = &pageable; }, "is pageable", CBX_ERROR_UNSUPPORTED);
  spoilt([](cbx_indices& bad) { bad.src_index_size = 16; }, "src_index_size is 16");
  spoilt([](cbx_indices& bad) { bad.dst_stride = 6; }, "dst_stride is 6");
  spoilt([](cbx_indices& bad) { bad.src_stride = PTRDIFF_MIN; }, "src_stride is -");
  spoilt([](cbx_indices& bad) { bad.dst_stride = 8; }, "12 bytes past its device allocation");

  const event_list three(3);
  const cbx_event with_null[] = {three[0], nullptr};
  spoilt([&](cbx_indices& bad) { bad = three.added_to(bad); }, "3 events do not divide 2 tensor");
  spoilt([](cbx_indices& bad) { bad.event_count = 2; }, "events is null");
  spoilt(
      [&](cbx_indices& bad) {
        bad.events = with_null;
        bad.event_count = 2;
      },
      "event 1 is null");
}

TEST_CASE_METHOD(refusals, "bad indexed views are refused") {
  using view = cbx_view;
  const bool fixed = GENERATE(false, true);
  const auto spoilt = [&](const std::function<void(view&, view&)>& spoil,
                          const std::string& words) {
    std::vector dsts{view_of(dst, 8, {10, 2}, {8, 100}), view_of(dst + 2000, 8, {10, 2}, {8, 100})};
    std::vector srcs(2, view_of(src, 8, {20, 2}, {16, 8}));
    spoil(dsts[1], srcs[1]);
    // The bad index comes in the second group, and the first must not move.
    refused(of_indexed_views(
                on, dsts, srcs,
                {.dst = {{9, 0}}, .src = {{19, 3}}, .count = 2, .events = 2, .fixed = fixed}),
            {}, "tensor pair 1: " + words, 1);
  };
  spoilt([](view& to, view& from) { to.rank = from.rank = 0; }, "the rank is 0");
  spoilt([](view&, view& from) { from.shape[1] = 3; }, "the shapes differ: shape[1] is 2");
  spoilt([](view& to, view&) { to.strides[0] = 4; }, "dst has strides[0] = 4");
  spoilt([](view& to, view&) { to.strides[1] = 8; }, "dst has 160 bytes of elements in a span of");
  spoilt([](view&, view& from) { from.data = nullptr; }, "src is null");
  spoilt([](view&, view& from) { from.shape[0] = 257; }, "src 0x");
  spoilt([](view& to, view&) { to.shape[0] = 9; }, "dst index 0 is 9, out of range for its 9");
  spoilt([](view&, view& from) { from.shape[0] = 0; }, "src index 0 is 19, out of range for its 0");
}

TEST_CASE_METHOD(refusals, "a plan with fixed indices takes no others, and keeps no events") {
  const std::pair both{view_of(dst, 8, {10}, {8}), view_of(src, 8, {10}, {8})};
  const plan_owner plan = of_indexed_views(on, {both.first}, {both.second},
                                           {.dst = {}, .src = {}, .count = 4, .fixed = true})
                              .plan({}, in);
  const event_list one(1);
  const cbx_indices others = one.added_to(indices_of(4, nullptr, nullptr, 4));
  refused(
      [&](cbx_report* report) { return cbx_plan_launch_indexed(plan.get(), &others, report, in); },
      "the plan's indices are fixed");
  refused(
      [&](cbx_report* report) {
        const cbx_options options = how{}.options(report);
        cbx_plan* made = nullptr;
        return cbx_plan_create_indexed_views(&both.first, &both.second, 1, &others, &options, in,
                                             &made);
      },
      "a plan keeps no events");
}

TEST_CASE_METHOD(refusals, "a description on the device needs kernels, reach and stream order") {
  const indexing lists{{{1, 2}, memory::device}, {}, 2};
  for (const shape& what :
       {of_tensors(on, tensors(), lists), of_device_list(on, {{dst, src, 8}}, 1, memory::device)}) {
    refused(what, {CBX_ORDER_DURING_CALL}, "CBX_ORDER_DURING_CALL", no_item, CBX_ERROR_UNSUPPORTED);
    refused(what, {.flags = CBX_FLAG_NO_KERNEL}, "kernels off", no_item, CBX_ERROR_UNSUPPORTED);
    const cleanup off = set_setting("CBX_KERNEL", "off");
    refused(what, {}, "CBX_KERNEL=off", no_item, CBX_ERROR_UNSUPPORTED);
  }
  std::vector<cbx_tensor_pair> pairs = tensors();
  pairs[1].src = on.src(memory::pageable).at(0);
  for (const std::uint32_t order : {CBX_ORDER_AUTO, CBX_ORDER_STREAM, CBX_ORDER_ANY}) {
    refused(of_tensors(on, pairs, lists), {order}, "src is pageable", 1, CBX_ERROR_UNSUPPORTED);
  }
  refused(of_device_list(on, {{dst, src, 8}}, 1, memory::device), {.src_space = CBX_SPACE_PAGEABLE},
          "cannot name pageable memory", no_item, CBX_ERROR_UNSUPPORTED);
  refused(of_device_list(on, {{dst, src, 8}}, 1, memory::pageable), {}, "is pageable", no_item,
          CBX_ERROR_UNSUPPORTED);
}

TEST_CASE_METHOD(refusals, "null, misplaced and overlong lists are refused") {
  const auto with_options = [&](const std::function<cbx_status(const cbx_options*)>& call,
                                const std::string& words) {
    refused(
        [&](cbx_report* report) {
          const cbx_options options = how{}.options(report);
          return call(&options);
        },
        words);
  };
  const auto device_list = [&](const void* chunks, const void* count, std::size_t capacity,
                               const std::string& words) {
    with_options(
        [&](const cbx_options* options) {
          return cbx_copy_device_list(static_cast<const cbx_chunk*>(chunks),
                                      static_cast<const std::uint64_t*>(count), capacity, options,
                                      in);
        },
        words);
  };
  device_list(nullptr, nullptr, 1, "chunks is null");
  device_list(src, nullptr, huge, "above the limit of 2^28");
  device_list(src, nullptr, 171, "8 bytes past its device allocation");
  device_list(on.src(memory::registered).at(0), nullptr, 171, "8 bytes past its pinned allocation");
  device_list(src + 4, nullptr, 1, "is not aligned to 8 bytes");
  device_list(src, src + 4, 1, "count 0x");

  const cbx_view view{};
  const cbx_indices indices = indices_of(4, nullptr, nullptr, 1);
  cbx_plan* plan = nullptr;
  using given = const cbx_options*;
  with_options([&](given o) { return cbx_copy_strided(nullptr, &view, 1, o, in); }, "dsts is null");
  with_options([&](given o) { return cbx_copy_strided(&view, nullptr, 1, o, in); }, "srcs is null");
  with_options([&](given o) { return cbx_copy_strided(&view, &view, huge, o, in); }, "2^28");
  with_options([&](given o) { return cbx_copy_indexed(nullptr, 1, &indices, o, in); },
               "tensors is null");
  with_options([&](given o) { return cbx_plan_create(nullptr, 1, o, in, &plan); },
               "chunks is null");
  with_options([&](given o) { return cbx_plan_create(nullptr, 0, o, in, nullptr); },
               "plan is null");
}

TEST_CASE_METHOD(refusals, "a plan refuses bad chunks, and the wrong kind of launch") {
  refused(of_chunks(on, {{dst, src, 8}, {dst + 8, src, 4 * kib}}), {}, "chunk 1: dst", 1);
  const shape indexed = of_tensors(on, tensors(), {{}, {}, 10});
  const plan_owner of_indices = indexed.plan({}, in);
  const plan_owner of_list = of_chunks(on, {{dst, src, 8}}).plan({}, in);
  refused([&](cbx_report* report) { return cbx_plan_launch(of_indices.get(), report, in); },
          "launch it with cbx_plan_launch_indexed");
  refused([&](cbx_report* report) { return indexed.launch(of_list.get(), report, in); },
          "the plan is not indexed");
  refused([&](cbx_report* report) { return cbx_plan_launch(nullptr, report, in); }, "plan is null");
  refused(
      [&](cbx_report* report) {
        return cbx_plan_launch_indexed(of_indices.get(), nullptr, report, in);
      },
      "indices is null");
  CHECK(cbx_plan_destroy(nullptr) == CBX_OK);
}
