#pragma once

#include "priors/prior.hpp"

namespace lagwise {

/// Several independent copies of one prior's coefficients, which share its hyperparameters.
class RepeatedPrior final : public Prior {
 public:
  RepeatedPrior(std::shared_ptr<const Prior> prior, Index copies);

  Index size() const override { return copies_ * each_; }
  Index dimension() const override { return prior_->dimension(); }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut at) const override { prior_->initialise(random, at); }
  void refresh(Random& random, VectorOut at) const override { prior_->refresh(random, at); }
  Index order() const override { return prior_->order(); }
  void weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const override;
  void add_weight_gradient(VectorIn hyperparameters, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override;

 private:
  static constexpr Index kLargest = 2048;  // so that sums over the copies fit on the stack

  std::shared_ptr<const Prior> prior_;
  Index each_, copies_;
};

}  // namespace lagwise
