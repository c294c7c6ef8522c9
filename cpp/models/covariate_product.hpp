#pragma once

#include <optional>

#include "linalg/picks.hpp"
#include "linalg/sparse.hpp"

namespace lagwise {

/// Covariates laid out for repeated products with vectors. Where many rows are alike, as those of
/// one date are in a panel, each distinct row is worked out once.
class CovariateProduct {
 public:
  explicit CovariateProduct(const SparseRows& covariates);

  Index size() const { return scattered_.cols(); }
  Index workspace_size() const { return picks_ ? scattered_.rows() : 0; }

  /// out += covariates * coefficients.
  void add_to(VectorIn coefficients, VectorOut out, VectorOut workspace) const;
  /// out = covariates' * scores.
  void pull_back(VectorIn scores, VectorOut out, VectorOut workspace) const;
  /// The same for each column of the scores. It reads dense covariates once, but allocates.
  Matrix pull_back_each(const Eigen::Ref<const Matrix>& scores) const;
  /// How many numbers a product reads.
  Index entries() const { return values_.size() + scattered_.nonZeros(); }

 private:
  /// The same rows of neighbouring covariates, stored densely from `place` in values_.
  struct Segment {
    Index column, first_row, rows, place, columns = 1;
  };

  void pack(const SparseRows& covariates);
  void add_packed(VectorIn coefficients, VectorOut out) const;
  void pull_back_packed(VectorIn scores, VectorOut out) const;
  auto values_of(const Segment& segment) const {
    return Matrix::Map(values_.data() + segment.place, segment.rows, segment.columns);
  }

  std::optional<Picks> picks_;  // of the packed rows, if those are the distinct ones
  std::vector<Segment> segments_;
  Vector values_;
  Eigen::SparseMatrix<double> scattered_;  // the entries in no segment
};

}  // namespace lagwise
