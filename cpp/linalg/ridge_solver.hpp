#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// Solves (S + R) x = s again and again for a small dense S and a banded ridge R, and gives the
/// same band of the inverse. This is the hot kernel: with A = S + R = L L', one pass over the rows
/// builds both L and L^-1. It allocates nothing after construction.
///
/// A band has a column for each diagonal: band(k, j) is entry (k, k + j), or zero past the end.
class RidgeSolver {
 public:
  static constexpr Index kWidestBand = 3;

  explicit RidgeSolver(Index size, Index bandwidth = 0);

  /// Takes S (both triangles) and s.
  void set_system(const Eigen::Ref<const Matrix>& gram, VectorIn right_side);

  /// Returns false, and leaves the results undefined, if A is clearly not positive definite.
  bool factor(const Eigen::Ref<const Matrix>& ridge);
  /// The same in half of the time, but only the pivots and `explained` are then defined.
  bool factor_only(const Eigen::Ref<const Matrix>& ridge) { return factor_all(ridge, false); }

  /// The squares of L's diagonal.
  auto pivots() const { return pivots_.head(size_); }
  /// A^-1 s.
  auto solution() const { return solution_.head(size_); }
  /// The band of A^-1.
  auto inverse_band() const { return inverse_band_.topRows(size_); }
  /// s' A^-1 s.
  double explained() const { return explained_; }
  /// L^-1, with zeros above the diagonal.
  auto inverse_factor() const { return inverse_.topLeftCorner(size_, size_); }

 private:
  bool factor_all(const Eigen::Ref<const Matrix>& ridge, bool with_inverse);
  bool factor_with(const Eigen::Ref<const Matrix>& ridge, double margin, bool with_inverse);
  bool factor_rows(Index first, bool with_inverse);
  template <int Bandwidth>
  void summarise();

  Index size_;
  Index rows_;  // size_ rounded up to whole blocks; column rows_ holds the right side
  RowMatrix system_, upper_, inverse_;
  Matrix gram_band_, inverse_band_;
  Vector impulse_;  // each row of the identity is a window of it
  Vector pivots_, solution_;
  double explained_ = 0;
};

}  // namespace lagwise
