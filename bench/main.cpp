// cbx-bench's command line. CLI11 is slow to compile, so nothing else is here.
#include <cbx/cbx.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "harness/request.hpp"

namespace {

constexpr int exit_usage = 2;

constexpr const char* footer = R"(Examples:
  cbx-bench --rows 'copy/up pinned' --rows growth
  cbx-bench --copy 'up-pinned,device 100,1000 300,8-64K odd promised'
  cbx-bench --copy 'up-pinned 16 4K' --with route=batch --with route=kernel
  cbx-bench --rows cold --with CBX_THREADS=4 --with 'CBX_THREADS=8 CBX_STAGING_LIMIT=16M'
  cbx-bench --rows sweep --json sweep.json

Exit status: 0; 1 for a wrong byte, an error or, with --check, a missed target; 2 for bad
arguments; 77 if --check or --tune finds no GPU. CUDA_VISIBLE_DEVICES chooses the GPU.)";

int run(int argc, char** argv) {
  bench::request asked;
  CLI::App app("Times cbx beside the driver, CUB and the bus's limit, and checks every byte.",
               "cbx-bench");
  app.footer(footer);
  app.set_version_flag("--version", cbx_version_string());
  app.add_option("-r,--rows", asked.filters,
                 "Run a family, or rows whose family/name holds this text; * matches anything");
  app.add_option(
      "-c,--copy", asked.copies,
      "Run your own lists: 'DIRECTIONS COUNTS SIZES [cold] [odd] [separate] [promised]\n"
      "[legacy]'. Directions: up-pageable, up-pinned, down-pageable, down-pinned, device");
  app.add_option("-w,--with", asked.variants,
                 "Run each row under these: CBX_ settings, route=, order=, flag= or 'defaults'.\n"
                 "Repeat it to compare; the peers are timed beside the first");
  app.add_flag("--all", asked.all, "Run every row");
  app.add_flag("--list", asked.list, "Name the rows and run nothing");
  CLI::Option* check =
      app.add_flag("--check", asked.check, "Run every row with a target; fail if one is missed");
  app.add_flag("--full", asked.full, "Repeat more, and repeat peers that take over 20 ms too");
  app.add_flag("--no-peers", asked.no_peers, "Time copies beside the limit alone")->excludes(check);
  app.add_flag("-q,--quiet", asked.quiet,
               "Print only rows that miss a target, fail or are skipped");
  CLI::Option* json = app.add_option("--json", asked.json,
                                     "Write the results to this file; to stdout if none is named")
                          ->expected(0, 1);
  app.add_flag("--tune", asked.tune, "Measure this machine and print settings to export")
      ->excludes(check)
      ->excludes(json);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (json->count() != 0 && asked.json.empty()) {
    asked.json = "-";
  }
  return bench::serve(asked);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cbx-bench: %s\n", error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? exit_usage : 1;
  }
}
