// The benchmark's verdicts, on invented results. Nothing here is timed.
#include <random>

#include "harness/selection.hpp"
#include "harness/targets.hpp"
#include "support/catch.hpp"

namespace bench {
namespace {

// Whether the row of this name, among the built-in ones or those of `copies`, meets its targets.
bool passes(const std::string& name, std::vector<timing> timings, size_t bytes = 16 * mib,
            std::vector<std::string> copies = {}) {
  request asked;
  asked.all = true;
  asked.copies = std::move(copies);
  for (const chosen_row& chosen : choose_rows(asked)) {
    if (chosen.family + "/" + chosen.what.name == name) {
      result done;
      done.bytes = bytes;
      done.timings = std::move(timings);
      chosen.what.targets(done);
      REQUIRE(!done.verdicts.empty());
      return !done.falls_short();
    }
  }
  throw std::logic_error("no row is named " + name);
}

timing took(const std::string& name, double us, const char* beside = "", double slowdown = 0) {
  return {.name = name, .ours = name == "cbx", .us = us, .beside = beside, .slowdown = slowdown};
}

TEST_CASE("the manual's times pass on any scale, and fail when cbx is 30% slower") {
  const auto [name, us, peer, peer_us] = GENERATE(table<std::string, double, std::string, double>({
      {"copy/up pinned 4096 x 4 KiB", 370, "limit", 352},
      {"copy/up pinned 4096 x 4093 B odd addresses", 389, "limit", 351},
      {"copy/up pinned 4096 x 8 B to 256 KiB", 2150, "limit", 2118},
      {"copy/up pinned 128 x 1 MiB", 2836, "limit", 2749},
      {"copy/down pinned 4096 x 4 KiB", 347, "limit", 336},
      {"shapes/six faces", 74.9, "3D", 221},
  }));
  const double scale = GENERATE(0.5, 1.0, 4.0);
  CAPTURE(name, scale);
  const timing plain = took("plain", scale * us * 1.3);  // so slow that it decides nothing
  CHECK(passes(name, {took("cbx", scale * us * 1.08), took(peer, scale * peer_us), plain}));
  CHECK(!passes(name, {took("cbx", scale * us * 1.3), took(peer, scale * peer_us), plain}));
}

TEST_CASE("slow copy engines do not hide a loss") {
  // Measured on such a host, without and with the planted slowdown.
  const std::string name = "copy/up pinned 4096 x 4 KiB";
  CHECK(passes(name, {took("cbx", 391), took("limit", 404), took("plain", 387)}));
  CHECK(!passes(name, {took("cbx", 511), took("limit", 409), took("plain", 385)}));
}

TEST_CASE("the driver is the faster of the loop and the batch call") {
  const std::string name = "copy/up pageable 4096 x 64 B";
  CHECK(passes(name, {took("cbx", 200), took("loop", 10'000)}));
  CHECK(!passes(name, {took("cbx", 200), took("loop", 10'000), took("batch", 4503)}));
  CHECK_THROWS(passes(name, {took("cbx", 200)}));
}

TEST_CASE("another build replaces the usual ratios with 10% + 1 us") {
  const std::string name = "copy/up pinned 4096 x 4 KiB";
  CHECK(passes(name, {took("cbx", 1100.9), took("other cbx", 1000), took("limit", 352)}));
  CHECK(!passes(name, {took("cbx", 111.1), took("other cbx", 100), took("limit", 352)}));
  // A target that is not derived from usual times stays.
  const std::string few = "copy/up pageable 1 x 64 B";
  CHECK(passes(few, {took("cbx", 10.4), took("other cbx", 10.4), took("loop", 7)}));
  CHECK(!passes(few, {took("cbx", 10.6), took("other cbx", 10.6), took("loop", 7)}));
}

TEST_CASE("rounds go on until the comparison with another build is clear") {
  std::mt19937 random(1);
  const auto rounds = [&](size_t count, double us) {
    std::vector<double> times(count);
    for (double& time : times) {
      time = us * std::uniform_real_distribution(0.8, 1.2)(random);
    }
    return times;
  };
  CHECK(!is_clear({100, 100, 100}, {100, 100, 100}));
  CHECK(is_clear(std::vector(9, 100.0), std::vector(9, 100.0)));
  CHECK(is_clear(rounds(999, 100), rounds(999, 100)));
  CHECK(is_clear(rounds(99, 130), rounds(99, 100)));
  CHECK(!is_clear(rounds(99, 111), rounds(99, 100)));
}

TEST_CASE("a bulk copy is held to the contiguous copy beside each loop") {
  const auto beside_decode = [](const char* name, double us, double slowdown) {
    return passes(name, {took("cbx", 400, "m=4096", 3), took("limit", 400, "m=4096", 1),
                         took("cbx", us, "m=32", slowdown), took("limit", 1000, "m=32", 13)});
  };
  CHECK(beside_decode("busy/up pinned 4096 x 4 KiB", 2490, 22.9));
  CHECK(!beside_decode("busy/up pinned 4096 x 4 KiB", 2490, 23.1));
  CHECK(!beside_decode("busy/up pinned 4096 x 4 KiB", 2510, 22.9));
  CHECK(beside_decode("busy/down pageable 4096 x 4 KiB", 2990, 13));
  CHECK(!beside_decode("busy/down pageable 4096 x 4 KiB", 3010, 13));
}

TEST_CASE("a smaller copy beside compute is held to the other build") {
  const auto taking = [](double us) {
    return passes("own/up pinned 256 x 4 KiB busy",
                  {took("cbx", us, "m=32", 90), took("other cbx", 100, "m=32", 90),
                   took("limit", 30, "m=32", 1)},
                  mib, {"up-pinned 256 4K busy"});
  };
  CHECK(taking(110));
  CHECK(!taking(112));
}

TEST_CASE("a short list is held to the loop") {
  const auto taking = [](double us, const char* beside) {
    return passes("busy/up pinned 8 x 4 KiB", {took("cbx", us, beside), took("loop", 38, beside)});
  };
  CHECK(taking(95, "m=8192"));
  CHECK(!taking(97, "m=8192"));
  CHECK(taking(175, "short blocks"));
  CHECK(!taking(177, "short blocks"));
}

TEST_CASE("ordinary streams and many threads") {
  const auto on_streams = [](double blocking_us, double legacy_us) {
    return passes(
        "streams/up pageable 4096 x 64 B host pitch 4 KiB",
        {took("non-blocking", 100), took("blocking", blocking_us), took("legacy", legacy_us)});
  };
  CHECK(on_streams(119, 119));
  CHECK(!on_streams(121, 119));
  CHECK(!on_streams(119, 121));
  const std::string name =
      "streams/lists of up pageable 256 x 64 B host pitch 4 KiB from 16 threads";
  CHECK(passes(name, {took("1 thread", 71), took("16 threads", 100)}));
  CHECK(!passes(name, {took("1 thread", 69), took("16 threads", 100)}));
}

}  // namespace
}  // namespace bench
