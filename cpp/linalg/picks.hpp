#pragma once

#include <vector>

#include "linalg/types.hpp"

namespace lagwise {

/// A matrix of zeros and ones, whose row t picks the entry numbers[t] of a vector. In sorted data
/// the numbers stay or count up in long runs, and each run is then one vector operation.
class Picks {
 public:
  struct Run {
    int row, length, number;
    bool counts_up;
  };

  explicit Picks(Eigen::VectorXi numbers);

  const Eigen::VectorXi& numbers() const { return numbers_; }
  /// None, if they are too short to pay.
  const std::vector<Run>& runs() const { return runs_; }

  /// out += this * values.
  void add_to(VectorIn values, VectorOut out) const;
  /// out += weights * (this * values), row by row.
  void add_weighted(VectorIn values, VectorIn weights, VectorOut out) const;
  /// sums += this' * scores.
  void pull_back(VectorIn scores, VectorOut sums) const;

 private:
  Eigen::VectorXi numbers_;
  std::vector<Run> runs_;
};

}  // namespace lagwise
