#pragma once

#include "models/design.hpp"

namespace lagwise {

/// A design laid out for repeated products with vectors. The coefficients are in two parts, those
/// of the covariates and those of the lag columns.
class LinearPredictor {
 public:
  explicit LinearPredictor(const Design& design);

  Index covariates() const { return scattered_.cols(); }
  Index lag_size() const { return lag_size_; }
  Index workspace_size() const { return workspace_size_; }

  /// out += design * coefficients.
  void add_to(VectorIn covariates, VectorIn lags, VectorOut out, VectorOut workspace) const;

  /// (covariates, lags) = design' * scores.
  void pull_back(VectorIn scores, VectorOut covariates, VectorOut lags, VectorOut workspace) const;

 private:
  /// The same rows of neighbouring covariates, stored densely from `place` in values_.
  struct Segment {
    Index column, first_row, rows, place, columns = 1;
  };

  enum class Windows {
    kConsecutive,  // the rows are one convolution
    kOverlapping,  // the rows pick from one convolution
    kApart         // each row is its own dot product
  };
  struct LagBlock {
    LagColumns columns;  // the series is cut to the windows used, then padded
    Index first_coefficient, span;
    Windows windows;
  };

  void pack_covariates(const SparseRows& covariates);
  auto values_of(const Segment& segment) const {
    return Matrix::Map(values_.data() + segment.place, segment.rows, segment.columns);
  }

  std::vector<Segment> segments_;
  Vector values_;
  Eigen::SparseMatrix<double> scattered_;  // the entries in no segment
  std::vector<LagBlock> blocks_;
  Index lag_size_ = 0, workspace_size_ = 0;
};

}  // namespace lagwise
