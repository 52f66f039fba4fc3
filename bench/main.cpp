// cbx-bench's command line. CLI11 is slow to compile, so nothing else is here.
#include <cbx/cbx.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "harness/request.hpp"

namespace {

constexpr int exit_usage = 2;

constexpr const char* footer = R"(Words that may follow the sizes in --copy:
  where the chunks lie
    cold             sources are drawn afresh from 1 GiB for each call
    odd              sources and destinations are misaligned, and differently
    separate         each destination is an allocation of its own
    dense            on the host the chunks touch
    host-pitch=N, device-pitch=N    the slots that hold the chunks are N bytes apart
  how they are described, if not as a list
    view             as the rows of a strided view
    indexed          as indexed blocks; tensors=N shares the count among N tensors
  further calls to time, beside the plain one
    promised, plan, graph, device-list, device-indices
    events=N         with N events, among which the tensors are shared
  where they run
    legacy           on the legacy default stream, with the peers
    busy             beside cuBLAS. Up to 64 chunks of up to 4K are sent now and then;
                     anything larger is copied back to back

Examples:
  cbx-bench --check --against old/libcbx.so.1
  cbx-bench --reports --against old/libcbx.so.1 --with defaults stream=legacy
  cbx-bench --rows 'copy/up pinned' --rows growth
  cbx-bench --copy 'up-pinned,device 100,1000 300,8-64K odd promised'
  cbx-bench --copy 'down-pinned 2048 8K tensors=32 plan busy' --with defaults flag=no-kernel
  cbx-bench --rows cold --with CBX_THREADS=4 --with 'CBX_THREADS=8 CBX_STAGING_LIMIT=16M'
  cbx-bench --rows sweep busy --json results.json

Exit status: 0; 1 for a wrong byte, an error or, with --check, a missed target; 2 for bad
arguments; 77 if --check, --against or --tune finds no GPU. CUDA_VISIBLE_DEVICES chooses the GPU.
Rows beside cuBLAS are skipped unless the loader finds it, as through LD_LIBRARY_PATH.)";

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
      "Run your own workloads: 'DIRECTIONS COUNTS SIZES [WORDS]', with the words below.\n"
      "Directions: up-pageable, up-pinned, down-pageable, down-pinned, device");
  app.add_option("-w,--with", asked.variants,
                 "Run each row under these: CBX_ settings, route=, order=, flag=, stream= or\n"
                 "'defaults'. Repeat it to compare; the peers are timed beside the first");
  CLI::Option* against =
      app.add_option("--against", asked.against,
                     "Time this other build of libcbx.so.1 too, hold idle rows to 10% + 1 us of\n"
                     "it, and list where its reports differ. Of --with, only stream= applies to it")
          ->type_name("LIBRARY")
          ->check([](const std::string& path) { return path.empty() ? "names no file" : ""; });
  app.add_flag("--all", asked.all, "Run every row");
  app.add_flag("--list", asked.list, "Name the rows and run nothing");
  CLI::Option* check = app.add_flag(
      "--check", asked.check, "Fail if a target is missed: in the main rows, or in those named");
  CLI::Option* reports =
      app.add_flag("--reports", asked.reports,
                   "Time nothing: give each call's cbx_report, over the grid unless rows are named")
          ->excludes(check);
  app.add_flag("--full", asked.full, "Repeat more, and repeat peers that take over 20 ms too");
  app.add_flag("--no-peers", asked.no_peers,
               "Time copies beside the limit alone, and judge nothing")
      ->excludes(check);
  app.add_flag("-q,--quiet", asked.quiet,
               "Print only rows that miss a target, fail or are skipped");
  CLI::Option* json = app.add_option("--json", asked.json,
                                     "Write the results to this file; to stdout if none is named")
                          ->expected(0, 1);
  app.add_flag("--tune", asked.tune, "Measure this machine and print settings to export")
      ->excludes(check)
      ->excludes(against)
      ->excludes(reports)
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
