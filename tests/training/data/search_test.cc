#include "tests/support/catch.h"
#include "training/data/bisection.h"
#include "training/data/estimate.h"

namespace pare::testing {
namespace {

TEST_CASE("bisection finds each border, in few trials") {
  for (size_t border = 0; border < 100; ++border) {
    int trials = 0;
    const auto is_within = [&](size_t step) {
      ++trials;
      return step <= border;
    };
    CHECK(last_passing(0, 100, is_within) == border);
    CHECK(trials <= 7);
    CHECK(first_passing(100, [&](size_t count) { return count > border; }) == border + 1);
  }
  CHECK(!first_passing(5, [](size_t) { return false; }));
  CHECK(!first_passing(0, [](size_t) { return true; }));
}

TEST_CASE("a share's bound is that of Wilson's score interval") {
  SampleMean lost;
  for (int i = 0; i < 100; ++i) lost.add(0);
  // z^2 / (n + z^2), with z = 1.645.
  CHECK(lost.as_share().at_most == Approx(2.635).margin(0.01));
  CHECK(lost.as_share().points == 0);
}

}  // namespace
}  // namespace pare::testing
