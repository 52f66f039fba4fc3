#include "support/run_catch.hpp"

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

// Catch2 2 returns the number of failures, and 77 of them must not read as a skip.
int cbx::test::run_catch(int argc, const char* const* argv) {
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
