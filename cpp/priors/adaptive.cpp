#include "priors/adaptive.hpp"

#include <cmath>

#include "mcmc/slice.hpp"

namespace lagwise {

void AdaptivePrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const double zeta = std::exp(hyperparameters[kZeta]);
  const double fall = kDriftUnit * std::exp(hyperparameters[kDrift]);
  double walk = variances[0] = 0;
  for (Index k = 1; k < size_; ++k) {
    variances[k] = walk -= fall + zeta * hyperparameters[kScalars + k - 1];
  }
  variances = (variances.array() - variances.maxCoeff()).exp();
  variances *= std::exp(2 * hyperparameters[kLevel]) / variances.sum();
}

double AdaptivePrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                  VectorOut gradient) const {
  const double level = std::exp(hyperparameters[kLevel]);
  const double zeta = std::exp(hyperparameters[kZeta]);
  const double drift = std::exp(hyperparameters[kDrift]);
  const auto z = hyperparameters.tail(size_ - 1);

  // by_step[k] is the likelihood's derivative by the fall from w_k to w_(k+1).
  auto by_step = gradient.tail(size_ - 1);
  const double slope_sum = slopes.sum();
  const double normalising = slope_sum / square(level);
  double running = 0;
  for (Index k = size_ - 1; k > 0; --k) {
    by_step[k - 1] = running -= slopes[k] - normalising * variances[k];
  }
  gradient[kLevel] = 1 - kLevelRate * level + 2 * slope_sum;
  gradient[kZeta] = 1 - kZetaRate * zeta + zeta * by_step.dot(z);
  gradient[kDrift] = 1 - kDriftRate * drift + kDriftUnit * drift * by_step.sum();
  by_step = zeta * by_step - z;

  const double log_jacobian = hyperparameters.head<kScalars>().sum();
  return log_jacobian - kLevelRate * level - kZetaRate * zeta - kDriftRate * drift -
         0.5 * z.squaredNorm();
}

void AdaptivePrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  hyperparameters[kLevel] += std::log(0.1);
  hyperparameters[kZeta] += std::log(0.3);
  hyperparameters[kDrift] += std::log(0.5);
}

void AdaptivePrior::refresh(Random& random, VectorOut hyperparameters) const {
  const Index count = size_ - 1;
  if (count == 0) return;
  double& log_zeta = hyperparameters[kZeta];
  double& log_drift = hyperparameters[kDrift];
  auto steps = hyperparameters.tail(count).array();
  steps = kDriftUnit * std::exp(log_drift) + std::exp(log_zeta) * steps;
  const double mean = steps.mean();
  const double scatter = (steps - mean).square().sum();
  const auto squares = [&](double drift) {
    return scatter + count * square(mean - kDriftUnit * drift);
  };

  const double precision = std::exp(-2 * log_zeta);
  log_drift = slice_sample(
      [&](double value) {
        const double drift = std::exp(value);
        return value - kDriftRate * drift - 0.5 * precision * squares(drift);
      },
      log_drift, 2.0, random);

  const double misfit = squares(std::exp(log_drift));
  log_zeta = slice_sample(
      [&](double value) {
        const double zeta = std::exp(value);
        return (1 - count) * value - kZetaRate * zeta - 0.5 * misfit / square(zeta);
      },
      log_zeta, 2 / std::sqrt(count), random);

  steps = (steps - kDriftUnit * std::exp(log_drift)) * std::exp(-log_zeta);
}

}  // namespace lagwise
