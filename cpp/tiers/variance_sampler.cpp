#include "tiers/variance_sampler.hpp"

#include <algorithm>

namespace lagwise {
namespace {

constexpr Index kMostTriesEach =
    3;  // for each hyperparameter; by then they are all but independent
constexpr Index kMostForOneTry = 4;  // hyperparameters, however dear a try is

}  // namespace

VarianceSampler::VarianceSampler(const Prior& prior)
    : tilt(prior.size()),
      proposal_(prior.dimension()),
      tries_(kMostTriesEach * prior.dimension()),
      proposed_(prior.dimension()) {}

double VarianceSampler::try_out(SparseTier& tier, VectorIn hyperparameters) const {
  const double value = tier.try_out(hyperparameters);
  return std::isfinite(value) ? value + tilt(tier.trial_variances()) : -kInfinity;
}

void VarianceSampler::fit(SparseTier& tier, VectorIn later, double budget) {
  const Index dimension = proposed_.size();
  tries_ = std::clamp<Index>(std::lround(budget / tier.cost()),
                             (dimension + kMostForOneTry - 1) / kMostForOneTry,
                             kMostTriesEach * dimension);
  tier.log_density(later);
  proposal_.fit([&](const Vector& at) { return try_out(tier, at); }, tier.hyperparameters());
}

bool VarianceSampler::transition(SparseTier& tier, VectorIn later, bool tuning, Random& random) {
  bool moved = false;
  double current = tier.log_density(later) + tilt(tier.variances());
  for (Index count = 0; count < tries_; ++count) {
    const double correction = proposal_.propose(tier.hyperparameters(), proposed_, random);
    const double reached = try_out(tier, proposed_);
    const bool accepted = random.accepts(reached - current + correction);
    if (tuning) proposal_.tune(accepted);
    if (!accepted) continue;
    tier.keep_trial();
    current = reached;
    moved = true;
  }
  return moved;
}

}  // namespace lagwise
