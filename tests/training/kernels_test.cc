#include "training/kernels.h"

#include <hwy/targets.h>

#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "training/layer.h"
#include "training/moments.h"

namespace pare::testing {
namespace {

Matrix random_matrix(int32_t rows, int32_t columns, uint64_t seed, float low = -1, float high = 1) {
  Matrix result(rows, columns);
  result.values = random_floats({rows, columns}, seed, low, high).to_vector<float>();
  return result;
}

float at(const MatrixView& view, int64_t row, int64_t column) {
  return view.data[row * view.row_step + column * view.column_step];
}

void on_each_instruction_set(const std::function<void()>& check) {
  for (int64_t rest = hwy::SupportedTargets(); rest != 0; rest &= rest - 1) {
    hwy::SetSupportedTargetsForTest(rest);
    INFO(hwy::TargetName(rest & -rest));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

void check_product(const MatrixView& a, const MatrixView& b) {
  const Matrix c = product(a, b, 2);
  double worst = 0;
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < a.columns; ++k) sum += at(a, i, k) * at(b, k, j);
      worst = std::max(worst, std::abs(sum - c.row(i)[j]));
    }
  }
  CHECK(worst < 1e-4);
}

TEST_CASE("matrix products are right at the edges of tiles, on each instruction set") {
  on_each_instruction_set([] {
    for (const auto& [m, k, n] : {std::array{1, 1, 1}, {7, 131, 83}, {1027, 5, 33}, {12, 3, 128}}) {
      check_product(random_matrix(m, k, 1).view(), random_matrix(k, n, 2).view());
      check_product(random_matrix(k, m, 3).view().transposed(),
                    random_matrix(n, k, 4).view().transposed());
    }
  });
}

TEST_CASE("the depthwise kernel matches the reference, on each instruction set") {
  const Array x = random_floats({2, 5, 4, 37}, 1);
  const Array filter = random_floats({1, 3, 3, 37}, 2);
  const Array bias = random_floats({37}, 3);
  const Model model = build([&](Builder& builder) -> Wires {
    const Wire input = float_input(builder, x.shape);
    return {depthwise(input, constant(input, filter), constant(input, bias), Padding::SAME, 2,
                      Activation::RELU_N1_TO_1)};
  });
  const PatchLayer layer = PatchLayer::of(model.main(), model.main().nodes[0]);
  const std::vector<Array> expected = make_interpreter(model, {"reference"}).run({x});
  on_each_instruction_set([&] {
    std::vector<float> y(expected[0].size());
    repeat_row(bias.as<float>().data(), 37, layer.positions(), y.data());
    add_depthwise(layer.geometry, x.as<float>().data(), filter.as<float>().data(), y.data());
    apply_clamp({-1, 1}, y.data(), std::ssize(y));
    require_close({Array::of(expected[0].shape, y)}, expected, 1e-5);
  });
}

TEST_CASE("moments merged from parts match the direct sums, far from zero too") {
  const Matrix x = random_matrix(1500, 200, 1, 1000, 1001);
  const Matrix y = random_matrix(1500, 3, 2);
  Moments moments(200, 3);
  Moments rest(200, 3);
  moments.add(x.view().row_range(0, 1100), y.view().row_range(0, 1100));
  rest.add(x.view().row_range(1100, 400), y.view().row_range(1100, 400));
  moments.merge(rest);
  const auto covariance = [](const Matrix& a, int64_t i, const Matrix& b, int64_t j) {
    std::array<double, 3> sums{};
    for (int64_t row = 0; row < a.rows; ++row) {
      const double p = a.row(row)[i];
      const double q = b.row(row)[j];
      sums = {sums[0] + p / 1500, sums[1] + q / 1500, sums[2] + p * q / 1500};
    }
    return Approx(sums[2] - sums[0] * sums[1]).margin(1e-6);
  };
  CHECK(moments.covariance()[199 * 200 + 199] == covariance(x, 199, x, 199));
  CHECK(moments.covariance()[195 * 200 + 2] == covariance(x, 195, x, 2));
  CHECK(moments.cross_covariance()[193 * 3 + 1] == covariance(x, 193, y, 1));
}

}  // namespace
}  // namespace pare::testing
