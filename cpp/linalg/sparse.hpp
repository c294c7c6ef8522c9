#pragma once

#include <Eigen/SparseCore>
#include <vector>

#include "linalg/types.hpp"

/// Eigen's sparse operations are slow to compile, so each is compiled once.
namespace lagwise {

using SparseRows = Eigen::SparseMatrix<double, Eigen::RowMajor, int>;

/// Collects the entries of a sparse matrix in any order. Those in one place are summed, and zeros
/// stay in the pattern.
class SparseEntries {
 public:
  void add(Index row, Index column, double value) {
    entries_.emplace_back(static_cast<int>(row), static_cast<int>(column), value);
  }
  /// Adds a multiple of a matrix, with its first entry at (top, left).
  SparseEntries& add(const SparseRows& matrix, Index top = 0, Index left = 0, double factor = 1);
  SparseRows matrix(Index rows, Index columns) const;

 private:
  std::vector<Eigen::Triplet<double>> entries_;
};

template <class Visit>
void for_each_entry(const SparseRows& matrix, const Visit& visit) {
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (SparseRows::InnerIterator entry(matrix, row); entry; ++entry) {
      visit(row, entry.col(), entry.value());
    }
  }
}

SparseRows transposed(const SparseRows& matrix);
SparseRows product(const SparseRows& left, const SparseRows& right);
/// columns' * middle * columns.
SparseRows sandwich(const SparseRows& columns, const SparseRows& middle);
SparseRows lower_triangle(const SparseRows& matrix);

/// A symmetric matrix [inner border; border' corner] whose leading block is sparse.
struct SparseProducts {
  /// out = this * x.
  void multiply(VectorIn x, VectorOut out) const;
  /// x' * this * x. `workspace` is as long as x.
  double quadratic_form(VectorIn x, VectorOut workspace) const {
    multiply(x, workspace);
    return x.dot(workspace);
  }

  SparseRows inner;  // its lower triangle
  Matrix border;     // transposed: it has a column for each of the inner block's
  Matrix corner;
};

}  // namespace lagwise
