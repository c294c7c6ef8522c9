#include "mcmc/rotation.hpp"

#include <algorithm>
#include <numbers>

namespace lagwise {
namespace {

constexpr double kQuarterTurn = std::numbers::pi / 2;
constexpr double kMostKicks = 24;
constexpr double kTurnAcceptance = 0.85;

}  // namespace

RotationSampler::RotationSampler(Index dimension)
    : tuner_(kQuarterTurn / 2, kTurnAcceptance),
      step_size_(tuner_.current()),
      trial_(dimension),
      momentum_(dimension),
      turned_(dimension) {}

double RotationSampler::steps_per_transition() const {
  return std::clamp(kQuarterTurn / step_size_, 1.0, kMostKicks);
}

NutsReport RotationSampler::transition(Target& target, EvaluatedPoint& point, Random& random) {
  const double mean_steps = steps_per_transition();
  const auto steps = static_cast<Index>(mean_steps + random.uniform());
  const double angle = mean_steps < kMostKicks ? kQuarterTurn / steps : step_size_;
  // The tangent, in place of half the angle, is exact for a normal with any mean.
  const double cosine = std::cos(angle), sine = std::sin(angle), kick = std::tan(angle / 2);

  random.fill_normal(momentum_);
  const double initial = point.log_density - 0.5 * momentum_.squaredNorm();
  const EvaluatedPoint* from = &point;
  for (Index step = 0; step < steps; ++step, from = &trial_) {
    leave_if_stopped();
    momentum_ += kick * (from->gradient + from->position);
    turned_ = cosine * from->position + sine * momentum_;
    momentum_ = cosine * momentum_ - sine * from->position;
    trial_.position.swap(turned_);
    trial_.evaluate(target);
    if (!std::isfinite(trial_.log_density)) return {0, angle, step + 1};
    momentum_ += kick * (trial_.gradient + trial_.position);
  }
  const double log_ratio = trial_.log_density - 0.5 * momentum_.squaredNorm() - initial;
  if (random.accepts(log_ratio)) std::swap(point, trial_);
  return {std::isnan(log_ratio) ? 0 : std::exp(std::min(log_ratio, 0.0)), angle, steps};
}

void RotationSampler::tune(double acceptance) {
  tuner_.observe(acceptance);
  step_size_ = tuner_.current();
}

void RotationSampler::settle() {
  step_size_ = std::min(tuner_.settled(), kQuarterTurn);
  tuner_.restart(step_size_);
}

}  // namespace lagwise
