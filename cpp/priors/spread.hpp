#pragma once

#include <optional>

#include "priors/distributions.hpp"
#include "priors/prior.hpp"

namespace lagwise {

/// Independent coefficients that share out one learned variance:
///   variance_j = scale^2 exp(w_j) / sum(exp(w)),   w = loadings z,
/// with standard normal z. The scale is Lomax, with density 2 / (1 + scale)^3, unless its log is
/// given a normal prior. Loadings with no columns give equal shares, which is a ridge of learned
/// strength.
class SpreadPrior : public Prior {
 public:
  explicit SpreadPrior(RowMatrix loadings, std::optional<Normal> log_scale = {});

  Index size() const override { return loadings_.rows(); }
  Index dimension() const override { return 1 + loadings_.cols(); }
  Parameters parameters() const override {
    return {{"scale"}, {"z", loadings_.cols(), Parameter::kIdentity}};
  }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

 private:
  RowMatrix loadings_;
  std::optional<Normal> log_scale_;
};

}  // namespace lagwise
