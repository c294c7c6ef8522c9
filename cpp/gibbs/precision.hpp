#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// The tridiagonal precision Q = D' diag(links) D + diag(ridge) of spline coefficients b, where D
/// takes first differences, and its factor Q^-1 = G G'. Everything is linear in the size.
///
/// The links are kept apart from the ridge, so that factoring needs no subtraction. Where a curve
/// is flat they exceed it by more than a double has digits, and a plain Cholesky factor fails.
class TridiagonalPrecision {
 public:
  explicit TridiagonalPrecision(Index size);

  /// Set these, then call `factor`. There is one link fewer than there are coefficients.
  Vector links, ridge;
  void factor();

  double log_determinant() const { return -2 * spreads_.array().log().sum(); }
  /// The standard deviation of each coefficient given those after it.
  const Vector& spreads() const { return spreads_; }

  /// b = G * scores, which has precision Q when the scores are standard normal.
  void colour(VectorIn scores, VectorOut coefficients) const;
  /// D b, even where the differences are too small to survive subtraction.
  void difference(VectorIn scores, VectorIn coefficients, VectorOut differences) const;
  /// b' Q b.
  double quadratic_form(VectorIn coefficients, VectorIn differences) const;
  /// Overwrites A with A G.
  void colour_columns(Eigen::Ref<Matrix> matrix) const;

 private:
  // b_k = spreads_k scores_k + kept_k b_(k+1), and lost = 1 - kept.
  Vector spreads_, kept_, lost_;
};

}  // namespace lagwise
