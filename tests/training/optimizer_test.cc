#include "training/optimizer.h"

#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("a masked weight decays by the rate, and a kept one does not") {
  const std::vector<float> zeros(2);
  TrainedValues values{.master = {2, 2},
                       .units = {1, 1},
                       .mask = {1, 0},
                       .gradient = zeros,
                       .first_moment = zeros,
                       .second_moment = zeros};
  Optimizer{.kind = GENERATE(OptimizerKind::kAdam, OptimizerKind::kSgd)}.update({&values}, 1, 0.25,
                                                                                1);
  CHECK(values.master == std::vector<float>{2, 1.5F});
}

}  // namespace
}  // namespace pare::testing
