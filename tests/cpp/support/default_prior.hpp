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
  for (Index index = 1; const double rate : {0.7, 1.0, 1.0}) {
    hyperparameters[index++] = std::log(random.exponential() / rate);
  }
  hyperparameters.segment(4, 3) = 2 + 3 * hyperparameters.segment(4, 3).array();
  return hyperparameters;
}

inline Eigen::Array3d default_partials(const Vector& hyperparameters) {
  const Eigen::Array3d q = 1 / (1 + (-hyperparameters.segment<3>(4).array()).exp());
  return {q[0], -q[0] * q[1], q[0] * q[1] * q[2]};
}

/// Of the bends, then of the slow part.
inline Vector default_variances(const Vector& hyperparameters) {
  const double level = std::exp(hyperparameters[0]), zeta = std::exp(hyperparameters[1]);
  const double drift = std::exp(hyperparameters[2]), tail = std::exp(hyperparameters[3]);
  Vector walk = Vector::Zero(hyperparameters.size() - 6);
  for (Index k = 1; k < walk.size(); ++k) {
    walk[k] =
        walk[k - 1] - drift * (0.1 + 3 * std::log(1 + 1.0 / k)) - zeta * hyperparameters[6 + k];
  }
  const Vector shares = (walk.array() - walk.maxCoeff()).exp();
  const double gain = std::sqrt((1 - default_partials(hyperparameters).square()).prod());
  Vector variances(walk.size() + 1);
  variances << square(level) * gain * shares / shares.sum(), square(tail);
  return variances;
}

/// The upper triangular F for which F * (standard normal noise) is a draw of the coefficients.
inline Matrix default_factor(const Vector& hyperparameters) {
  const Eigen::Array3d partials = default_partials(hyperparameters);
  Eigen::Vector3d weights = Eigen::Vector3d::Zero();
  for (Index order = 0; order < 3; ++order) {
    weights.head(order) -= partials[order] * weights.head(order).reverse().eval();
    weights[order] = partials[order];
  }
  Matrix factor = default_variances(hyperparameters).cwiseSqrt().asDiagonal();
  const Index knots = factor.rows() - 1;
  for (Index k = knots - 1; k >= 0; --k) {
    for (Index j = 0; j < 3 && k + 1 + j < knots; ++j)
      factor.row(k) += weights[j] * factor.row(k + 1 + j);
  }
  return factor;
}

inline Vector draw_default_coefficients(const Vector& hyperparameters, Random& random) {
  const Matrix factor = default_factor(hyperparameters);
  return factor.lazyProduct(normal_vector(factor.cols(), random));
}

}  // namespace lagwise::testing
