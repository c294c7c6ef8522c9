#pragma once

#include "priors/distributions.hpp"
#include "priors/prior.hpp"
#include "priors/smoothness.hpp"

namespace lagwise {

/// The default prior of a history's curve, which has no near end. It is on each of `knots` places
/// and then on the total of a slow part, whose standard deviation is `tail`.
///
/// The curve is the autoregression of Smoothness, with standard deviation `level`, times gates
///   0.001 + logistic(sum_m (q1 zeta a_m + 4 (1 - q1)) z_m cosine_m),
/// with standard normal z, orthonormal cosines, and a_m in proportion to 1 / (1 + (m / 1.8)^2) with
/// a mean square of one. So a smooth curve is switched on and off in windows, whose edges are as
/// sharp as zeta is large, and separate spikes are switched one by one.
class GatedPrior final : public Prior {
 public:
  static constexpr Index kLevel = 0, kZeta = 1, kTail = 2, kSmoothness = 3;
  static constexpr Index kOrder = Smoothness::kOrder, kScalars = kSmoothness + kOrder;

  explicit GatedPrior(Index knots);

  Index size() const override { return knots_ + 1; }
  Index dimension() const override { return kScalars + knots_; }
  Parameters parameters() const override {
    return {{"level"},
            {"zeta"},
            {"tail"},
            {"odds1"},
            {"odds2"},
            {"odds3"},
            {"z", knots_, Parameter::kIdentity}};
  }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

  Index order() const override { return kOrder; }
  void weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const override;
  void add_weight_gradient(VectorIn hyperparameters, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override;

 private:
  // level is Lomax, with density 1 / (1 + level / 0.1)^3, and tail is Exp(1).
  static constexpr double kLevelScale = 0.1, kShut = 1e-3, kRough = 4, kHalfFrequency = 1.8;
  static constexpr Normal kLogZeta{3.2, 0.8}, kLogOdds[kOrder] = {{7, 4}, {-2, 4}, {0, 4}};

  struct Gates;

  Index knots_;
  Matrix cosines_;
  Vector amplitudes_;  // a
};

}  // namespace lagwise
