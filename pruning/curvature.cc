#include "pruning/curvature.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/substitution.h"

namespace pare {
namespace {

// Added to each diagonal element, as a share of their mean, so that dead channels have a scale.
constexpr double kScaleFloor = 1e-3;
// Pulls the weights towards their starting values, which decides where the samples say little.
constexpr float kRidge = 0.01F;

// All but `unit`.
Curvature scaled_for(const std::vector<float>& diagonal, const Curvature::Doubt& doubt) {
  const double mean = mean_of(diagonal);
  Curvature result{.ridge = kRidge + static_cast<float>(doubt.prior / (1 + doubt.prior))};
  const double added = (kScaleFloor + doubt.prior) * mean;
  for (int64_t i = 0; i < std::ssize(diagonal); ++i) {
    const double own = std::max(diagonal[i], doubt.variances.empty() ? 0 : doubt.variances[i]);
    result.scales.push_back(mean > 1e-30 ? static_cast<float>(std::sqrt(own + added)) : 1);
  }
  return result;
}

Curvature decomposed(BlockDiagonal symmetric, const Curvature::Doubt& doubt,
                     Decomposition (*decompose)(const BlockDiagonal&)) {
  Curvature result = scaled_for(diagonal_of(symmetric), doubt);
  const float* scales = result.scales.data();
  for (Matrix& block : symmetric.blocks) {
    for (int64_t i = 0; i < block.rows; ++i) {
      for (int64_t j = 0; j < block.columns; ++j) block.row(i)[j] /= scales[i] * scales[j];
    }
    scales += block.rows;
  }
  result.unit = decompose(symmetric);
  return result;
}

// For the blocks of a matrix whose other elements are left out.
Curvature of_bands(BlockDiagonal bands, const Curvature::Doubt& doubt,
                   Decomposition (*decompose)(const BlockDiagonal&) = Decomposition::diagonal) {
  const auto count = static_cast<float>(bands.blocks.size());
  Curvature result = decomposed(std::move(bands), doubt, decompose);
  result.understated = count;
  return result;
}

BlockDiagonal bands_of(const Matrix& symmetric) {
  BlockDiagonal bands;
  for (const auto [first, size] : even_bands(symmetric.columns, kWidestEigenBlock)) {
    bands.blocks.push_back(
        Matrix::copy_of(symmetric.view().row_range(first, size).column_range(first, size)));
  }
  return bands;
}

}  // namespace

Curvature Curvature::of(BlockDiagonal symmetric, const Doubt& doubt) {
  return decomposed(std::move(symmetric), doubt, Decomposition::diagonal);
}

Curvature Curvature::of_wide(const Matrix& symmetric, const Doubt& doubt) {
  return of_bands(bands_of(symmetric), doubt);
}

Curvature Curvature::of_passing(const Matrix& symmetric) {
  return of_bands(bands_of(symmetric), {}, Decomposition::tridiagonal);
}

Curvature Curvature::of_root(const Matrix& root, const Doubt& doubt, int threads) {
  if (root.rows >= std::min(root.columns, kWidestEigenBlock)) {
    BlockDiagonal bands;
    for (const auto [first, size] : even_bands(root.columns, kWidestEigenBlock)) {
      const MatrixView band = root.view().column_range(first, size);
      bands.blocks.push_back(product(band.transposed(), band, threads));
    }
    return of_bands(std::move(bands), doubt);
  }
  Matrix unit = root;
  Curvature result = scaled_for(column_products(unit, unit), doubt);
  for (int64_t i = 0; i < unit.rows; ++i) {
    for (int64_t j = 0; j < unit.columns; ++j) unit.row(i)[j] /= result.scales[j];
  }
  result.unit = Decomposition::of_rows(unit);
  return result;
}

double mean_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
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
