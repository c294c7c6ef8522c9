#pragma once

#include "mcmc/parameter.hpp"

namespace lagwise {

/// The prior of one unconstrained parameter x.
struct ScalarPrior {
  enum class Kind { kLogGamma, kLogitBeta };

  /// exp(x) is gamma with shape a and rate b.
  static ScalarPrior log_gamma(double a, double b) { return {Kind::kLogGamma, a, b}; }
  /// logistic(x) is Beta(a, b).
  static ScalarPrior logit_beta(double a, double b) { return {Kind::kLogitBeta, a, b}; }
  static ScalarPrior uniform_probability() { return logit_beta(1, 1); }

  /// Adds its derivative to `slope`.
  double log_density(double x, double& slope) const {
    if (kind == Kind::kLogitBeta) {
      slope += a - (a + b) * logistic(x);
      return a * x - (a + b) * softplus(x);
    }
    slope += a - b * std::exp(x);
    return a * x - b * std::exp(x);
  }

  double mode() const { return std::log(a / b); }
  /// The mean curvature. That at one point vanishes in the tails, and would misjudge the spread.
  double information() const { return kind == Kind::kLogitBeta ? a * b / (a + b + 1) : a; }

  Kind kind;
  double a, b;
};

/// A likelihood's parameter that is the same in every row, with the prior of each of its entries.
struct Scalar {
  Parameter parameter;
  ScalarPrior prior;
};

}  // namespace lagwise
