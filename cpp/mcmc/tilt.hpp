#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// What a stand-in's log density of some variances lacks, learned from small steps in them. With
/// thousands of effects, a slight error in each shifts that density by many standard deviations,
/// and narrows it. The tilt is linear in each v / (v + centre), which is bounded and so spares the
/// tails, and in the log density itself, which it may flatten.
class Tilt {
 public:
  explicit Tilt(Index size);

  /// Of variances with this log density. There is one more feature than variances.
  void find_features(VectorIn variances, double log_density, VectorOut features) const;
  double operator()(VectorIn features) const { return slopes_.dot(features); }

  /// Forgets everything, and centres on these variances.
  void restart(VectorIn variances);
  /// Takes a step in the features of about `distance` standard deviations, and the change in what
  /// is still lacking.
  void observe(VectorIn step, double change, double distance);
  /// Changes the tilt if those steps clearly ask for it.
  bool update();

 private:
  /// The least squares change in the slopes, within their bounds. It is empty if there is none.
  Vector best_change() const;

  Vector centre_, slopes_;
  Matrix gram_;  // the sums of a regression of the changes on the steps
  Vector scores_;
  double squares_ = 0, count_ = 0;
};

}  // namespace lagwise
