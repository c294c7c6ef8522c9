#include "priors/spread.hpp"

#include <cmath>

namespace lagwise {

SpreadPrior::SpreadPrior(RowMatrix loadings, std::optional<Normal> log_scale)
    : loadings_(std::move(loadings)), log_scale_(log_scale) {
  require(loadings_.rows() > 0, "a spread needs at least one coefficient");
}

void SpreadPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  variances = loadings_.lazyProduct(hyperparameters.tail(loadings_.cols()));
  variances = (variances.array() - variances.maxCoeff()).exp();
  variances *= std::exp(2 * hyperparameters[0]) / variances.sum();
}

double SpreadPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                VectorOut gradient) const {
  const auto z = hyperparameters.tail(loadings_.cols());
  const double scale = std::exp(hyperparameters[0]), slope = slopes.sum();
  const double log_scale = hyperparameters[0];
  gradient[0] =
      2 * slope + (log_scale_ ? log_scale_->slope(log_scale) : 1 - 3 * scale / (1 + scale));
  gradient.tail(z.size()) = -z;
  for (Index j = 0; j < size(); ++j) {
    gradient.tail(z.size()) +=
        (slopes[j] - slope * variances[j] / square(scale)) * loadings_.row(j).transpose();
  }
  return (log_scale_ ? log_scale_->log_density(log_scale) : log_scale - 3 * std::log1p(scale)) -
         0.5 * z.squaredNorm();
}

void SpreadPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters[0] -= 2;
}

}  // namespace lagwise
