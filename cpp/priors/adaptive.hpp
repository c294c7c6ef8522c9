#pragma once

#include "priors/prior.hpp"
#include "priors/smoothness.hpp"

namespace lagwise {

/// The default prior of a series' curve, on each of `knots` places and then on the total of a
/// slow part, whose standard deviation is `tail`.
///
/// The curve is the autoregression of Smoothness. Its innovations, the bends, have variances
///   level^2 sqrt(prod(1 - partial^2)) exp(w_k) / sum(exp(w)),
///   w_k = -drift (0.1 k + 3 log(1 + k)) - zeta s_k,
///   s_k = q1 s_(k-1) + (1 - q1) s_(k-7) + z_k,   from s_0 = 0,
/// with standard normal z, before the last three are widened. So a smooth curve's variances follow
/// their neighbours', and those of separate spikes follow the ones a week before.
class AdaptivePrior : public Prior {
 public:
  static constexpr Index kLevel = 0, kZeta = 1, kDrift = 2, kTail = 3, kSmoothness = 4;
  static constexpr Index kOrder = Smoothness::kOrder, kScalars = kSmoothness + kOrder;

  // level is Lomax, with density 1 / (1 + level / 2)^3. The other scales are exponential.
  static constexpr double kLevelScale = 2, kLevelShape = 2;
  static constexpr double kZetaRate = 0.8, kDriftRate = 1, kTailRate = 1.5;
  static constexpr double kSmoothnessMean = 3.5, kSmoothnessSd = 3;  // of the normal u

  explicit AdaptivePrior(Index knots);

  Index size() const override { return knots_ + 1; }
  Index dimension() const override { return kScalars + knots_ - 1; }
  Parameters parameters() const override {
    return {{"level"}, {"zeta"},  {"drift"}, {"tail"},
            {"odds1"}, {"odds2"}, {"odds3"}, {"z", knots_ - 1, Parameter::kIdentity}};
  }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

  /// Draws zeta and drift given w. Trajectories move them with z fixed, which is slow where the
  /// data pin w down.
  void refresh(Random& random, VectorOut hyperparameters) const override;

  Index order() const override { return kOrder; }
  void weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const override;
  void add_weight_gradient(VectorIn hyperparameters, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override;

 private:
  Index knots_;
  Vector falls_;  // of w by each knot, for a drift of one
};

}  // namespace lagwise
