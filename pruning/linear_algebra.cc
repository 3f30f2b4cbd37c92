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

Eigen::Map<const Eigen::MatrixXf> as_eigen(const Matrix& symmetric) {
  return {symmetric.values.data(), symmetric.rows, symmetric.rows};
}

void add_vectors(const Eigen::MatrixXf& columns, Decomposition& result) {
  Matrix& vectors = result.vectors.blocks.emplace_back(columns.cols(), columns.rows());
  std::copy_n(columns.data(), columns.size(), vectors.values.data());
}

void add_diagonal_block(const Matrix& symmetric, Decomposition& result) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(as_eigen(symmetric));
  require(solver.info() == Eigen::Success,
          "its activations are not finite. Check the model and the range of the data");
  add_vectors(solver.eigenvectors(), result);
  for (const float value : solver.eigenvalues()) result.values.push_back(std::max(value, 0.0F));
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

Decomposition Decomposition::diagonal(const BlockDiagonal& symmetric) {
  Decomposition result;
  for (const Matrix& block : symmetric.blocks) add_diagonal_block(block, result);
  return result;
}

Decomposition Decomposition::tridiagonal(const BlockDiagonal& symmetric) {
  Decomposition result;
  for (const Matrix& block : symmetric.blocks) {
    const Eigen::Tridiagonalization<Eigen::MatrixXf> reduced(as_eigen(block));
    add_vectors(reduced.matrixQ(), result);
    for (int64_t i = 0; i < block.rows; ++i) {
      result.values.push_back(reduced.packedMatrix()(i, i));
      result.couplings.push_back(i > 0 ? reduced.packedMatrix()(i, i - 1) : 0);
    }
  }
  return result;
}

// The method of snapshots: rows * rows' has the same eigenvalues, and its vectors combine the rows.
Decomposition Decomposition::of_rows(const Matrix& rows) {
  Decomposition small;
  add_diagonal_block(product(rows.view(), rows.view().transposed(), 1), small);
  // The values rise.
  const auto first = std::ranges::upper_bound(small.values, kLeastEigenvalue * small.values.back());
  Decomposition result{.values = {first, small.values.end()}};
  const int64_t rank = std::ssize(result.values);
  Matrix& vectors = result.vectors.blocks.emplace_back(
      product(small.vectors.blocks[0].view().row_range(rows.rows - rank, rank), rows.view(), 1));
  for (int64_t i = 0; i < rank; ++i) {
    const float length = std::sqrt(result.values[i]);
    for (float& value : std::span(vectors.row(i), vectors.columns)) value /= length;
  }
  return result;
}

// Thomas's algorithm, on all columns at once.
Matrix Decomposition::divide(Matrix columns, const std::vector<float>& factors, float shift) const {
  using Row = Eigen::Map<Eigen::ArrayXf>;
  const auto row_of = [](Matrix& matrix, int64_t i) { return Row(matrix.row(i), matrix.columns); };
  const Eigen::Map<const Eigen::ArrayXf> factor(factors.data(), columns.columns);
  if (is_diagonal()) {
    for (int64_t i = 0; i < columns.rows; ++i) row_of(columns, i) /= values[i] * factor + shift;
    return columns;
  }
  // How much of the row below each row still holds after the way down.
  Matrix remains(columns.rows, columns.columns);
  Matrix pivots(1, columns.columns);
  Row pivot = row_of(pivots, 0);
  for (int64_t i = 0; i < columns.rows; ++i) {
    pivot = values[i] * factor + shift;
    if (i > 0) {
      pivot -= couplings[i] * factor * row_of(remains, i - 1);
      row_of(columns, i) -= couplings[i] * factor * row_of(columns, i - 1);
    }
    row_of(columns, i) /= pivot;
    if (i + 1 < columns.rows) row_of(remains, i) = couplings[i + 1] * factor / pivot;
  }
  for (int64_t i = columns.rows - 2; i >= 0; --i)
    row_of(columns, i) -= row_of(remains, i) * row_of(columns, i + 1);
  return columns;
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
