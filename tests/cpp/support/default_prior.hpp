#pragma once

#include <cmath>

#include "priors/adaptive.hpp"
#include "support/check.hpp"

/// The default prior as docs/model.md states it, written without the core's constants. No other
/// test knows its formula.
namespace lagwise::testing {

/// `size` counts the knots and the slow part, so it is at least 2.
inline std::shared_ptr<const Prior> make_default_prior(Index size) {
  return std::make_shared<AdaptivePrior>(size - 1);
}

inline Vector draw_default_hyperparameters(Index size, Random& random) {
  Vector hyperparameters = normal_vector(size + 5, random);
  hyperparameters[0] = std::log(2 * std::expm1(random.exponential() / 2));
  for (Index index = 1; const double rate : {0.8, 1.0, 1.5}) {
    hyperparameters[index++] = std::log(random.exponential() / rate);
  }
  hyperparameters.segment(4, 3) = 3.5 + 3 * hyperparameters.segment(4, 3).array();
  return hyperparameters;
}

inline Eigen::Array3d partials_of(const Eigen::Array3d& u) {
  const Eigen::Array3d q = 1 / (1 + (-u).exp());
  return {q[0], -q[0] * q[1], q[0] * q[1] * q[2]};
}

/// The share of a stationary variance that the autoregression of this order leaves unexplained.
inline double unexplained(const Eigen::Array3d& u, Index order) {
  double share = 1, log_size = 0;  // of each partial autocorrelation
  for (Index j = 0; j < std::min<Index>(order, 3); ++j) {
    share *= -std::expm1(2 * (log_size -= std::log1p(std::exp(-u[j]))));
  }
  return share;
}

/// The upper triangular F for which F * (standard normal noise) is the autoregression with these
/// innovations' variances, followed by the slow part.
inline Matrix autoregression_factor(const Eigen::Array3d& u, const Vector& variances) {
  const Eigen::Array3d partials = partials_of(u);
  Eigen::Vector3d weights = Eigen::Vector3d::Zero();
  Matrix factor = variances.cwiseSqrt().asDiagonal();
  for (Index k = factor.rows() - 3, order = 0; k >= 0; --k, ++order) {
    if (order < 3) {
      weights.head(order) -= partials[order] * weights.head(order).reverse().eval();
      weights[order] = partials[order];
    }
    for (Index j = 0; j < 3 && j <= order; ++j) factor.row(k) += weights[j] * factor.row(k + 1 + j);
  }
  return factor;
}

/// Of the bends, then of the slow part.
inline Vector default_variances(const Vector& hyperparameters) {
  const double level = std::exp(hyperparameters[0]), zeta = std::exp(hyperparameters[1]);
  const double drift = std::exp(hyperparameters[2]), tail = std::exp(hyperparameters[3]);
  const Eigen::Array3d u = hyperparameters.segment<3>(4);
  const double q1 = partials_of(u)[0];
  const Index knots = hyperparameters.size() - 6;
  Vector walk = Vector::Zero(knots), logs = walk;
  for (Index k = 1; k < knots; ++k) {
    walk[k] =
        q1 * walk[k - 1] + (1 - q1) * walk[std::max<Index>(k - 7, 0)] + hyperparameters[6 + k];
    logs[k] = -drift * (0.1 * k + 3 * std::log(1.0 + k)) - zeta * walk[k];
  }
  const Vector shares = (logs.array() - logs.maxCoeff()).exp();
  Vector variances(knots + 1);
  variances << square(level) / std::sqrt(unexplained(u, 3)) * shares / shares.sum(), square(tail);
  for (Index k = 0; k < knots; ++k) variances[k] *= unexplained(u, knots - 1 - k);
  return variances;
}

inline Matrix default_factor(const Vector& hyperparameters) {
  return autoregression_factor(hyperparameters.segment<3>(4), default_variances(hyperparameters));
}

inline Vector draw_default_coefficients(const Vector& hyperparameters, Random& random) {
  const Matrix factor = default_factor(hyperparameters);
  return factor.lazyProduct(normal_vector(factor.cols(), random));
}

}  // namespace lagwise::testing
