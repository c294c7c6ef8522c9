#include "tiers/variance_sampler.hpp"

#include <algorithm>

namespace lagwise {
namespace {

constexpr Index kMostForOneTry = 4;  // hyperparameters, however dear a try is
constexpr double kNudge = 0.1;       // in standard deviations

}  // namespace

VarianceSampler::VarianceSampler(const Prior& prior)
    : tilt(prior.size()),
      proposal_(prior.dimension()),
      tries_(2 * prior.dimension()),
      before_(prior.dimension()),
      proposed_(prior.dimension()),
      from_(prior.size() + 1),
      at_(from_.size()),
      tried_(from_.size()) {}

double VarianceSampler::begin(SparseTier& tier, VectorIn later) {
  before_ = tier.hyperparameters();
  const double value = tier.log_density(later);
  tilt.find_features(tier.variances(), value, from_);
  return value + tilt(at_ = from_);
}

double VarianceSampler::try_out(SparseTier& tier) {
  const double value = tier.try_out(proposed_);
  if (!std::isfinite(value)) return -kInfinity;
  tilt.find_features(tier.trial_variances(), value, tried_);
  return value + tilt(tried_);
}

void VarianceSampler::keep_trial(SparseTier& tier) {
  tier.keep_trial();
  at_ = tried_;
}

void VarianceSampler::fit(SparseTier& tier, VectorIn later, double budget) {
  const Index dimension = proposed_.size();
  tries_ = std::clamp<Index>(std::lround(budget / tier.cost()),
                             (dimension + kMostForOneTry - 1) / kMostForOneTry, 2 * dimension);
  begin(tier, later);
  const auto log_density = [&](const Vector& at) {
    proposed_ = at;
    return try_out(tier);
  };
  proposal_.fit(log_density, before_);
}

bool VarianceSampler::transition(SparseTier& tier, VectorIn later, bool tuning, Random& random) {
  bool moved = false;
  double current = begin(tier, later);
  for (Index count = 0; count < tries_; ++count) {
    const double asymmetry = proposal_.propose(tier.hyperparameters(), proposed_, random);
    const double reached = try_out(tier);
    const bool accepted = random.accepts(reached - current + asymmetry);
    if (tuning) proposal_.tune(accepted);
    if (!accepted) continue;
    keep_trial(tier);
    current = reached;
    moved = true;
  }
  return moved;
}

bool VarianceSampler::nudge(SparseTier& tier, VectorIn later, Random& random) {
  begin(tier, later);
  random.fill_normal(proposed_);
  proposed_ = before_ + kNudge * (proposal_.axes() * proposed_);
  if (!std::isfinite(try_out(tier))) return false;
  keep_trial(tier);
  return true;
}

bool VarianceSampler::learn(double log_ratio) {
  tilt.observe(at_ - from_, log_ratio, kNudge);
  return tilt.update();
}

}  // namespace lagwise
