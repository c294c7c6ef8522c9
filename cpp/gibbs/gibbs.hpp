#pragma once

#include "gibbs/penalty.hpp"
#include "mcmc/chain.hpp"
#include "models/gaussian_errors.hpp"

namespace lagwise {

struct GibbsState {
  std::vector<PenaltyState> penalties;
  double sigma;
  Vector partial_autocorrelations;
};

/// The sampler of Rushworth (2018) for Gaussian errors and the models M1 to M4. It shares linear
/// algebra with GaussianModel but no sampling step, so that each is a test of the other.
struct GibbsModel final : Model {
  /// The lag columns are those of the B-splines, with one penalty for each term.
  GibbsModel(LaggedProducts products, std::vector<Penalty> term_penalties,
             InverseGamma noise_prior);

  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;
  std::unique_ptr<Chain> start_at(const GibbsState& start, Index warmup) const;

  Index lag_size() const { return data.shape().size() - data.covariates - 1; }

  LaggedProducts data;
  std::vector<Penalty> penalties;
  InverseGamma sigma_squared;
};

}  // namespace lagwise
