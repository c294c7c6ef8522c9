#include "linalg/sparse.hpp"

namespace lagwise {

SparseEntries& SparseEntries::add(const SparseRows& matrix, Index top, Index left, double factor) {
  for_each_entry(matrix, [&](Index row, Index column, double value) {
    add(top + row, left + column, factor * value);
  });
  return *this;
}

SparseRows SparseEntries::matrix(Index rows, Index columns) const {
  SparseRows result(rows, columns);
  result.setFromTriplets(entries_.begin(), entries_.end());
  return result;
}

SparseRows transposed(const SparseRows& matrix) { return matrix.transpose(); }

SparseRows product(const SparseRows& left, const SparseRows& right) {
  const auto is_full = [](const SparseRows& matrix) {
    return std::min(matrix.rows(), matrix.cols()) > 32 && 3 * matrix.nonZeros() > matrix.size();
  };
  if (!is_full(left) || !is_full(right)) return left * right;
  return Matrix(Matrix(left) * Matrix(right)).sparseView();
}

SparseRows sandwich(const SparseRows& columns, const SparseRows& middle) {
  return product(transposed(columns), product(middle, columns));
}

SparseRows lower_triangle(const SparseRows& matrix) {
  return matrix.triangularView<Eigen::Lower>();
}

void SparseProducts::multiply(VectorIn x, VectorOut out) const {
  const Index first = inner.rows(), rest = corner.rows();
  out.head(first).noalias() = border.transpose() * x.tail(rest);
  out.head(first).noalias() += inner.selfadjointView<Eigen::Lower>() * x.head(first);
  out.tail(rest).noalias() = border * x.head(first);
  out.tail(rest).noalias() += corner * x.tail(rest);
}

}  // namespace lagwise
