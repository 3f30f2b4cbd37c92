#include "quantizer/rounding.h"

#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

// Two inputs that are always equal, so that only the sum of their weights counts.
Rounder on_twin_inputs() {
  constexpr int32_t kRows = 1000;
  const Array values = random_floats({kRows}, 1);
  Matrix inputs(kRows, 2);
  for (int32_t row = 0; row < kRows; ++row)
    std::fill_n(inputs.row(row), 2, values.as<float>()[row]);
  Moments moments(2, 2);
  moments.add(inputs.view(), Matrix(kRows, 2).view());
  return {moments, moments};
}

// To whole numbers within 8 bits.
std::vector<float> rounded(const std::vector<float>& weights) {
  const std::vector<float> steps = {1, 1};
  const std::vector<IntegerRange> limits = {{-127, 127}};
  const MatrixView row = MatrixView::of(weights.data(), 1, 2);
  return on_twin_inputs().round(row, row, MatrixView::of(steps.data(), 1, 2), limits).values;
}

TEST_CASE("rounding errors cancel, where rounding to the nearest would add them up") {
  const std::vector<float> steps = rounded({2.45F, 3.45F});
  CHECK(steps[0] + steps[1] == 6);
}

TEST_CASE("rounding keeps zeros, and stays within its limits") {
  CHECK(rounded({0, 130.4F}) == std::vector<float>{0, 127});
}

}  // namespace
}  // namespace pare::testing
