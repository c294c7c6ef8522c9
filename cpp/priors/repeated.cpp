#include "priors/repeated.hpp"

#include <cmath>

namespace lagwise {

RepeatedPrior::RepeatedPrior(std::shared_ptr<const Prior> prior, Index copies,
                             std::optional<Fading> fading, std::string prefix)
    : prior_(std::move(prior)),
      each_(prior_->size()),
      shared_(prior_->dimension()),
      copies_(copies),
      fading_(fading),
      prefix_(std::move(prefix)) {
  require(copies > 0 && each_ <= kLargest, "the repeated prior's size is out of range");
}

Parameters RepeatedPrior::parameters() const {
  Parameters all = prior_->parameters();
  if (fading_) all.push_back({"fading", copies_, Parameter::kIdentity});
  for (Parameter& each : all) each.name.insert(0, prefix_.empty() ? "" : prefix_ + "_");
  return all;
}

double RepeatedPrior::ratio(VectorIn hyperparameters, Index copy) const {
  return fading_ ? std::exp(fading_->mean + fading_->sd * hyperparameters[shared_ + copy]) : 1;
}

void RepeatedPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  prior_->variances(hyperparameters.head(shared_), variances.head(each_));
  for (Index copy = 0; copy < copies_; ++copy) {
    variances.segment(copy * each_, each_) =
        ratio(hyperparameters, copy) *
        variances.segment(std::max<Index>(copy - 1, 0) * each_, each_);
  }
}

double RepeatedPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                  VectorOut gradient) const {
  Scratch sums = Scratch::Zero(each_);
  double total = 0;
  for (Index copy = copies_ - 1; copy >= 0; --copy) {
    sums += slopes.segment(copy * each_, each_);
    if (fading_) {
      gradient[shared_ + copy] = fading_->sd * sums.sum() - hyperparameters[shared_ + copy];
      total -= 0.5 * square(hyperparameters[shared_ + copy]);
    }
  }
  const Scratch unscaled = variances.head(each_) / ratio(hyperparameters, 0);
  return total +
         prior_->log_density(hyperparameters.head(shared_), unscaled, sums, gradient.head(shared_));
}

void RepeatedPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  prior_->initialise(random, hyperparameters.head(shared_));
}

void RepeatedPrior::refresh(Random& random, VectorOut hyperparameters) const {
  prior_->refresh(random, hyperparameters.head(shared_));
}

Leaps RepeatedPrior::leaps() const {
  Leaps leaps;
  for (Index place = shared_; place < dimension(); ++place)
    leaps.push_back({place, 1 / fading_->sd});
  return leaps;
}

void RepeatedPrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  prior_->weights(hyperparameters.head(shared_), weights.topRows(each_));
  for (Index copy = 1; copy < copies_; ++copy) {
    weights.middleRows(copy * each_, each_) = weights.topRows(each_);
  }
}

void RepeatedPrior::add_weight_gradient(VectorIn hyperparameters,
                                        const Eigen::Ref<const Matrix>& by_weights,
                                        VectorOut gradient) const {
  for (Index copy = 0; copy < copies_; ++copy) {
    prior_->add_weight_gradient(hyperparameters.head(shared_),
                                by_weights.middleRows(copy * each_, each_), gradient.head(shared_));
  }
}

}  // namespace lagwise
