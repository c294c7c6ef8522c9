#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// Solves (S + diag(ridge)) x = s again and again for a small dense S, and gives the diagonal of
/// the inverse. This is the hot kernel: with A = S + diag(ridge) = L L', one pass over the rows
/// builds both L and L^-1. It allocates nothing after construction.
class RidgeSolver {
 public:
  explicit RidgeSolver(Index size);

  /// Takes S (both triangles) and s.
  void set_system(const Eigen::Ref<const Matrix>& gram, VectorIn right_side);

  /// Returns false, and leaves the results undefined, if A is not positive definite.
  bool factor(VectorIn ridge);

  /// The squares of L's diagonal.
  auto pivots() const { return pivots_.head(size_); }
  /// A^-1 s.
  auto solution() const { return solution_.head(size_); }
  /// The diagonal of A^-1.
  auto inverse_diagonal() const { return inverse_diagonal_.head(size_); }
  /// s' A^-1 s.
  double explained() const { return explained_; }
  /// L^-1, with zeros above the diagonal.
  auto inverse_factor() const { return inverse_.topLeftCorner(size_, size_); }

 private:
  bool factor_rows(Index first);
  void summarise();

  Index size_;
  Index rows_;  // size_ rounded up to whole blocks; column rows_ holds the right side
  RowMatrix system_, upper_, identity_, inverse_;
  Vector ridge_, pivots_, solution_, inverse_diagonal_;
  double explained_ = 0;
};

}  // namespace lagwise
