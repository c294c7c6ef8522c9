#include "priors/repeated.hpp"

namespace lagwise {

RepeatedPrior::RepeatedPrior(std::shared_ptr<const Prior> prior, Index copies)
    : prior_(std::move(prior)), each_(prior_->size()), copies_(copies) {
  require(copies > 0 && each_ <= kLargest, "the repeated prior's size is out of range");
}

void RepeatedPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  prior_->variances(hyperparameters, variances.head(each_));
  for (Index copy = 1; copy < copies_; ++copy) {
    variances.segment(copy * each_, each_) = variances.head(each_);
  }
}

double RepeatedPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                  VectorOut gradient) const {
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kLargest> sums = slopes.head(each_);
  for (Index copy = 1; copy < copies_; ++copy) sums += slopes.segment(copy * each_, each_);
  return prior_->log_density(hyperparameters, variances.head(each_), sums, gradient);
}

void RepeatedPrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  prior_->weights(hyperparameters, weights.topRows(each_));
  for (Index copy = 1; copy < copies_; ++copy) {
    weights.middleRows(copy * each_, each_) = weights.topRows(each_);
  }
}

void RepeatedPrior::add_weight_gradient(VectorIn hyperparameters,
                                        const Eigen::Ref<const Matrix>& by_weights,
                                        VectorOut gradient) const {
  for (Index copy = 0; copy < copies_; ++copy) {
    prior_->add_weight_gradient(hyperparameters, by_weights.middleRows(copy * each_, each_),
                                gradient);
  }
}

}  // namespace lagwise
