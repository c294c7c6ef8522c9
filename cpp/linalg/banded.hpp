#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// A symmetric band matrix A in LAPACK's lower storage: band(i - j, j) = A(i, j) for i >= j.
/// It has bandwidth + 1 rows. Entries that would lie below the last row of A are ignored.
using BandIn = const Eigen::Ref<const Matrix>&;

/// x' A x.
double band_quadratic_form(BandIn band, VectorIn x);

/// A = L L' in time size * bandwidth^2, with no allocation after construction.
///
/// A column whose pivot is at or below its floor depends on earlier columns. It is left out: the
/// factor is that of the remaining columns, and solves return zero in its place.
class BandedCholesky {
 public:
  BandedCholesky(Index size, Index bandwidth);

  /// Returns the rank.
  Index factor(BandIn band, VectorIn pivot_floors);
  Index factor(BandIn band);

  Index size() const { return lower_.cols(); }
  bool is_kept(Index column) const { return inverse_diagonal_[column] > 0; }
  double log_determinant() const;

  /// These overwrite their argument with L^-1 x, L^-T x and A^-1 x.
  void solve_lower(VectorOut x) const;
  void solve_upper(VectorOut x) const;
  void solve(VectorOut x) const;

  /// Overwrites X with X L^-T, which applies L^-1 to every row.
  void solve_lower_rows(Eigen::Ref<Matrix> rows) const;

 private:
  static constexpr Index kPanel = 32;

  Index panel_end(Index column) const;
  void subtract_panel(Index end, Eigen::Ref<Matrix> target, bool is_lower) const;
  Index below(Index column) const { return std::min(lower_.rows(), size() - column) - 1; }

  Matrix lower_;
  Vector inverse_diagonal_;
  Vector no_floors_;
};

}  // namespace lagwise
