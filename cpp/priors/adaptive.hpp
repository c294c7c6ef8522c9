#pragma once

#include "priors/prior.hpp"

namespace lagwise {

/// The default prior. Variances follow a random walk on the log scale that drifts down the lags:
///   variance_k = level^2 exp(w_k) / sum(exp(w)),  w_1 = 0,  w_(k+1) = w_k - 0.1 drift - zeta z_k,
/// with standard normal z and exponential level, zeta and drift.
/// The hyperparameters are (log level, log zeta, log drift, z).
class AdaptivePrior : public Prior {
 public:
  static constexpr Index kLevel = 0, kZeta = 1, kDrift = 2, kScalars = 3;
  static constexpr double kLevelRate = 3, kZetaRate = 1.151, kDriftRate = 1, kDriftUnit = 0.1;

  explicit AdaptivePrior(Index size) : size_(size) {
    require(size > 0, "the adaptive prior needs at least one coefficient");
  }

  Index size() const override { return size_; }
  Index dimension() const override { return kScalars + size_ - 1; }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

  /// Draws zeta and drift given w. Trajectories move them with z fixed, which is slow where the
  /// data pin w down.
  void refresh(Random& random, VectorOut hyperparameters) const override;

 private:
  Index size_;
};

}  // namespace lagwise
