#pragma once

#include "linalg/banded.hpp"

namespace lagwise {

/// target -= columns * columns'.
void subtract_outer_products(const Eigen::Ref<const Matrix>& columns, Matrix& target);

/// A symmetric matrix whose leading block is banded and whose other rows are dense. The blocks
/// share one vector, so that sums and multiples of whole matrices are vector operations.
class BorderedMatrix {
 public:
  BorderedMatrix(Index banded_size, Index bandwidth, Index dense_size)
      : banded_size_(banded_size),
        bandwidth_(bandwidth),
        dense_size_(dense_size),
        entries_(Vector::Zero((bandwidth + 1) * banded_size + dense_size * size())) {}

  Index size() const { return banded_size_ + dense_size_; }
  Index banded_size() const { return banded_size_; }
  Index bandwidth() const { return bandwidth_; }
  Index dense_size() const { return dense_size_; }

  Vector& entries() { return entries_; }
  const Vector& entries() const { return entries_; }

  /// The leading block, in band storage.
  Eigen::Map<Matrix> band() { return {entries_.data(), bandwidth_ + 1, banded_size_}; }
  Eigen::Map<const Matrix> band() const { return {entries_.data(), bandwidth_ + 1, banded_size_}; }

  /// The last dense_size rows, whole.
  Eigen::Map<Matrix> border() { return {entries_.data() + band().size(), dense_size_, size()}; }
  Eigen::Map<const Matrix> border() const {
    return {entries_.data() + band().size(), dense_size_, size()};
  }

  double& diagonal(Index index) {
    return index < banded_size_ ? band()(0, index) : border()(index - banded_size_, index);
  }

  /// x' A x. `workspace` has dense_size entries.
  double quadratic_form(VectorIn x, VectorOut workspace) const;

 private:
  Index banded_size_, bandwidth_, dense_size_;
  Vector entries_;
};

/// Projects the first `count` columns Z out of the cross-products of [Z, X], in time linear in the
/// banded columns, all of which must be in Z. Write Z'Z = L L' and T = L^-1 Z'X.
/// It allocates nothing after construction.
class Projection {
 public:
  Projection(const BorderedMatrix& shape, Index count);

  /// Leaves out each column of Z that keeps no more than `tolerance` of its sum of squares after
  /// those before it; its coefficient is then zero.
  void compute(const BorderedMatrix& products, double tolerance = 1e-14);

  Index count() const { return banded_.size() + dense_.size(); }
  bool is_kept(Index column) const;
  bool keeps_all() const;
  /// Of Z'Z, if it keeps all.
  double log_determinant() const { return banded_.log_determinant() + dense_.log_determinant(); }

  /// X'X - T'T.
  const Matrix& remainder() const { return remainder_; }
  /// T', with a row for each column of X.
  const Matrix& coupling() const { return coupling_; }

  /// Overwrites x with L^-T x.
  void solve_upper(VectorOut x) const;

  /// Turns (u, b) into (L^-T (u - T b), b), where b has coefficients for the first columns of X.
  void colour(VectorOut point) const;
  /// Turns a gradient by the second into one by the first.
  void pull_back(VectorOut gradient) const;

 private:
  BandedCholesky banded_, dense_;
  Matrix solved_border_, reduced_, dense_band_, coupling_, remainder_;
  Vector pivot_floors_;
};

}  // namespace lagwise
