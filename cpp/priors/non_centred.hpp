#pragma once

#include "priors/prior.hpp"

namespace lagwise {

/// A prior's coefficients as a function of its hyperparameters and of standard normal noise, for
/// samplers that cannot integrate them out. It allocates nothing after construction.
class NonCentred {
 public:
  explicit NonCentred(const Prior& prior);

  void colour(VectorIn hyperparameters, VectorIn noise, VectorOut coefficients);
  /// The inverse of `colour`.
  void whiten(VectorIn hyperparameters, VectorIn coefficients, VectorOut noise);

  /// Follows `colour` at the same place. Returns the log prior of the hyperparameters and noise.
  /// Given the log likelihood's gradient by the coefficients, gives the log posterior's by both.
  double log_density(VectorIn hyperparameters, VectorIn noise, VectorIn by_coefficients,
                     VectorOut by_hyperparameters, VectorOut by_noise);

  const Vector& variances() const { return variances_; }

 private:
  void condition(VectorIn hyperparameters);
  double expected(Index k) const;

  const Prior& prior_;
  Vector variances_, spreads_, slopes_;
  Vector coefficients_, by_innovations_;  // padded with zeros after the last
  Matrix weights_, by_weights_;
};

/// A ridge about as loose as the prior is where chains start.
Vector typical_precisions(const Prior& prior);

}  // namespace lagwise
