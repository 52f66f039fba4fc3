#pragma once

namespace cbx::test {

// Runs the test cases that the command line picks; returns the exit status.
int run_catch(int argc, const char* const* argv);

}  // namespace cbx::test
