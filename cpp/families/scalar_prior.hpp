#pragma once

#include <cmath>

#include "linalg/types.hpp"

namespace lagwise {

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }
/// log(1 + exp(x)).
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

/// The prior of one unconstrained parameter x.
struct ScalarPrior {
  enum class Kind { kLogGamma, kLogistic };

  /// exp(x) is gamma.
  static ScalarPrior log_gamma(double shape, double rate) { return {Kind::kLogGamma, shape, rate}; }
  /// logistic(x) is uniform.
  static ScalarPrior uniform_probability() { return {Kind::kLogistic}; }

  /// Adds its derivative to `slope`.
  double log_density(double x, double& slope) const {
    if (kind == Kind::kLogistic) {
      slope += 1 - 2 * logistic(x);
      return x - 2 * softplus(x);
    }
    slope += shape - rate * std::exp(x);
    return shape * x - rate * std::exp(x);
  }

  double mode() const { return kind == Kind::kLogistic ? 0 : std::log(shape / rate); }
  /// The mean curvature. That at one point vanishes in the tails, and would misjudge the spread.
  double information() const { return kind == Kind::kLogistic ? 1.0 / 3 : shape; }

  Kind kind;
  double shape = 0, rate = 0;
};

}  // namespace lagwise
