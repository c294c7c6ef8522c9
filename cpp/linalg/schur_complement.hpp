#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// Integrates some coefficients, under a banded ridge, out of the products [S s; s' *] that
/// describe a Gaussian likelihood. It allocates nothing after construction.
class SchurComplement {
 public:
  struct Range {
    Index first, size;
  };

  /// The two ranges together make up the coefficients.
  SchurComplement(Range removed, Range kept);

  /// `ridge` is the removed coefficients' prior precision, laid out as RidgeSolver's. Returns false
  /// if their posterior precision is not positive definite.
  bool compute(const Matrix& products, const Eigen::Ref<const Matrix>& ridge);

  /// The products of the kept coefficients.
  const Matrix& remainder() const { return remainder_; }

 private:
  Range removed_, kept_;
  Index first_kept_;  // in upper_, where the removed rows come first and fill whole blocks
  RowMatrix upper_;
  Matrix remainder_;
};

}  // namespace lagwise
