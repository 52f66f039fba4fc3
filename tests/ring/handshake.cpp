#include "search.hpp"
#include "support/catch.hpp"

using namespace cbx::test::model;

TEST_CASE("no interleaving of pushing, pausing and parking loses or repeats a command") {
  const findings found = search({});
  INFO(found.violation);
  CHECK(found.violation.empty());
  // The first launch, and one for each push and for the resume: every wake was reached.
  CHECK(found.most_launches == 4);
  CHECK(found.states > 10'000);
}

TEST_CASE("the handshake needs each of its fences") {
  const auto unfenced =
      GENERATE(values<std::vector<thread>>({{kernel}, {producer_0, producer_1}, {pauser}}));
  CAPTURE(unfenced);
  CHECK(search({true, unfenced}).violation == "a command is lost");
}

TEST_CASE("it is the store buffers that the fences are for") {
  const findings found = search({false, {kernel, producer_0, producer_1, pauser}});
  INFO(found.violation);
  CHECK(found.violation.empty());
}
