#include "pruning/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <span>

#include "runtime/base/error.h"

namespace pare {
namespace {

// Eigenvalues below this share of the largest are lost in the rounding of floats.
constexpr float kLeastEigenvalue = 1e-4F;

void add_block(const Matrix& symmetric, Eigenbasis& basis) {
  const int64_t size = symmetric.rows;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(
      Eigen::Map<const Eigen::MatrixXf>(symmetric.values.data(), size, size));
  require(solver.info() == Eigen::Success,
          "its activations are not finite. Check the model and the range of the data");
  Matrix& vectors = basis.vectors.blocks.emplace_back(size, size);
  std::copy_n(solver.eigenvectors().data(), size * size, vectors.values.data());
  for (int64_t i = 0; i < size; ++i)
    basis.values.push_back(std::max(solver.eigenvalues()[i], 0.0F));
}

int64_t total(const std::vector<MatrixView>& blocks, int64_t MatrixView::*size) {
  int64_t sum = 0;
  for (const MatrixView& block : blocks) sum += block.*size;
  return sum;
}

}  // namespace

std::vector<MatrixView> BlockDiagonal::view() const {
  std::vector<MatrixView> views;
  for (const Matrix& block : blocks) views.push_back(block.view());
  return views;
}

std::vector<MatrixView> BlockDiagonal::transposed() const {
  std::vector<MatrixView> views;
  for (const Matrix& block : blocks) views.push_back(block.view().transposed());
  return views;
}

Matrix product(const MatrixView& a, const std::vector<MatrixView>& blocks, int threads) {
  Matrix result(a.rows, total(blocks, &MatrixView::columns));
  int64_t row = 0;
  int64_t column = 0;
  for (const MatrixView& block : blocks) {
    add_product(a.column_range(row, block.rows), block, result.row(0) + column, result.columns,
                threads);
    row += block.rows;
    column += block.columns;
  }
  return result;
}

Matrix product(const std::vector<MatrixView>& blocks, const MatrixView& b, int threads) {
  Matrix result(total(blocks, &MatrixView::rows), b.columns);
  int64_t row = 0;
  int64_t column = 0;
  for (const MatrixView& block : blocks) {
    add_product(block, b.row_range(column, block.columns), result.row(row), result.columns,
                threads);
    row += block.rows;
    column += block.columns;
  }
  return result;
}

Eigenbasis Eigenbasis::of(const BlockDiagonal& symmetric) {
  Eigenbasis result;
  for (const Matrix& block : symmetric.blocks) add_block(block, result);
  return result;
}

// The method of snapshots: rows * rows' has the same eigenvalues, and its vectors combine the rows.
Eigenbasis Eigenbasis::of_rows(const Matrix& rows) {
  Eigenbasis small;
  add_block(product(rows.view(), rows.view().transposed(), 1), small);
  // The values rise.
  const auto first = std::ranges::upper_bound(small.values, kLeastEigenvalue * small.values.back());
  Eigenbasis result{.values = {first, small.values.end()}};
  const int64_t rank = std::ssize(result.values);
  Matrix& vectors = result.vectors.blocks.emplace_back(
      product(small.vectors.blocks[0].view().row_range(rows.rows - rank, rank), rows.view(), 1));
  for (int64_t i = 0; i < rank; ++i) {
    const float length = std::sqrt(result.values[i]);
    for (float& value : std::span(vectors.row(i), vectors.columns)) value /= length;
  }
  return result;
}

void raise_diagonal(Matrix& symmetric, float share) {
  constexpr double kTraceOfMean = 1e-6;
  constexpr double kTrace = 1e-30;
  double sum = 0;
  for (int64_t i = 0; i < symmetric.rows; ++i) sum += symmetric.row(i)[i];
  const auto least =
      static_cast<float>(kTraceOfMean * sum / static_cast<double>(symmetric.rows) + kTrace);
  for (int64_t i = 0; i < symmetric.rows; ++i)
    symmetric.row(i)[i] += share * symmetric.row(i)[i] + least;
}

Cholesky::Cholesky(Matrix symmetric) : factor_(std::move(symmetric)) {
  Eigen::Map<Eigen::MatrixXf> values(factor_.values.data(), factor_.rows, factor_.rows);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> in_place(values);
  require(in_place.info() == Eigen::Success,
          "its activations are too uneven to fit. Check the range of the data");
}

Matrix Cholesky::divide(Matrix rows) const {
  const Eigen::Map<const Eigen::MatrixXf> factor(factor_.values.data(), factor_.rows, factor_.rows);
  Eigen::Map<Eigen::MatrixXf> columns(rows.values.data(), rows.columns, rows.rows);
  factor.triangularView<Eigen::Lower>().solveInPlace(columns);
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
  return rows;
}

// Eigen stores by columns, so it sees each of these matrices transposed.
Matrix divide(Matrix rows, const Matrix& square) {
  const Eigen::PartialPivLU<Eigen::MatrixXf> factors(
      Eigen::Map<const Eigen::MatrixXf>(square.values.data(), square.rows, square.rows)
          .transpose());
  Eigen::Map<Eigen::MatrixXf> columns(rows.values.data(), rows.columns, rows.rows);
  columns = factors.solve(columns).eval();
  return rows;
}

}  // namespace pare
