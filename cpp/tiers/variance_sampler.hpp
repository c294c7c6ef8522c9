#pragma once

#include "mcmc/fitted_proposal.hpp"
#include "mcmc/tilt.hpp"
#include "tiers/sparse.hpp"

namespace lagwise {

/// Moves the hyperparameters of a SparseTier given the later coefficients, reversibly. Each try
/// costs a factor, so it makes few, from a proposal that is fitted in warm-up.
class VarianceSampler {
 public:
  explicit VarianceSampler(const Prior& prior);

  /// `budget` is what a transition may cost, in the units of the tier's `cost`.
  void fit(SparseTier& tier, VectorIn later, double budget);
  /// A dispersed place for a chain to start, once it is fitted.
  Vector start(Random& random) const { return proposal_.draw(random); }

  /// Returns whether they moved. If so, the tier is conditioned on them, but not integrated.
  bool transition(SparseTier& tier, VectorIn later, bool tuning, Random& random);

  /// The rest is for a likelihood that only stands in for the true one.
  /// As a transition, but a small step that is always taken, and must be undone.
  bool nudge(SparseTier& tier, VectorIn later, Random& random);
  /// Takes the log acceptance ratio of that step. Returns whether the tilt changed, so that a new
  /// fit is due.
  bool learn(double log_ratio);
  /// What the last move adds to a log acceptance ratio, to take the tilt out again.
  double correction() const { return tilt(from_) - tilt(at_); }
  void undo(SparseTier& tier) const { tier.return_to(before_); }

  Tilt tilt;  // added to the tier's log density

 private:
  /// These return the tilted log density, at the tier's hyperparameters and at those proposed.
  double begin(SparseTier& tier, VectorIn later);
  double try_out(SparseTier& tier);
  void keep_trial(SparseTier& tier);

  FittedProposal proposal_;
  Index tries_;
  Vector before_, proposed_;
  Vector from_, at_, tried_;  // the tilt's features
};

}  // namespace lagwise
