#pragma once

#include <cmath>

#include "priors/adaptive.hpp"
#include "support/check.hpp"

/// The default prior as docs/model.md states it, written without the core's constants. No other
/// test knows its formula.
namespace lagwise::testing {

inline std::shared_ptr<const Prior> make_default_prior(Index size) {
  return std::make_shared<AdaptivePrior>(size);
}

inline Vector draw_default_hyperparameters(Index size, Random& random) {
  Vector hyperparameters = normal_vector(size + 2, random);
  for (Index index = 0; const double rate : {3.0, 1.151, 1.0}) {
    hyperparameters[index++] = std::log(random.exponential() / rate);
  }
  return hyperparameters;
}

inline Vector default_variances(const Vector& hyperparameters) {
  const double level = std::exp(hyperparameters[0]), zeta = std::exp(hyperparameters[1]);
  const double drift = std::exp(hyperparameters[2]);
  Vector walk = Vector::Zero(hyperparameters.size() - 2);
  for (Index k = 1; k < walk.size(); ++k) {
    walk[k] = walk[k - 1] - 0.1 * drift - zeta * hyperparameters[2 + k];
  }
  const Vector shares = walk.array().exp();
  return square(level) * shares / shares.sum();
}

}  // namespace lagwise::testing
