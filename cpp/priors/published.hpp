#pragma once

#include "priors/distributions.hpp"
#include "priors/prior.hpp"

namespace lagwise {

/// Unpenalised coefficients: every variance is the same constant.
class FixedPrior final : public Prior {
 public:
  FixedPrior(Index size, double variance);

  Index size() const override { return size_; }
  Index dimension() const override { return 0; }
  Parameters parameters() const override { return {}; }
  void variances(VectorIn, VectorOut variances) const override { variances.setConstant(variance_); }
  double log_density(VectorIn, VectorIn, VectorIn, VectorOut) const override { return 0; }
  void initialise(Random&, VectorOut) const override {}

 private:
  Index size_;
  double variance_;
};

/// The precisions are weights * exp(hyperparameters), and the hyperparameters are normal.
class PenaltySumPrior final : public Prior {
 public:
  /// `weights` has a row for each coefficient and a column for each penalty.
  PenaltySumPrior(Matrix weights, std::vector<Normal> priors,
                  const std::vector<std::string>& names = {});

  Index size() const override { return weights_.rows(); }
  Index dimension() const override { return weights_.cols(); }
  Parameters parameters() const override { return parameters_; }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

 private:
  Matrix weights_;
  std::vector<Normal> priors_;
  Parameters parameters_;
};

/// The precisions are lambda * eigenvalues + rho, with normal log lambda and log rho. Either
/// penalty can stand in for the other, which bends their posterior into an L. It is straight in the
/// hyperparameters used here, (log(lambda + rho), log(lambda / rho)), whose Jacobian is one.
class ObermeierPrior final : public Prior {
 public:
  static constexpr Index kSum = 0, kRatio = 1;

  ObermeierPrior(Vector eigenvalues, Normal log_lambda, Normal log_rho);

  Index size() const override { return eigenvalues_.size(); }
  Index dimension() const override { return 2; }
  Parameters parameters() const override { return {{"lambda_plus_rho"}, {"lambda_over_rho"}}; }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

 private:
  Vector eigenvalues_;
  Normal log_lambda_, log_rho_;
};

/// Rushworth's (2018) prior. The coefficients are the differences between neighbouring splines,
/// with precisions exp(tau_k), and then the last spline's own, with precision rho:
///   tau_(k+1) = tau_k + zeta z_k,  with standard normal z and inverse gamma zeta^2.
/// The hyperparameters are (the mean of tau, log rho, log zeta, z), of which the first two are
/// normal.
class RushworthPrior final : public Prior {
 public:
  static constexpr Index kLevel = 0, kRho = 1, kZeta = 2, kScalars = 3;

  RushworthPrior(Index size, Normal level, Normal log_rho, InverseGamma zeta_squared);

  Index size() const override { return steps_ + 2; }
  Index dimension() const override { return kScalars + steps_; }
  Parameters parameters() const override {
    return {{"lambda"}, {"rho"}, {"zeta"}, {"z", steps_, Parameter::kIdentity}};
  }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;

  /// Draws zeta given tau.
  void refresh(Random& random, VectorOut hyperparameters) const override;

 private:
  Index steps_;
  Normal level_, log_rho_;
  InverseGamma zeta_squared_;
};

}  // namespace lagwise
