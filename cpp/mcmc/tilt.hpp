#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// What a stand-in's log density of some variances lacks, learned from the proposals made under it.
/// With thousands of effects, a slight error in each shifts that density by many standard
/// deviations. The tilt is linear in v / (v + centre), which is bounded and so spares the tails.
class Tilt {
 public:
  explicit Tilt(Index size);

  double operator()(VectorIn variances) const;

  /// Forgets everything, and centres on these variances.
  void restart(VectorIn variances);
  /// Takes a proposal, and its log acceptance ratio under the present tilt.
  void observe(VectorIn from, VectorIn to, double log_ratio);
  /// Changes the tilt if the proposals since the last change clearly ask for it.
  bool update();

 private:
  auto features(VectorIn variances) const {
    return variances.array() / (variances + centre_).array();
  }

  Vector centre_, slopes_, row_;
  Matrix products_;  // of the changes in the features, and of the log ratios
  double count_ = 0;
};

}  // namespace lagwise
