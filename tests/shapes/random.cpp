// Random shapes, options and circumstances, each against a plain loop. The explanation, the log and
// the report of each must agree.
#include <algorithm>
#include <cstdlib>

#include "shapes/generators.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

enum class kind { views, tensors, device_indices, device_list, chunks, permutations };
enum class circumstance { idle, busy, captured };

struct scale {
  std::size_t bytes;  // of each buffer
  std::size_t elements;
  std::size_t driver_copies;  // the most elements where each may be one
  unsigned cases;
};

class random_case {
 public:
  random_case(stage& on, kind what, const scale& size, unsigned seed)
      : on_(on),
        random_(seed * 8 + static_cast<unsigned>(what)),
        on_device_(what == kind::device_indices || what == kind::device_list ||
                   (what == kind::permutations && seed % 5 == 0 && kernels_load())),
        planned_(below(2) == 0),
        logged_(seed % 2 == 0),
        when_(static_cast<circumstance>(on_host() ? 0 : below(3))) {
    choose_options();
    generator make(on, random_, ways_, by_kernel() ? size.elements : size.driver_copies);
    shape_ = what == kind::views         ? make.views()
             : what == kind::chunks      ? make.chunks()
             : what == kind::device_list ? make.device_list()
             : what == kind::permutations
                 ? make.permutations(on_device_ || seed % 5 == 1, on_device_)
             : seed % 4 < 2 ? make.tensors(on_device_)
                            : make.indexed_views(on_device_);
  }

  [[nodiscard]] std::string name() const {
    constexpr const char* circumstances[] = {"idle", "busy", "captured"};
    std::string text = shape_.name + ", " + describe(way_) + (planned_ ? ", planned, " : ", ") +
                       circumstances[static_cast<int>(when_)];
    for (const direction& way : ways_) {
      text += std::string(", ") + name_of(way.from) + " to " + name_of(way.to);
    }
    return text;
  }

  void run() {
    const std::vector<stream_kind> kinds = stream_kinds();
    const bool any_stream = when_ == circumstance::idle;
    const stream in(any_stream ? kinds[below(kinds.size())] : stream_kind::non_blocking);
    plan_ = planned_ ? shape_.plan(way_, below(2) == 0 ? CUstream{in} : nullptr) : nullptr;
    if (when_ == circumstance::captured) {
      run_captured(in);
      return;
    }
    for (int round = 0; round < (planned_ ? 2 : 1); ++round) {
      run_once(in);
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void choose_options() {
    const auto space = [&] { return four_spaces[on_device_ ? 1 + below(3) : below(4)]; };
    ways_.resize(below(3) == 0 ? 2 + below(3) : 1);
    for (direction& way : ways_) {
      // Mostly with device memory on one side, as in real use.
      way = {space(), space()};
      if (below(2) == 0) {
        (below(2) == 0 ? way.to : way.from) = memory::device;
      }
    }
    do {
      way_.order = all_orders[below(4)];
    } while (on_device_ && way_.order == CBX_ORDER_DURING_CALL);
    way_.route = below(2) == 0 ? all_routes[below(5)] : std::uint32_t{CBX_ROUTE_AUTO};
    way_.flags = below(5) == 0 ? unsigned{CBX_FLAG_CHECK} : 0U;
    way_.flags |= !on_device_ && below(5) == 0 ? unsigned{CBX_FLAG_NO_KERNEL} : 0U;
    if (ways_.size() == 1) {
      way_.dst_space = below(3) == 0 ? space_of(ways_[0].to) : 0;
      way_.src_space = below(3) == 0 ? space_of(ways_[0].from) : 0;
    }
  }

  [[nodiscard]] bool by_kernel() const {
    return on_device_ || ((way_.route == CBX_ROUTE_AUTO || way_.route == CBX_ROUTE_KERNEL) &&
                          (way_.flags & CBX_FLAG_NO_KERNEL) == 0 && kernels_load());
  }

  template <class Test>
  [[nodiscard]] bool any_way(Test test) const {
    return std::any_of(ways_.begin(), ways_.end(), test);
  }
  [[nodiscard]] bool read_early(memory from) const {
    return is_read_before_return(from, way_.order);
  }
  [[nodiscard]] bool fills_early() const {
    return any_way([&](direction way) { return is_filled_before_return(way.to, way_.order); });
  }
  [[nodiscard]] bool reads_early() const {
    return any_way([&](direction way) { return read_early(way.from); });
  }

  cbx_status call(const stream& in) {
    report_.struct_size = sizeof report_;
    const cbx_options options = way_.options(&report_);
    const bool explained = planned_ || shape_.explain;
    const lines steps = !explained ? lines{} : explanation([&](auto... text) {
      return planned_ ? shape_.explain_plan(plan_.get(), in, text...)
                      : shape_.explain(&options, in, text...);
    });
    cbx_status status = CBX_OK;
    const auto copy = [&] {
      status = planned_ ? shape_.launch(plan_.get(), &report_, in) : shape_.copy(&options, in);
    };
    if (logged_) {
      const lines log = debug_log(copy);
      CAPTURE(steps, log);
      CHECK(routes_in(log) == report_.routes);
      CHECK((log.empty() || has_in_order(log, steps)));
    } else {
      copy();
    }
    CAPTURE(steps);
    CHECK((!explained || routes_in(steps) == report_.routes));
    CHECK((!explained || steps.empty() == (status != CBX_OK)));
    return status;
  }

  // Each source changes at the last, or the first, moment that its order allows.
  void run_once(const stream& in) {
    on_.scramble_sources();
    // A driver's queue holds only so many copies.
    const bool may_wait = fills_early() || reads_early() || way_.order == CBX_ORDER_ANY ||
                          way_.order == CBX_ORDER_DURING_CALL ||
                          (!by_kernel() && shape_.elements > 200);
    std::optional<gate> held;
    if (when_ == circumstance::busy) {
      held.emplace(in, may_wait ? gate::briefly : gate::failure_deadline);
    }
    REQUIRE_OK(call(in));
    if (held && !may_wait) {
      REQUIRE(held->is_closed());
      REQUIRE(on_.mismatch() == all_well);
      on_.scramble_sources();
    }
    shape_.expect();
    if (fills_early()) {
      REQUIRE(on_.dst(memory::pageable).mismatch() == all_well);
    }
    on_.scramble_sources([&](memory from) { return read_early(from); });
    held.reset();
    in.sync();
    REQUIRE(on_.mismatch() == all_well);
    CHECK(report_.failed_chunk == UINT64_MAX);
    CHECK((report_.kernel_launches == 0 || by_kernel()));
  }

  void run_captured(const stream& in) {
    on_.scramble_sources();
    cbx_status status = CBX_OK;
    const graph captured(in, [&] { status = call(in); });
    if (fills_early() || (reads_early() && way_.order == CBX_ORDER_AUTO)) {
      REQUIRE(status == CBX_ERROR_UNSUPPORTED);
      CHECK_THAT(cbx_last_error(), contains("CBX_ORDER_STREAM"));
      REQUIRE(captured.node_count() == 0);
      return;
    }
    REQUIRE_OK(status);
    plan_.reset();
    REQUIRE(on_.mismatch() == all_well);
    const executable replay(captured);
    on_.scramble_sources([&](memory from) { return !read_early(from); });
    shape_.expect();
    on_.scramble_sources([&](memory from) { return read_early(from); });
    replay.launch(in);
    in.sync();
    REQUIRE(on_.mismatch() == all_well);
    if (!reads_early()) {
      on_.scramble_sources();
      replay.launch(in);
      check_arrival(on_, shape_, in);
    }
  }

  stage& on_;
  std::mt19937_64 random_;
  bool on_device_;  // the description is
  bool planned_;
  bool logged_;
  circumstance when_;
  std::vector<direction> ways_;
  how way_;
  shape shape_;
  plan_owner plan_;
  cbx_report report_{};
};

void run_cases(kind what, const scale& size) {
  REQUIRE_OK(cbx_warm_up(stream()));
  if ((what == kind::device_indices || what == kind::device_list) && !kernels_load()) {
    return;
  }
  stage on(size.bytes);
  // For a longer search than the usual.
  const char* const rounds = std::getenv("SHAPES_ROUNDS");
  const unsigned long cases = size.cases * (rounds != nullptr ? std::stoul(rounds) : 1);
  for (unsigned seed = 0; seed < cases; ++seed) {
    random_case next(on, what, size, seed);
    INFO("seed " << seed << ": " << next.name());
    next.run();
  }
}

}  // namespace

TEST_CASE("small random shapes match a plain loop", "[random][small]") {
  run_cases(GENERATE(kind::views, kind::tensors, kind::device_indices, kind::device_list,
                     kind::chunks, kind::permutations),
            {64 * kib, 2000, 300, 150});
}

TEST_CASE("random shapes of many times the staging cap match a plain loop", "[random]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const cleanup threads = set_setting("CBX_THREADS", "2");
  REQUIRE_OK(cbx_trim());
  run_cases(GENERATE(kind::views, kind::tensors, kind::device_indices, kind::device_list,
                     kind::chunks, kind::permutations),
            {mib, 60'000, 2000, 16});
}
