#include "harness/request.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "harness/json.hpp"
#include "harness/output.hpp"
#include "harness/peers.hpp"
#include "harness/selection.hpp"
#include "tools/tune.hpp"

namespace bench {
namespace {

constexpr int exit_skipped = 77;

void print_heading(std::FILE* to, const std::string& name) {
  const char* summary = "workloads from the command line";
  for (const family* group : families()) {
    summary = name == group->name ? group->summary : summary;
  }
  std::fprintf(to, "\n== %s: %s\n", name.c_str(), summary);
}

result run_row(session& bench, const chosen_row& chosen, const std::string& settings) {
  result done;
  done.family = chosen.family;
  done.name = chosen.what.name;
  done.settings = settings;
  const double start = now_us();
  const variant changed(bench, settings);
  bench.judged = bench.gpu() && bench.with_peers && chosen.what.targets;
  try {
    chosen.what.run(bench, done);
    if (bench.judged && !done.timings.empty()) {
      chosen.what.targets(done);
    }
  } catch (const std::exception& error) {
    done.error = error.what();
  }
  done.seconds = (now_us() - start) / 1e6;
  return done;
}

std::vector<result> run_rows(session& bench, const request& asked,
                             const std::vector<chosen_row>& rows, std::FILE* log) {
  std::vector<std::string> variants = asked.variants;
  variants.resize(std::max<size_t>(variants.size(), 1));
  for (const std::string& settings : variants) {
    const variant refused_now_if_bad(bench, settings);
  }
  print_machine(log, bench);
  if (bench.with_peers) {
    warm_up_peers(bench);
  }
  std::vector<result> results;
  std::string heading;
  for (const chosen_row& chosen : rows) {
    bench.peer_times.clear();
    bench.reuse_peer_times = false;
    for (const std::string& settings : variants) {
      show_progress(text("[%zu/%zu] %s/%s", results.size() + 1, rows.size() * variants.size(),
                         chosen.family.c_str(), chosen.what.name.c_str()));
      const result& done = results.emplace_back(run_row(bench, chosen, settings));
      bench.reuse_peer_times = true;
      show_progress("");
      const bool quiet = asked.quiet || (asked.reports && !asked.against.empty());
      if (!quiet || done.falls_short() || !done.error.empty() || !done.skipped.empty()) {
        if (heading != chosen.family) {
          print_heading(log, heading = chosen.family);
        }
        print_result(log, done);
      }
    }
  }
  print_summary(log, bench, results);
  return results;
}

// Opened before the rows run, so that a bad path does not cost the run.
std::shared_ptr<std::FILE> open_json(const std::string& path) {
  if (path.empty() || path == "-") {
    return {path.empty() ? nullptr : stdout, [](std::FILE*) {}};
  }
  std::FILE* file = std::fopen(path.c_str(), "w");
  if (file == nullptr) {
    throw std::invalid_argument(text("cannot write %s: %s", path.c_str(), std::strerror(errno)));
  }
  return {file, [](std::FILE* opened) { std::fclose(opened); }};
}

}  // namespace

int serve(const request& asked) {
  const std::vector<chosen_row> rows = choose_rows(asked);
  if (asked.list) {
    for (const chosen_row& chosen : rows) {
      std::printf("%s/%s\n", chosen.family.c_str(), chosen.what.name.c_str());
    }
    return 0;
  }
  session bench(asked);
  if (bench.on_host() && (asked.check || asked.tune || !asked.against.empty())) {
    std::fprintf(stderr, "cbx-bench: skipped: %s needs a GPU, and cbx runs on its host back end\n",
                 asked.check  ? "--check"
                 : asked.tune ? "--tune"
                              : "--against");
    return exit_skipped;
  }
  if (asked.tune) {
    tune(bench);
    return 0;
  }
  const std::shared_ptr<std::FILE> json = open_json(asked.json);
  const std::vector<result> results =
      run_rows(bench, asked, rows, asked.json == "-" ? stderr : stdout);
  if (json && (std::fputs(json_of(bench, results).c_str(), json.get()) < 0 ||
               std::fflush(json.get()) != 0)) {
    throw std::runtime_error(text("cannot write %s: %s", asked.json.c_str(), std::strerror(errno)));
  }
  const auto fails = [&](const result& done) {
    return !done.error.empty() || (asked.check && done.falls_short());
  };
  return std::any_of(results.begin(), results.end(), fails) ? 1 : 0;
}

}  // namespace bench
