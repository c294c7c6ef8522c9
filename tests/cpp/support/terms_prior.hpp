#pragma once

#include "priors/published.hpp"
#include "priors/spread.hpp"
#include "support/default_prior.hpp"

namespace lagwise::testing {

/// A lag term under the default prior, and then perhaps a smooth: one coefficient of fixed
/// variance, and others that share the square of a Lomax scale equally.
struct TermsPrior {
  static constexpr double kLinearSd = 0.5;

  std::shared_ptr<const Prior> make() const {
    if (!smooth) return make_default_prior(lags);
    auto joint = std::make_shared<JointPrior>();
    joint->append(make_default_prior(lags));
    joint->append(std::make_shared<FixedPrior>(1, square(kLinearSd)));
    joint->append(std::make_shared<SpreadPrior>(RowMatrix(smooth - 1, 0)));
    return joint;
  }

  Vector draw_hyperparameters(Random& random) const {
    const Vector own = draw_default_hyperparameters(lags, random);
    if (!smooth) return own;
    return (Vector(own.size() + 1) << own, std::log(std::expm1(random.exponential() / 2)))
        .finished();
  }

  Vector draw_coefficients(const Vector& hyperparameters, Random& random) const {
    return factor(hyperparameters).lazyProduct(normal_vector(lags + smooth, random));
  }

  /// The standard normal noise that gives these coefficients.
  Vector noise(const Vector& hyperparameters, const Vector& coefficients) const {
    return factor(hyperparameters).triangularView<Eigen::Upper>().solve(coefficients);
  }

  Matrix factor(const Vector& hyperparameters) const {
    if (!smooth) return default_factor(hyperparameters);
    const Index last = hyperparameters.size() - 1;
    const double sd = std::exp(hyperparameters[last]) / std::sqrt(shares_out ? smooth - 1 : 1);
    Matrix root = sd * Matrix::Identity(lags + smooth, lags + smooth);
    root.topLeftCorner(lags, lags) = default_factor(hyperparameters.head(last));
    root(lags, lags) = kLinearSd;
    return root;
  }

  Index lags, smooth = 0;  // their numbers of coefficients
  bool shares_out = true;  // false plants an error: each coefficient gets the whole variance
};

}  // namespace lagwise::testing
