#include "support/run_catch.hpp"

int main(int argc, char** argv) { return cbx::test::run_catch(argc, argv); }
