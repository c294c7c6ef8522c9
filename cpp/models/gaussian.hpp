#pragma once

#include "models/gaussian_errors.hpp"
#include "models/hyperparameter_sampler.hpp"

namespace lagwise {

/// A lag model with Gaussian errors and a flat prior on the covariates' coefficients.
/// No iteration depends on the number of rows.
class GaussianModel final : public Model {
 public:
  GaussianModel(LaggedProducts data, std::shared_ptr<const Prior> prior,
                std::optional<InverseGamma> sigma_squared = {});

  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

  const LaggedProducts& data() const { return data_; }
  const Prior& prior() const { return *prior_; }
  const std::optional<InverseGamma>& sigma_squared() const { return sigma_squared_; }

 private:
  LaggedProducts data_;
  std::shared_ptr<const Prior> prior_;
  std::optional<InverseGamma> sigma_squared_;
};

struct GaussianState {
  Vector hyperparameters;
  double sigma;
  Vector partial_autocorrelations;
};

/// Each step draws the errors' parameters given the residuals, moves the hyperparameters with all
/// coefficients integrated out, then draws the coefficients exactly. Their standard normal noise is
/// an autoregression of its own, on which nothing else depends.
class GaussianChain final : public Chain {
 public:
  GaussianChain(const GaussianModel& model, const GaussianState& start, Index warmup);

  void step(Random& random) override;
  void record(Recorder recorder) const override;

 private:
  void project_covariates();
  void update_errors(Random& random);
  void draw_coefficients(VectorIn noise, Random& random);

  const GaussianModel& model_;
  Vector hyperparameters_;
  GaussianErrors errors_;
  Vector combination_;  // covariates' coefficients, lag coefficients, then -1 for the outcome

  BorderedMatrix whitened_;
  Projection projection_;
  CollapsedPosterior posterior_;
  HyperparameterSampler sampler_;
  NutsReport report_;
  Vector noise_, recorded_noise_, leverages_, autoregression_;
  Index error_period_, steps_ = 0;
};

}  // namespace lagwise
