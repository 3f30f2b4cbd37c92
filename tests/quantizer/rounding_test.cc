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

TEST_CASE("a narrow layer gets the best of all roundings") {
  constexpr int32_t kRows = 4000;
  constexpr int32_t kInputs = 4;
  // Each input is the sum of some of five sources.
  const Array sources = random_floats({kRows, kInputs + 1}, 2);
  const Array mix = random_floats({kInputs + 1, kInputs}, 3, 0, 1);
  const Matrix inputs = product(MatrixView::of(sources.as<float>().data(), kRows, kInputs + 1),
                                MatrixView::of(mix.as<float>().data(), kInputs + 1, kInputs), 1);
  Moments moments(kInputs, kInputs);
  moments.add(inputs.view(), Matrix(kRows, kInputs).view());
  const std::vector<double> covariance = moments.covariance();
  const std::vector<float> steps(kInputs, 1);
  const std::vector<IntegerRange> limits = {{-2, 2}};

  const std::vector<float> weights =
      random_floats({kInputs}, GENERATE(range(10, 30))).to_vector<float>();
  const auto loss_of = [&](const std::vector<float>& stored) {
    double loss = 0;
    for (size_t i = 0; i < covariance.size(); ++i) {
      loss += covariance[i] * (weights[i / kInputs] - stored[i / kInputs]) *
              (weights[i % kInputs] - stored[i % kInputs]);
    }
    return loss;
  };
  double least = INFINITY;
  for (int code = 0; code < 5 * 5 * 5 * 5; ++code) {
    std::vector<float> stored;
    for (int rest = code; stored.size() < kInputs; rest /= 5)
      stored.push_back(static_cast<float>(rest % 5 - 2));
    least = std::min(least, loss_of(stored));
  }
  const MatrixView row = MatrixView::of(weights.data(), 1, kInputs);
  const Matrix found =
      Rounder(moments, moments).round(row, row, MatrixView::of(steps.data(), 1, kInputs), limits);
  // The damping moves the losses a little.
  CHECK(loss_of(found.values) <= 1.1 * least);
}

TEST_CASE("rounding keeps zeros, and stays within its limits") {
  CHECK(rounded({0, 130.4F}) == std::vector<float>{0, 127});
}

}  // namespace
}  // namespace pare::testing
