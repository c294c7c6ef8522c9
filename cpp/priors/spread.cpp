#include "priors/spread.hpp"

#include <cmath>

namespace lagwise {

SpreadPrior::SpreadPrior(RowMatrix loadings) : loadings_(std::move(loadings)) {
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
  gradient[0] = 2 * slope + 1 - 3 * scale / (1 + scale);
  gradient.tail(z.size()) = -z;
  for (Index j = 0; j < size(); ++j) {
    gradient.tail(z.size()) +=
        (slopes[j] - slope * variances[j] / square(scale)) * loadings_.row(j).transpose();
  }
  return hyperparameters[0] - 3 * std::log1p(scale) - 0.5 * z.squaredNorm();
}

void SpreadPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters[0] -= 2;
}

}  // namespace lagwise
