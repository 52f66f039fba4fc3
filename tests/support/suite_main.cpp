// The main of a suite that runs on several targets. A tag keeps a test case to some of them:
// [host], [stand_in], [gpu], or [cuda] for both of the last two.
#include <vector>

#include "support/run_catch.hpp"
#include "support/target.hpp"

namespace {

const char* excluded_tags(cbx::test::target on) {
  switch (on) {
    case cbx::test::target::host:
      return "~[cuda]~[stand_in]~[gpu]";
    case cbx::test::target::stand_in:
      return "~[host]~[gpu]";
    default:
      return "~[host]~[stand_in]";
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<const char*> arguments(argv, argv + argc);
  // Catch2 2 runs hidden cases under a filter that only excludes.
  if (argc == 1 || argv[1][0] == '-' || argv[1][0] == '~') {
    arguments.push_back("~[.]");
  }
  arguments.push_back(excluded_tags(cbx::test::current_target()));
  return cbx::test::run_catch(static_cast<int>(arguments.size()), arguments.data());
}
