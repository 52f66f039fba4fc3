// Explaining, counters, capabilities, and structs of other sizes.
#include <cstring>

#include "contract/common.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

std::string explained(const copy_list& list, const how& way, const stream& in) {
  const cbx_options options = way.options();
  std::size_t length = 0;
  const auto explain = [&](char* text, std::size_t capacity) {
    REQUIRE_OK(cbx_copy_explain(list.chunks().data(), list.chunks().size(), &options, in, text,
                                capacity, &length));
  };
  explain(nullptr, 0);
  std::string text(length + 1, '?');
  explain(text.data(), text.size());
  CHECK(std::strlen(text.c_str()) == length);
  text.pop_back();

  char cut[] = "???????";
  explain(cut, 5);
  CHECK(std::string(cut, 7) == text.substr(0, 4) + '\0' + "??");
  return text;
}

// A struct as a later release might have it.
template <class T>
struct grown {
  T known;
  std::uint64_t added;
};

}  // namespace

TEST_CASE("explaining names the route, and copies nothing", "[queries]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  const cbx_counters before = counters();
  CHECK_THAT(explained(list, {.route = CBX_ROUTE_ASYNC}, in),
             contains("async") && !contains("kernel"));
  CHECK_THAT(explained(list, {.route = CBX_ROUTE_COALESCE}, in), contains("coalesce"));
  CHECK_THAT(explained(list, {.route = CBX_ROUTE_KERNEL}, in), contains("kernel"));
  in.sync();
  CHECK(list.mismatch() == all_well);
  CHECK(counters().calls == before.calls);

  const cbx_chunk bad[] = {list.chunks()[0], {list.dst.at(list.dst.size() - 1), list.src.at(0), 2}};
  char text[8] = "";
  CHECK(cbx_copy_explain(bad, 2, nullptr, in, text, 8, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("chunk 1"));
  CHECK(cbx_copy_explain(bad, 1, nullptr, in, nullptr, 8, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("a lone chunk is explained and logged as the driver copy that it is", "[queries]") {
  // With these costs the planner would take a kernel, but the short cut does not ask it.
  const cleanup costs = set_setting("CBX_COSTS", "launch=0.1");
  const transfer list(memory::device, GENERATE(memory::pageable, memory::pinned, memory::device),
                      {100});
  const stream in;
  const lines steps = explanation([&](auto... text) {
    return cbx_copy_explain(list.chunks().data(), 1, nullptr, in, text...);
  });
  CHECK(routes_in(steps) == bit(CBX_ROUTE_ASYNC));
  CHECK(debug_log([&] { CHECK(list.copy({}, in).routes == bit(CBX_ROUTE_ASYNC)); }) == steps);
}

TEST_CASE("the counters are the sums of the reports, from every thread", "[queries]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  cbx_counters expected = counters();
  const auto count = [&] {
    for (const how& way : every_way()) {
      const outcome done = list.verify(way, in);
      ++expected.calls;
      expected.chunks += list.chunks().size();
      expected.bytes += list.bytes();
      expected.transfers += done.transfers;
      expected.batch_calls += done.batch_calls;
      expected.kernel_launches += done.kernel_launches;
      expected.runs += done.runs;
      expected.coalesced_chunks += done.coalesced_chunks;
      expected.staged_bytes += done.staged_bytes;
    }
  };
  count();
  on_new_thread(count);
  CHECK(cbx_copy_bytes(nullptr, nullptr, 1, in) == CBX_ERROR_INVALID_ARGUMENT);

  const cbx_counters found = counters();
  CHECK(found.calls == expected.calls + 1);
  CHECK(found.failed_calls == expected.failed_calls + 1);
  for (const auto field :
       {&cbx_counters::chunks, &cbx_counters::bytes, &cbx_counters::transfers,
        &cbx_counters::batch_calls, &cbx_counters::kernel_launches, &cbx_counters::runs,
        &cbx_counters::coalesced_chunks, &cbx_counters::staged_bytes}) {
    CHECK(found.*field == expected.*field);
  }
}

TEST_CASE("the capabilities say which routes work, and why not", "[queries][routes]") {
  const cbx_capabilities found = capabilities();
  const char* played = std::getenv("STAND_IN_DRIVER");
  const bool kernels = played == nullptr || std::strstr(played, "no-kernels") == nullptr;
  const bool batch = on_host() || driver_version() >= 12080;
  CHECK(found.backend == (on_host() ? CBX_BACKEND_HOST : CBX_BACKEND_CUDA));
  CHECK(found.driver_version == static_cast<std::uint32_t>(driver_version()));
  CHECK(found.routes ==
        (bit(CBX_ROUTE_ASYNC) | bit(CBX_ROUTE_COALESCE) | (batch ? bit(CBX_ROUTE_BATCH) : 0) |
         (kernels ? bit(CBX_ROUTE_KERNEL) : 0)));
  CHECK((found.why_no_batch[0] == '\0') == batch);
  CHECK((found.why_no_kernel[0] == '\0') == kernels);
  CHECK(found.name[0] != '\0');
  CHECK(found.memory_bytes > 0);
  CHECK(found.multiprocessors > 0);

  std::int32_t count = 0;
  REQUIRE_OK(cbx_device_count(&count));
  CHECK((on_gpu() ? count >= 1 : count == (on_host() ? 1 : 2)));
  for (const std::int32_t missing : {-1, count}) {
    cbx_capabilities unwritten = found;
    CHECK(cbx_device_capabilities(missing, &unwritten) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(cbx_last_error(), contains(std::to_string(missing)));
  }
}

TEST_CASE("options may be shorter, or longer if the rest is zero", "[queries]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  const auto copy = [&](const cbx_options& options) {
    return cbx_copy_bytes_ex(list.chunks().data(), list.chunks().size(), &options, in);
  };
  grown<cbx_options> longer{how{}.options(), 1};
  longer.known.struct_size = sizeof longer;
  CHECK(copy(longer.known) == CBX_ERROR_INVALID_ARGUMENT);
  longer.added = 0;
  CHECK(copy(longer.known) == CBX_OK);

  cbx_options shorter{};
  std::memset(&shorter, 0xff, sizeof shorter);
  shorter.struct_size = offsetof(cbx_options, dst_space);
  shorter.order = CBX_ORDER_STREAM;
  CHECK(copy(shorter) == CBX_OK);
  shorter.struct_size = 0;
  CHECK(copy(shorter) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("struct_size"));
}

TEST_CASE("an output is written as far as both sides know it", "[queries]") {
  const transfer list(memory::device, memory::pinned, sizes(3, 10));
  const stream in;
  constexpr std::uint64_t untouched = 0xeeeeeeeeeeeeeeee;
  const auto copy = [&](std::uint32_t size, cbx_status expected) {
    grown<cbx_report> report{};
    std::memset(&report, 0xee, sizeof report);
    report.known.struct_size = size;
    const cbx_options options = how{.route = CBX_ROUTE_ASYNC}.options(&report.known);
    CHECK(cbx_copy_bytes_ex(list.chunks().data(), 3, &options, in) == expected);
    CHECK(report.known.struct_size == size);
    CHECK(report.added == untouched);
    in.sync();
    return report.known;
  };
  CHECK(copy(0, CBX_ERROR_INVALID_ARGUMENT).transfers == untouched);
  CHECK(list.mismatch() == all_well);
  const cbx_report shorter = copy(offsetof(cbx_report, batch_calls), CBX_OK);
  CHECK(shorter.transfers == 3);
  CHECK(shorter.batch_calls == untouched);
  CHECK(copy(sizeof(grown<cbx_report>), CBX_OK).failed_chunk == no_chunk);

  cbx_counters totals{};
  totals.struct_size = offsetof(cbx_counters, failed_calls);
  totals.failed_calls = untouched;
  REQUIRE_OK(cbx_counters_get(&totals));
  CHECK(totals.calls >= 2);
  CHECK(totals.failed_calls == untouched);
}
