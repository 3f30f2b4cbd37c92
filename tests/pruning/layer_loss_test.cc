#include "pruning/layer_loss.h"

#include <cmath>

#include "pruning/sparse_solver.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

Matrix matrix_of(int64_t rows, const std::vector<float>& values) {
  Matrix matrix(rows, std::ssize(values) / rows);
  matrix.values = values;
  return matrix;
}

Importance importance_of(const Matrix& channels) {
  return {{{channels}}, Curvature::of({{channels}}), 1};
}

constexpr Clamp kNoClamp = {-INFINITY, INFINITY};

TEST_CASE("a layer's loss weighs its errors by channel, and knows what its outputs lack") {
  // One input of variance 1. The targets are what weights of 3 and 1 would give.
  const LayerRows rows{.inputs = matrix_of(2, {1, 1, -1, 1}),
                       .targets = matrix_of(2, {3, 1, -3, -1}),
                       .clamp = kNoClamp};
  const Importance importance = importance_of(matrix_of(2, {2, 1, 1, 3}));
  const LayerLoss loss(rows, matrix_of(2, {1, 0, 1, 0}), importance, 0, 1);
  CHECK(loss.gradient(loss.start()).values[0] == Approx(-4));
  CHECK(loss.gradient(loss.start()).values[1] == Approx(-2));
  CHECK(loss.at(loss.start()) == 0);
  const double variance = loss.spread(matrix_of(1, {1}).view()).values[0];
  CHECK(variance > 1);
  CHECK(loss.at(matrix_of(2, {2, 2})) == Approx(3.5 * variance - 6));
}

TEST_CASE("the mean of a window counts extra, and what differs inside it does not") {
  // The first input is the same in all of a window, and the second changes its sign there.
  const LayerRows rows{.inputs = matrix_of(4, {1, 1, 1, 1, -1, 1, -1, 1, 1, -1, -1, 1}),
                       .window = 2};
  const Importance importance = importance_of(matrix_of(1, {1}));
  const auto variances = [&](float of_means) {
    return LayerLoss(rows, Matrix(1, 3), importance, of_means, 1)
        .spread(matrix_of(1, {1, 1}).view())
        .values;
  };
  CHECK(variances(3)[0] / variances(0)[0] == Approx(4).epsilon(0.05));
  CHECK(variances(3)[1] / variances(0)[1] == Approx(1).epsilon(0.05));
}

TEST_CASE("of two inputs that are the same, one takes the other's weight") {
  // Few rows, many rows, and so many inputs that the twins are in different blocks of the solver.
  const auto [pairs, count] = GENERATE(table<int32_t, int32_t>({{8, 12}, {8, 400}, {660, 4000}}));
  const int32_t fan_in = 2 * pairs;
  const std::vector<float> noise = random_floats({count, pairs}, 1).to_vector<float>();
  LayerRows rows{.inputs = Matrix(count, fan_in + 1)};
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < fan_in; ++j) rows.inputs.row(i)[j] = noise[i * pairs + j % pairs];
  }
  Matrix start(1, fan_in + 1);
  for (int64_t j = 0; j < fan_in; ++j) start.values[j] = j < pairs ? 1 : 0.25F;
  const Importance importance = importance_of(matrix_of(1, {1}));
  const LayerLoss loss(rows, start, importance, 0, 1);
  SparseSolver solver(PatchLayer::of({Op::FULLY_CONNECTED}, {1, fan_in}, {1, fan_in}), {},
                      loss.start(), 1);
  anneal(60, {}, [&, zeros = pairs](double progress, bool) {
    const auto rho = static_cast<float>(0.1 * std::pow(15, progress));
    solver.step(loss.gradient(solver.dense()), loss.outputs(), loss.inputs(), {rho, zeros});
  });
  for (int64_t j = 0; j < pairs; ++j) {
    CHECK(solver.sparse().values[j] == Approx(1.2).margin(0.08));
    CHECK(solver.sparse().values[j + pairs] == 0);
  }
}

TEST_CASE("either decomposition divides by a multiple of the matrix, with a shift") {
  const auto decompose = GENERATE(&Decomposition::diagonal, &Decomposition::tridiagonal);
  BlockDiagonal symmetric;
  for (const int32_t size : {5, 1, 3}) {
    const Matrix root = matrix_of(size, random_floats({size, size}, size).to_vector<float>());
    symmetric.blocks.push_back(product(root.view(), root.view().transposed(), 1));
  }
  const Decomposition parts = decompose(symmetric);
  const Matrix wanted = matrix_of(9, random_floats({9, 2}, 7).to_vector<float>());
  const std::vector<float> factors = {2, 0.5};
  const float shift = 0.25F;
  const Matrix turned =
      parts.divide(product(parts.vectors.view(), wanted.view(), 1), factors, shift);
  const Matrix solution = product(parts.vectors.transposed(), turned.view(), 1);
  const Matrix multiplied = product(symmetric.view(), solution.view(), 1);
  for (size_t i = 0; i < wanted.values.size(); ++i) {
    CHECK(factors[i % 2] * multiplied.values[i] + shift * solution.values[i] ==
          Approx(wanted.values[i]).margin(1e-4));
  }
}

TEST_CASE("a solver that has no time still fixes its mask, and then settles") {
  std::vector<bool> moves;
  double last_progress = 0;
  const int steps = anneal(100, Deadline::in_seconds(0), [&](double progress, bool move) {
    moves.push_back(move);
    last_progress = move ? progress : last_progress;
  });
  CHECK(steps == std::ssize(moves));
  CHECK(steps < 20);
  CHECK(last_progress == 1);
  CHECK(!moves.back());
}

}  // namespace
}  // namespace pare::testing
