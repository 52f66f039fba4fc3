// The other programs that the benchmark's rows run.
#include "harness/programs.hpp"

#include "support/catch.hpp"

namespace bench {
namespace {

TEST_CASE("a program runs once for each set of settings") {
  const std::vector<std::string> words{"sh", "-c", "echo $CBX_THREADS $$; exit 3"};
  const auto run_with_threads = [&](const char* count) {
    REQUIRE(cbx_setting_set("CBX_THREADS", count) == CBX_OK);
    return run_program_once(words);
  };
  const program_run first = run_with_threads("2");
  CHECK(first.status == 3);
  CHECK(first.output.starts_with("2 "));
  CHECK(run_with_threads("5").output.starts_with("5 "));
  // The output ends with the id of the process.
  CHECK(run_with_threads("2").output == first.output);
  REQUIRE(cbx_setting_set("CBX_THREADS", nullptr) == CBX_OK);
}

}  // namespace
}  // namespace bench
