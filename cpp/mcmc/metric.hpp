#pragma once

#include "mcmc/random.hpp"

namespace lagwise {

/// The inverse mass matrix of Hamiltonian Monte Carlo, an estimate of the target's covariance.
/// It starts as the identity.
class Metric {
 public:
  explicit Metric(Index dimension);

  /// Chooses the covariance that makes the draws and their gradients (one in each column) equally
  /// spread. For a Gaussian target that is exact as soon as the draws span the space. It is dense
  /// when `correlated` and the dimension allows, and diagonal otherwise.
  void estimate(const Eigen::Ref<const Matrix>& draws, const Eigen::Ref<const Matrix>& gradients,
                bool correlated);

  /// out = covariance * in.
  void apply(VectorIn in, VectorOut out) const;

  /// Draws a momentum and gives its velocity.
  void draw(Random& random, VectorOut momentum, VectorOut velocity) const;

 private:
  bool dense_ = false;
  Vector scales_;
  Matrix covariance_;  // with rows of zeros up to a whole number of vectors
  Matrix mass_factor_;
  mutable Vector product_;
};

}  // namespace lagwise
