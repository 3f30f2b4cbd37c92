#include "pruning/curvature.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/data/parallel.h"
#include "training/substitution.h"

namespace pare {
namespace {

// Added to each diagonal element, as a share of their mean, so that dead channels have a scale.
constexpr double kScaleFloor = 1e-3;
// Pulls the weights towards their starting values, which decides where the samples say little.
constexpr float kRidge = 0.01F;

// All but `unit`.
Curvature scaled_for(const std::vector<float>& diagonal, int64_t comparable,
                     const Curvature::Doubt& doubt) {
  const double mean = std::accumulate(diagonal.begin(), diagonal.begin() + comparable, 0.0) /
                      static_cast<double>(comparable);
  Curvature result{.ridge = kRidge + static_cast<float>(doubt.prior / (1 + doubt.prior))};
  for (int64_t i = 0; i < std::ssize(diagonal); ++i) {
    const double own = std::max(diagonal[i], doubt.variances.empty() ? 0 : doubt.variances[i]);
    const double added = (kScaleFloor + (i < comparable ? doubt.prior : 0)) * mean;
    result.scales.push_back(mean > 1e-30 ? static_cast<float>(std::sqrt(own + added)) : 1);
  }
  return result;
}

Matrix second_moments_of(const MatrixView& rows, int threads) {
  std::vector<Moments> parts(threads, Moments(rows.columns));
  parallel_for(threads, threads, [&](int64_t part, int) {
    const int64_t first = rows.rows * part / threads;
    parts[part].add(rows.row_range(first, rows.rows * (part + 1) / threads - first));
  });
  for (int part = 1; part < threads; ++part) parts[0].merge(parts[part]);
  return second_moments(parts[0]);
}

}  // namespace

Curvature Curvature::of(BlockDiagonal symmetric, int64_t comparable, const Doubt& doubt) {
  Curvature result = scaled_for(diagonal_of(symmetric), comparable, doubt);
  const float* scales = result.scales.data();
  for (Matrix& block : symmetric.blocks) {
    for (int64_t i = 0; i < block.rows; ++i) {
      for (int64_t j = 0; j < block.columns; ++j) block.row(i)[j] /= scales[i] * scales[j];
    }
    scales += block.rows;
  }
  result.unit = Eigenbasis::of(symmetric);
  return result;
}

Curvature Curvature::of_rows(const MatrixView& rows, int64_t comparable, const Doubt& doubt,
                             int threads) {
  if (rows.rows >= std::min(rows.columns, kWidestEigenBlock)) {
    BlockDiagonal symmetric;
    for (const Band& band : even_bands(rows.columns, kWidestEigenBlock))
      symmetric.blocks.push_back(
          second_moments_of(rows.column_range(band.first, band.size), threads));
    return of(std::move(symmetric), comparable, doubt);
  }
  Matrix unit = Matrix::copy_of(rows);
  const float share = 1 / std::sqrt(static_cast<float>(rows.rows));
  for (float& value : unit.values) value *= share;
  Curvature result = scaled_for(column_products(unit, unit), comparable, doubt);
  for (int64_t i = 0; i < unit.rows; ++i) {
    for (int64_t j = 0; j < unit.columns; ++j) unit.row(i)[j] /= result.scales[j];
  }
  result.unit = Eigenbasis::of_rows(unit);
  return result;
}

Matrix second_moments(const Moments& moments) {
  const std::vector<double> mean = moments.x_mean();
  const std::vector<double> covariance = moments.covariance();
  Matrix result(std::ssize(mean), std::ssize(mean));
  for (int64_t i = 0; i < result.rows; ++i) {
    for (int64_t j = 0; j < result.columns; ++j)
      result.row(i)[j] = static_cast<float>(covariance[i * result.columns + j] + mean[i] * mean[j]);
  }
  return result;
}

std::vector<float> diagonal_of(const BlockDiagonal& symmetric) {
  std::vector<float> diagonal;
  for (const Matrix& block : symmetric.blocks) {
    for (int64_t i = 0; i < block.rows; ++i) diagonal.push_back(block.row(i)[i]);
  }
  return diagonal;
}

}  // namespace pare
