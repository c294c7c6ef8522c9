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

  Tilt tilt;  // added to the tier's log density

 private:
  double try_out(SparseTier& tier, VectorIn hyperparameters) const;

  FittedProposal proposal_;
  Index tries_;
  Vector proposed_;
};

}  // namespace lagwise
