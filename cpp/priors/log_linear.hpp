#pragma once

#include "priors/distributions.hpp"
#include "priors/prior.hpp"

namespace lagwise {

/// Independent coefficients whose log variances are jointly normal:
///   variances = level^2 exp(means + loadings z),   with standard normal z.
/// A column of the loadings is a way in which variances move together, such as those of all the
/// finer details. The hyperparameters are the log of the level, which users see by `name`, and z.
class LogLinearPrior final : public Prior {
 public:
  LogLinearPrior(std::string name, Normal log_level, Vector means, Matrix loadings);

  Index size() const override { return loadings_.rows(); }
  Index dimension() const override { return 1 + loadings_.cols(); }
  Parameters parameters() const override {
    return {{name_}, {"z", loadings_.cols(), Parameter::kIdentity}};
  }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;
  Leaps leaps() const override;

 private:
  std::string name_;
  Normal log_level_;
  Vector means_;
  Matrix loadings_;
};

}  // namespace lagwise
