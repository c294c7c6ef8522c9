#include "priors/prior.hpp"

namespace lagwise {

void JointPrior::append(std::shared_ptr<const Prior> prior) {
  parts_.push_back(
      {prior, Eigen::seqN(size_, prior->size()), Eigen::seqN(dimension_, prior->dimension())});
  for (const Parameter& parameter : prior->parameters()) parameters_.push_back(parameter);
  size_ += prior->size();
  dimension_ += prior->dimension();
  order_ = std::max(order_, prior->order());
}

void JointPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  for (const Part& part : parts_) {
    part.prior->variances(hyperparameters(part.hyperparameters), variances(part.coefficients));
  }
}

double JointPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                               VectorOut gradient) const {
  double total = 0;
  for (const Part& part : parts_) {
    total +=
        part.prior->log_density(hyperparameters(part.hyperparameters), variances(part.coefficients),
                                slopes(part.coefficients), gradient(part.hyperparameters));
  }
  return total;
}

void JointPrior::initialise(Random& random, VectorOut hyperparameters) const {
  for (const Part& part : parts_) {
    part.prior->initialise(random, hyperparameters(part.hyperparameters));
  }
}

void JointPrior::refresh(Random& random, VectorOut hyperparameters) const {
  for (const Part& part : parts_) {
    part.prior->refresh(random, hyperparameters(part.hyperparameters));
  }
}

std::vector<const Prior*> JointPrior::parts() const {
  std::vector<const Prior*> all;
  for (const Part& part : parts_) {
    for (const Prior* inner : part.prior->parts()) all.push_back(inner);
  }
  return all;
}

void JointPrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  for (const Part& part : parts_) {
    part.prior->weights(hyperparameters(part.hyperparameters),
                        weights(part.coefficients, Eigen::placeholders::all));
  }
}

void JointPrior::add_weight_gradient(VectorIn hyperparameters,
                                     const Eigen::Ref<const Matrix>& by_weights,
                                     VectorOut gradient) const {
  for (const Part& part : parts_) {
    part.prior->add_weight_gradient(hyperparameters(part.hyperparameters),
                                    by_weights(part.coefficients, Eigen::placeholders::all),
                                    gradient(part.hyperparameters));
  }
}

}  // namespace lagwise
