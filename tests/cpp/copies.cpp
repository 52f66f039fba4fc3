// cbx::copy, and the promises that it makes.
#include <cbx/cbx.hpp>
#include <numeric>

#include "checked.hpp"
#include "support/catch.hpp"
#include "support/context.hpp"

namespace {

namespace space = cbx::space;
using cbx::test::contains;

template <class First, class Second>
void check_round_trip(cbx::stream_ref in) {
  std::vector<int> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 7);
  std::vector<int> back(numbers.size());
  cbx::buffer<int, First> first(numbers.size());
  cbx::buffer<int, Second> second(numbers.size());
  cbx::copy(first, cbx::pageable_view(std::as_const(numbers)), in, checked);
  cbx::copy(second.view(), std::as_const(first), in, checked);
  cbx::copy(cbx::pageable_view(back), second, in, checked);
  CHECK(back == numbers);
}

template <class First>
void check_round_trips(cbx::stream_ref in) {
  check_round_trip<First, space::pageable>(in);
  check_round_trip<First, space::pinned>(in);
  check_round_trip<First, space::device>(in);
  check_round_trip<First, space::managed>(in);
}

template <class Dst, class Src>
std::pair<std::uint32_t, std::uint32_t> promised(const cbx::copy_list<Dst, Src>& list,
                                                 cbx::stream_ref in) {
  const cbx_options options = list.options_for(in);
  return {options.dst_space, options.src_space};
}

std::pair<std::uint32_t, std::uint32_t> spaces(std::uint32_t dst, std::uint32_t src) {
  return {dst, src};
}

}  // namespace

TEST_CASE("copies go between every two spaces") {
  const cbx::stream in;
  check_round_trips<space::pageable>(in);
  check_round_trips<space::pinned>(in);
  check_round_trips<space::device>(in);
  check_round_trips<space::managed>(nullptr);
}

TEST_CASE("a list is one call, with its tags as promises and its options passed on") {
  const cbx::stream in;
  const int first[] = {1, 2};
  const int second[] = {3, 4, 5};
  cbx::buffer<int, space::device> device(5);
  cbx::copy_list<space::device, space::pageable> list;
  list.add(device.subview(2, 3), cbx::pageable_view(second));
  list.add(device.subview(0, 2), cbx::pageable_view(first));
  CHECK_THROWS_WITH(list.add(device, cbx::pageable_view(first)),
                    contains("has 5 elements and the source 2"));
  CHECK(promised(list, in) == spaces(CBX_SPACE_DEVICE, CBX_SPACE_PAGEABLE));

  cbx_report report{};
  cbx::copy(list, in, {.route = cbx::route::coalesce, .report = &report});
  CHECK(report.runs == 1);
  CHECK(report.coalesced_chunks == 2);
  std::vector<int> back(5);
  cbx::copy(cbx::pageable_view(back), device, in,
            {.order = cbx::order::stream,
             .route = cbx::route::kernel,
             .no_kernel = true,
             .report = &report});
  in.sync();
  CHECK(report.kernel_launches == 0);
  CHECK(back == std::vector{1, 2, 3, 4, 5});

  list.add(device.subview(1, 2), cbx::pageable_view(first));
  CHECK_THROWS_WITH(cbx::copy(list, in, checked), contains("overlaps"));
}

TEST_CASE("memory of another device is not promised to be the stream's", "[stand_in]") {
  cbx::test::on_new_thread([] {
    const cbx::stream on_first;
    cbx::buffer<int, space::device> first(2);
    REQUIRE_OK(cbx_device_select(1));
    const cbx::stream on_second;
    cbx::buffer<int, space::device> second(2);
    REQUIRE_OK(cbx_device_select(-1));
    CHECK(second.device() == 1);

    cbx::copy_list<space::device, space::device> across;
    across.add(second, first);
    CHECK(promised(across, on_first) == spaces(CBX_SPACE_UNKNOWN, CBX_SPACE_DEVICE));
    CHECK(promised(across, on_second) == spaces(CBX_SPACE_DEVICE, CBX_SPACE_UNKNOWN));
    // Here the copy takes the destination's device, though the thread's is 0.
    CHECK(promised(across, nullptr) == spaces(CBX_SPACE_UNKNOWN, CBX_SPACE_UNKNOWN));

    const int numbers[] = {8, 9};
    cbx::copy_list<space::device, space::pageable> both;
    both.add(first, cbx::pageable_view(numbers));
    both.add(second, cbx::pageable_view(numbers));
    CHECK(promised(both, on_first) == spaces(CBX_SPACE_UNKNOWN, CBX_SPACE_PAGEABLE));
    both.clear();
    both.add(first, cbx::pageable_view(numbers));
    CHECK(promised(both, on_first) == spaces(CBX_SPACE_DEVICE, CBX_SPACE_PAGEABLE));

    cbx::copy(both, on_first, checked);
    on_first.sync();
    cbx::copy(across, nullptr, checked);
    std::vector<int> back(2);
    cbx::copy(cbx::pageable_view(back), second, nullptr, checked);
    CHECK(back == std::vector{8, 9});
  });
}
