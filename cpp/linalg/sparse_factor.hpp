#pragma once

#include <Eigen/SparseCholesky>

#include "linalg/sparse.hpp"

namespace lagwise {

/// L D L' of a sparse matrix with a fixed pattern, in the order given. The last nodes often touch
/// most others, as an intercept or a cycle does. Those form a tail that is eliminated by dense
/// products, several times faster than entry by entry.
class SparseFactor {
 public:
  using Columns = Eigen::SparseMatrix<double>;

  SparseFactor() = default;
  /// `upper` has the upper triangle's pattern, with the whole diagonal. Only nodes from
  /// `first_negative` on may have negative pivots.
  SparseFactor(const Columns& upper, Index first_negative);

  /// Returns false if it meets a pivot that is zero, or negative too early.
  bool update(const Columns& upper);
  /// Without its unit diagonal.
  const Columns& lower() const { return lower_; }
  const Vector& pivots() const { return pivots_; }
  /// About how many multiplications `update` is worth.
  double cost() const { return cost_with_tail(corner_.rows()); }

 private:
  /// Eigen's factorisation, made copyable and without the copy of its input.
  struct Simplicial : Eigen::SimplicialLDLT<Columns, Eigen::Upper, Eigen::NaturalOrdering<int>> {
    Simplicial() = default;
    Simplicial(const Simplicial& other) : SimplicialLDLT() { *this = other; }
    Simplicial& operator=(const Simplicial& other);

    void analyse(const Columns& upper) { analyzePattern_preordered(upper, true); }
    bool update(const Columns& upper);
    const Columns& lower() const { return m_matrix; }
    const Vector& pivots() const { return m_diag; }
  };

  double cost_with_tail(Index tail) const;
  void eliminate_head(const Columns& upper);
  bool factor_corner();
  void gather();

  Columns lower_, head_system_;
  Vector pivots_, workspace_;
  Simplicial head_;
  Matrix border_;  // the tail's rows of L D^1/2, in the head's columns
  Matrix corner_;  // the tail's own rows of L
};

}  // namespace lagwise
