#pragma once

#include "linalg/sparse_factor.hpp"
#include "linalg/twins.hpp"

namespace lagwise {

/// Factors [P C'; C 0] as L D L', for a sparse precision P and constraints C x = 0. The ordering is
/// found once, and has three runs of nodes: the unknowns over which P is positive definite, a
/// multiplier for each constraint, and then the `late` unknowns, which may need the constraints.
/// Only the multipliers have negative pivots.
///
/// Write F = |D|^-1/2 L^-1, and S for the signs of D. The constrained covariance is then F'S F.
/// Vectors here have an entry for each node. It holds scratch, so each chain has its own.
class ConstrainedCholesky {
 public:
  static constexpr Index kPanel = 8;

  /// `pattern` is P's lower triangle. The constraints may have fewer columns.
  ConstrainedCholesky(const SparseRows& pattern, const SparseRows& constraints,
                      const std::vector<Index>& late);

  Index nodes() const { return system_.rows(); }
  /// The node of each unknown.
  const Eigen::VectorXi& places() const { return places_; }
  auto multipliers() const { return Eigen::seqN(first_multiplier_, multipliers_); }

  /// The stored entries of the system, and where among them each entry of a lower triangle belongs.
  /// Those of P start at zero.
  Eigen::ArrayXd& entries() { return entries_; }
  Eigen::VectorXi slots(const SparseRows& lower) const;

  /// Returns false if P is not positive definite where the constraints hold.
  bool factor();
  /// Of the whole system, without its sign.
  double log_determinant() const;
  /// About how many multiplications `factor` is worth.
  double cost() const;

  /// x = F x, for a vector or for each row. The rows must come in whole panels.
  void whiten(VectorOut x) const;
  void whiten_rows(Matrix& rows) const;
  /// x = F'S x.
  void colour(VectorOut x) const;

  /// Fills in the multipliers' entries, so that the noise keeps the constraints when coloured. They
  /// are the coordinates of the part of it that is lost. The second is the transpose of the first.
  void constrain(VectorOut noise) const;
  void pull_back_constraint(VectorOut gradient) const;

 private:
  using Columns = SparseFactor::Columns;

  /// An entry of L in a multiplier's row.
  struct Link {
    int row, column, slot;
  };

  void order(const SparseRows& pattern, const std::vector<Index>& late);
  /// Moves them to the front, and returns the number in each set.
  std::vector<Index> bring_twins_forward(const SparseRows& pattern, const SparseRows& constraints);
  Index slot(int a, int b) const;
  void find_links();

  Index first_multiplier_, multipliers_;
  Eigen::VectorXi places_;
  Eigen::ArrayXd entries_;    // in the places of system_'s, and then the twins' blocks
  std::vector<Twins> twins_;  // the first nodes
  Index twin_nodes_ = 0;
  Columns system_;  // the upper triangle of what they leave; it has only their diagonal
  SparseFactor factor_;
  std::vector<Link> links_;
  Vector scales_;  // |D|^-1/2
  mutable Vector workspace_;
};

}  // namespace lagwise
