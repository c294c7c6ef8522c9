#include "priors/prior.hpp"

namespace lagwise {

void JointPrior::append(std::shared_ptr<const Prior> prior) {
  parts_.push_back(
      {prior, Eigen::seqN(size_, prior->size()), Eigen::seqN(dimension_, prior->dimension())});
  size_ += prior->size();
  dimension_ += prior->dimension();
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

}  // namespace lagwise
