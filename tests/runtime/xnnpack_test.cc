#include <catch2/catch.hpp>

#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

void require_delegated_and_right(const Model& model, double tolerance = 1e-4) {
  const std::vector<std::string> backends = backends_of(model, "xnnpack");
  REQUIRE(!backends.empty());
  REQUIRE(backends == std::vector<std::string>(backends.size(), "xnnpack"));
  require_close(run_seeded(model, "xnnpack"), run_seeded(model), tolerance);
}

TEST_CASE("XNNPACK runs convolutions of every padding, stride and dilation") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const int stride = GENERATE(1, 2);
  const int dilation = GENERATE(1, 2);
  require_delegated_and_right(build([&](Builder& b) -> Wires {
    const Wire x = float_input(b, {2, 10, 9, 4});
    return {conv(x, random_weights(x, {6, 3, 2, 2}), random_weights(x, {6}), padding, stride,
                 Activation::RELU, dilation),
            depthwise(x, random_weights(x, {1, 3, 3, 8}), {}, padding, stride, Activation::RELU6,
                      dilation)};
  }));
}

}  // namespace
}  // namespace pare::testing
