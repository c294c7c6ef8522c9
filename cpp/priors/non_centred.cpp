#include "priors/non_centred.hpp"

namespace lagwise {

NonCentred::NonCentred(const Prior& prior)
    : prior_(prior),
      variances_(prior.size()),
      spreads_(prior.size()),
      slopes_(prior.size()),
      coefficients_(Vector::Zero(prior.size() + prior.order())),
      by_innovations_(coefficients_),
      weights_(Matrix::Zero(prior.size(), prior.order())),
      by_weights_(weights_) {}

void NonCentred::condition(VectorIn hyperparameters) {
  prior_.variances(hyperparameters, variances_);
  prior_.weights(hyperparameters, weights_);
  spreads_ = variances_.cwiseSqrt();
}

/// What the later coefficients predict of coefficient k.
double NonCentred::expected(Index k) const {
  return weights_.row(k).dot(coefficients_.segment(k + 1, weights_.cols()));
}

void NonCentred::colour(VectorIn hyperparameters, VectorIn noise, VectorOut coefficients) {
  condition(hyperparameters);
  for (Index k = noise.size() - 1; k >= 0; --k) {
    coefficients[k] = coefficients_[k] = spreads_[k] * noise[k] + expected(k);
  }
}

void NonCentred::whiten(VectorIn hyperparameters, VectorIn coefficients, VectorOut noise) {
  condition(hyperparameters);
  coefficients_.head(noise.size()) = coefficients;
  for (Index k = 0; k < noise.size(); ++k) {
    noise[k] = spreads_[k] > 0 ? (coefficients_[k] - expected(k)) / spreads_[k] : 0;
  }
}

double NonCentred::log_density(VectorIn hyperparameters, VectorIn noise, VectorIn by_coefficients,
                               VectorOut by_hyperparameters, VectorOut by_noise) {
  const Index size = noise.size(), order = weights_.cols();
  auto by_innovations = by_innovations_.head(size);
  by_innovations = by_coefficients;
  for (Index k = 0; k < size; ++k) {
    for (Index j = 0; j < order; ++j)
      by_innovations_[k + 1 + j] += weights_(k, j) * by_innovations_[k];
  }
  for (Index j = 0; j < order; ++j) {
    by_weights_.col(j) = by_innovations.cwiseProduct(coefficients_.segment(j + 1, size));
  }
  by_noise = by_innovations.cwiseProduct(spreads_);
  slopes_ = 0.5 * by_noise.cwiseProduct(noise);
  by_noise -= noise;
  const double log_prior =
      prior_.log_density(hyperparameters, variances_, slopes_, by_hyperparameters);
  prior_.add_weight_gradient(hyperparameters, by_weights_, by_hyperparameters);
  return log_prior - 0.5 * noise.squaredNorm();
}

Vector typical_precisions(const Prior& prior) {
  constexpr int kDraws = 32;
  Random random({0});
  NonCentred non_centred(prior);
  Vector hyperparameters(prior.dimension()), noise(prior.size()), coefficients(prior.size());
  Vector mean = Vector::Constant(prior.size(), 1 / square(prior.size() + 1.0));
  for (int draw = 0; draw < kDraws; ++draw) {
    prior.initialise(random, hyperparameters);
    random.fill_normal(noise);
    non_centred.colour(hyperparameters, noise, coefficients);
    mean += coefficients.cwiseAbs2() / kDraws;
  }
  return mean.cwiseInverse();
}

}  // namespace lagwise
