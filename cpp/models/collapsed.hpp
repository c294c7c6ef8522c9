#pragma once

#include "linalg/ridge_solver.hpp"
#include "mcmc/nuts.hpp"
#include "priors/prior.hpp"

namespace lagwise {

/// The posterior of a prior's hyperparameters, with the coefficients d integrated out of the
/// Gaussian log likelihood (s'd - d'S d / 2) / noise_variance. Every lag prior and every family
/// goes through this one target.
class CollapsedPosterior final : public Target {
 public:
  explicit CollapsedPosterior(const Prior& prior);

  /// `products` is [S s; s' *], the cross-products of the lag columns and the outcome.
  void set_products(const Matrix& products);
  void set_noise_variance(double noise_variance) { noise_variance_ = noise_variance; }

  double log_density(VectorIn hyperparameters, VectorOut gradient) override;

  /// Fixes the Gaussian distribution of d that the members below describe, as log_density also
  /// does. Returns false if it does not exist.
  bool condition(VectorIn hyperparameters);

  /// d = mean + F * noise, which is a draw when the noise is standard normal.
  void colour(VectorIn noise, VectorOut coefficients) const;
  /// Turns a gradient by d into one by the noise: out = F' * gradient.
  void pull_back(VectorIn gradient, VectorOut out) const;

  /// The innovations' prior variances.
  const Vector& variances() const { return variances_; }
  /// The share of each coefficient that the data decide. The sum is the effective dimension.
  void leverages(VectorOut out) const;

 private:
  const Prior& prior_;
  RidgeSolver solver_;
  double noise_variance_ = 1;
  Vector variances_, slopes_;
  Vector least_variances_;  // relative to the noise

  // These have `order` rows of zeros after the last coefficient, and the ridge before the first.
  Vector penalties_, mean_;  // the noise variance over each innovation's, and the mean of d
  Matrix filter_;            // row k is (1, -weights) and makes innovation k from d_k onwards
  Matrix ridge_, moments_;   // bands of the prior precision and of E[d d'], in units of the noise
  Matrix by_filter_;
};

}  // namespace lagwise
