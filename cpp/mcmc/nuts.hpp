#pragma once

#include "mcmc/chain.hpp"
#include "mcmc/leaps.hpp"
#include "mcmc/metric.hpp"
#include "mcmc/step_size.hpp"

namespace lagwise {

/// All that a gradient-based sampler knows of a model.
class Target {
 public:
  virtual ~Target() = default;
  /// Up to a constant. Outside the support it is minus infinity or not a number.
  virtual double log_density(VectorIn position, VectorOut gradient) = 0;
  /// The same, where the gradient is not wanted.
  virtual double value(VectorIn position, VectorOut scratch) {
    return log_density(position, scratch);
  }
};

struct NutsReport {
  double acceptance = 1;  // mean over the trajectory's full-length steps
  double step_size = 0;
  Index gradients = 0;
  bool diverged = false;

  static void describe(Layout& layout) {
    layout.insert(layout.end(),
                  {{"acceptance_rate", 1}, {"step_size", 1}, {"n_steps", 1}, {"diverging", 1}});
  }
  void record(Recorder& recorder) const {
    recorder << acceptance << step_size << static_cast<double>(gradients) << (diverged ? 1. : 0.);
  }
};

/// The multinomial No-U-Turn sampler. A leapfrog step whose energy error is too large is halved,
/// with the reversibility check of WALNUTS (Bou-Rabee, Carpenter, Kleppe and Liu 2025). Each
/// transition is reversible, so it can also serve as a Metropolis proposal.
/// The first `warmup` transitions tune the step size and metric; later ones allocate nothing.
class Nuts {
 public:
  /// Half of the steps to a U-turn only serve to find it. Where a target is about as long as its
  /// metric says, most paths can instead last a set time and offer their last point.
  enum class Paths { kToUTurn, kMostlyTimed };

  /// A target of a few dimensions gets leaps in all of them.
  Nuts(Index dimension, Index warmup, Leaps leaps = {}, Paths paths = Paths::kToUTurn);

  /// The target may change between transitions.
  NutsReport transition(Target& target, VectorOut position, Random& random);

 private:
  struct Point {
    explicit Point(Index dimension);
    double energy() const { return 0.5 * momentum.dot(velocity) - log_density; }

    Vector position, momentum, velocity, gradient, acceleration;
    double log_density = 0;
  };

  /// Scratch for one transition.
  struct Trajectory {
    Target& target;
    Random& random;
    double initial_energy = 0;
    double acceptance_sum = 0;
    Index steps = 0;
    NutsReport report{};
  };

  void leap(Trajectory& trajectory, VectorOut position);
  void follow_to_u_turn(Trajectory& trajectory, double step, VectorOut position);
  void follow_for_a_time(Trajectory& trajectory, double step, VectorOut position);
  double extend(Trajectory& trajectory, Point& edge, double step, int depth);
  bool advance(Trajectory& trajectory, Point& edge, double step);
  double integrate(Trajectory& trajectory, const Point& from, double step, int halvings, Point& to);
  void evaluate(Trajectory& trajectory, Point& point) const;
  void adapt(double acceptance);

  Leaps leaps_;
  Paths paths_;
  Metric metric_;
  StepSizeTuner tuner_;
  double step_size_;
  Index warmup_, iteration_ = 0;
  Matrix warmup_draws_, warmup_gradients_;

  Point backward_, forward_, trial_, reversed_;
  Vector candidate_;
  Matrix first_positions_, first_momenta_;  // of the open subtree at each depth
};

}  // namespace lagwise
