#include "priors/log_linear.hpp"

#include <algorithm>

namespace lagwise {

LogLinearPrior::LogLinearPrior(std::string name, Normal log_level, Vector means, Matrix loadings)
    : name_(std::move(name)),
      log_level_(log_level),
      means_(std::move(means)),
      loadings_(std::move(loadings)) {
  require(size() > 0 && means_.size() == size(), "each variance needs a mean and its loadings");
}

void LogLinearPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  variances = means_;
  variances.noalias() += loadings_ * hyperparameters.tail(loadings_.cols());
  variances = (variances.array() + 2 * hyperparameters[0]).exp();
}

double LogLinearPrior::log_density(VectorIn hyperparameters, VectorIn /*variances*/,
                                   VectorIn slopes, VectorOut gradient) const {
  const auto z = hyperparameters.tail(loadings_.cols());
  gradient[0] = log_level_.slope(hyperparameters[0]) + 2 * slopes.sum();
  gradient.tail(z.size()) = -z;
  gradient.tail(z.size()).noalias() += loadings_.transpose() * slopes;
  return log_level_.log_density(hyperparameters[0]) - 0.5 * z.squaredNorm();
}

void LogLinearPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  hyperparameters[0] = log_level_.mean + log_level_.sd * (1 + hyperparameters[0]) / 2;
}

Leaps LogLinearPrior::leaps() const {
  // Each costs a factorisation, so a small prior can afford many.
  constexpr Index kMost = 12, kSizeForOne = 40;
  return Leaps(std::clamp<Index>(kSizeForOne * kSizeForOne / (size() * size()), 1, kMost),
               {0, 0.5});
}

}  // namespace lagwise
