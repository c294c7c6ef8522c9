#pragma once

#include <optional>

#include "priors/prior.hpp"

namespace lagwise {

/// Several independent copies of one prior's coefficients, which share its hyperparameters.
///
/// With `fading`, the copies' sizes are learned too: each has the variances of the one before,
/// times exp(mean + sd * t). The standard normal t follow the shared hyperparameters.
class RepeatedPrior final : public Prior {
 public:
  struct Fading {
    double mean, sd;
  };

  /// A `prefix` tells its hyperparameters' names from those of another.
  RepeatedPrior(std::shared_ptr<const Prior> prior, Index copies, std::optional<Fading> fading,
                std::string prefix = {});

  Index size() const override { return copies_ * each_; }
  Index dimension() const override { return shared_ + (fading_ ? copies_ : 0); }
  Parameters parameters() const override;
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;
  void refresh(Random& random, VectorOut hyperparameters) const override;
  Leaps leaps() const override;
  Index order() const override { return prior_->order(); }
  void weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const override;
  void add_weight_gradient(VectorIn hyperparameters, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override;

 private:
  static constexpr Index kLargest = 2048;  // so that one copy's worth fits on the stack
  using Scratch = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kLargest>;

  /// A copy's variances over those of the one before, or for the first, over the prior's.
  double ratio(VectorIn hyperparameters, Index copy) const;

  std::shared_ptr<const Prior> prior_;
  Index each_, shared_, copies_;
  std::optional<Fading> fading_;
  std::string prefix_;
};

}  // namespace lagwise
