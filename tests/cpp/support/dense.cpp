#include "support/dense.hpp"

#include <Eigen/Cholesky>

namespace lagwise::testing {

Matrix cholesky(const Matrix& matrix) {
  const Eigen::LLT<Matrix> factor(matrix);
  require(factor.info() == Eigen::Success, "the reference matrix is not positive definite");
  return factor.matrixL();
}

Matrix inverse(const Matrix& matrix) {
  Matrix solved = Matrix::Identity(matrix.rows(), matrix.cols());
  if (solved.size() == 0) return solved;
  const Matrix lower = cholesky(matrix);
  lower.triangularView<Eigen::Lower>().solveInPlace(solved);
  return cross(solved, solved);
}

double log_determinant(const Matrix& matrix) {
  return 2 * cholesky(matrix).diagonal().array().log().sum();
}

Matrix cross(const Matrix& left, const Matrix& right) {
  return left.transpose().lazyProduct(right);
}

double normal_log_density(const Vector& value, const Matrix& covariance) {
  return -0.5 * (log_determinant(covariance) + value.dot(cross(inverse(covariance), value).col(0)));
}

}  // namespace lagwise::testing
