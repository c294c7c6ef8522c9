#pragma once

#include "priors/prior.hpp"

namespace lagwise {

/// The prior on a group of the ways in which a site departs from the pooled curve. Its
/// coefficients are independent, and share out one variance:
///   variance_j = scale^2 exp(w_j) / sum(exp(w)),   w = loadings z,
/// with standard normal z. The scale is Lomax, with density 2 / (1 + scale)^3.
/// The hyperparameters are (log scale, z).
class SpreadPrior : public Prior {
 public:
  explicit SpreadPrior(RowMatrix loadings);

  Index size() const override { return loadings_.rows(); }
  Index dimension() const override { return 1 + loadings_.cols(); }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

 private:
  RowMatrix loadings_;
};

}  // namespace lagwise
