#include "pruning/linear_algebra.h"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>

#include "runtime/base/error.h"

namespace pare {

Eigenbasis Eigenbasis::of(const Matrix& symmetric) {
  const int64_t size = symmetric.rows;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(
      Eigen::Map<const Eigen::MatrixXf>(symmetric.values.data(), size, size));
  require(solver.info() == Eigen::Success,
          "its activations are not finite. Check the model and the range of the data");
  Eigenbasis result{Matrix(size, size), {}};
  std::copy_n(solver.eigenvectors().data(), size * size, result.vectors.values.data());
  for (int64_t i = 0; i < size; ++i)
    result.values.push_back(std::max(solver.eigenvalues()[i], 0.0F));
  return result;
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
