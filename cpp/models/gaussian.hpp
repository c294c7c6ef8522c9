#pragma once

#include "models/gaussian_errors.hpp"
#include "tiers/curve_sampler.hpp"
#include "tiers/tiers.hpp"
#include "tiers/variance_sampler.hpp"

namespace lagwise {

/// A lag model with Gaussian errors and a flat prior on the covariates' coefficients.
/// No iteration depends on the number of rows.
class GaussianModel final : public Model {
 public:
  GaussianModel(LaggedProducts data, std::shared_ptr<const Prior> prior,
                std::optional<InverseGamma> sigma_squared = {});

  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

 private:
  friend class GaussianChain;

  LaggedProducts data_;
  std::shared_ptr<const Prior> prior_;
  std::optional<InverseGamma> sigma_squared_;
};

struct GaussianState {
  Vector hyperparameters;
  double sigma;
  Vector partial_autocorrelations;
  Vector effect_hyperparameters{}, curve_hyperparameters{};
};

/// Each step draws the errors' parameters given the residuals, moves the hyperparameters with all
/// coefficients integrated out, then draws the coefficients exactly. Their standard normal noise is
/// an autoregression of its own, on which nothing else depends. Effects' variances move after
/// the errors' parameters, with the effects and the covariates integrated out.
class GaussianChain final : public Chain {
 public:
  GaussianChain(const GaussianModel& model, const GaussianState& start, Index warmup);

  void step(Random& random) override;
  void record(Recorder recorder) const override;

 private:
  void integrate();
  void whiten_effects();
  void move_variances(Random& random);

  const LaggedProducts& data_;
  GaussianErrors errors_;
  BorderedMatrix whitened_;
  Tiers tiers_;
  Vector noise_, recorded_noise_, autoregression_;
  SparseTier* effects_ = nullptr;  // one of the tiers
  std::optional<VarianceSampler> variances_;
  std::optional<CurveSampler> curves_;
  Index warmup_, period_ = 1, steps_ = 0;
};

}  // namespace lagwise
