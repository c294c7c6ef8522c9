#pragma once

#include "linalg/ridge_solver.hpp"
#include "mcmc/nuts.hpp"
#include "priors/banded_precision.hpp"

namespace lagwise {

inline void require_separable(bool factored) {
  if (factored) return;
  throw std::runtime_error("the lag columns are collinear, and the prior cannot separate them");
}

/// The last tier, at a cubic cost. As a target, it is the posterior of a prior's hyperparameters,
/// with the coefficients d integrated out of the log likelihood (s'd - d'S d / 2) / noise_variance.
class DenseTier final : public Target {
 public:
  explicit DenseTier(const Prior& prior);

  /// `products` is [S s; s' *], the cross-products of the lag columns and the outcome.
  void set_products(const Matrix& products);
  void set_noise_variance(double noise_variance) {
    noise_variance_ = noise_variance;
    is_conditioned_ = false;
  }
  double noise_sd() const { return std::sqrt(noise_variance_); }
  /// Makes this the posterior of one part of `whole`'s prior, which starts at coefficient `first`.
  /// `products` are what is left of the whole's once the other parts are integrated out.
  void set_part_of(const DenseTier& whole, Index first, const Matrix& products);
  const Matrix& products() const { return products_; }

  /// The band of the prior's precision, in units of the noise's.
  auto ridge() const { return ridge_.band(); }
  auto ridge(VectorIn hyperparameters) {
    is_conditioned_ = false;
    ridge_.compute(hyperparameters, 1 / noise_variance_, least_variances_);
    return ridge();
  }

  double log_density(VectorIn hyperparameters, VectorOut gradient) override;
  /// It leaves the distribution of d undefined.
  double value(VectorIn hyperparameters, VectorOut scratch) override;

  /// Fixes the Gaussian distribution of d that the members below describe, as log_density also
  /// does. Returns false if it does not exist.
  bool condition(VectorIn hyperparameters);
  /// Takes other hyperparameters that give the same prior as those last conditioned on.
  void relabel(VectorIn hyperparameters) { conditioned_on_ = hyperparameters; }

  /// d = mean + F * noise, which is a draw when the noise is standard normal.
  void colour(VectorIn noise, VectorOut coefficients) const;
  /// The noise that gives these coefficients.
  void whiten(VectorIn coefficients, VectorOut noise) const;
  /// Turns a gradient by d into one by the noise: out = F' * gradient.
  void pull_back(VectorIn gradient, VectorOut out) const;

  /// The innovations' prior variances.
  auto variances() const { return ridge_.variances(); }
  /// The share of each coefficient that the data decide. The sum is the effective dimension.
  void leverages(VectorOut out) const;

 private:
  double log_evidence() const;

  const Prior& prior_;
  BandedPrecision ridge_;  // the prior's precision, in units of the noise's
  RidgeSolver solver_;
  Matrix products_;
  double noise_variance_ = 1;
  Vector least_variances_;  // relative to the noise
  Vector no_slopes_, conditioned_on_;
  bool is_conditioned_ = false;
};

}  // namespace lagwise
