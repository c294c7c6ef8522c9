#pragma once

#include "linalg/sparse.hpp"

namespace lagwise {

/// Nodes of a sparse factor that have the same neighbours, all of them later, as one region's
/// monthly effects do. Their columns form a dense block, so they are eliminated by matrix products,
/// several times faster than column by column.
class Twins {
 public:
  /// The sets of unknowns that are worth treating so, under the order that `places` gives.
  /// `pattern` is a lower triangle, and only `allowed` unknowns are taken.
  static std::vector<std::vector<int>> find(const SparseRows& pattern,
                                            const Eigen::VectorXi& places,
                                            const std::vector<bool>& allowed);

  /// `neighbours` are sorted nodes. The block starts at `first_slot` among the system's entries.
  Twins(Index first, Index count, Eigen::VectorXi neighbours, Index first_slot);

  Index end() const { return first_ + scaled_.cols(); }
  Index end_slot() const { return first_slot_ + scaled_.size(); }
  Index slot(int node, int neighbour) const;
  double cost() const;

  /// Visits each pair of neighbours once, in the order of `pair_slots`.
  void for_each_pair(const auto& visit) const {
    for (Index j = 0; j < neighbours_.size(); ++j) {
      for (Index i = j; i < neighbours_.size(); ++i) visit(i, j);
    }
  }
  std::vector<Index> pair_slots;  // in the system that is left

  /// Takes the block from `entries`, where the slot of a twin's diagonal is its node, and subtracts
  /// what it explains from `left`.
  void eliminate(const Eigen::ArrayXd& entries, double* left);

  /// Its steps in the forward and back substitutions. Its own nodes' entries are scaled already in
  /// the first, and are yet to be in the second.
  void forward(VectorOut x) const;
  void forward_rows(Matrix& rows) const;
  void backward(VectorOut x) const;

 private:
  Index first_, first_slot_;
  Eigen::VectorXi neighbours_;
  Matrix scaled_;  // its columns of L D^1/2, at the neighbours
  Matrix explained_;
  mutable Vector gathered_;
};

}  // namespace lagwise
