#pragma once

#include "mcmc/nuts.hpp"

namespace lagwise {

/// A position, with a target's log density and gradient there.
struct EvaluatedPoint {
  explicit EvaluatedPoint(Index dimension)
      : position(Vector::Zero(dimension)), gradient(dimension) {}
  void evaluate(Target& target) { log_density = target.log_density(position, gradient); }

  Vector position, gradient;
  double log_density = 0;
};

/// Hamiltonian Monte Carlo for a target close to the standard normal. The normal part of the flow
/// is a rotation, which is exact, and kicks add the rest. A trajectory is a quarter turn, so on the
/// standard normal itself one step gives an independent draw.
class RotationSampler {
 public:
  explicit RotationSampler(Index dimension);

  NutsReport transition(Target& target, EvaluatedPoint& point, Random& random);

  void tune(double acceptance);
  /// Keeps the step size found so far. Any further tuning starts from it.
  void settle();
  double steps_per_transition() const;

 private:
  StepSizeTuner tuner_;
  double step_size_;
  EvaluatedPoint trial_;
  Vector momentum_, turned_;
};

}  // namespace lagwise
