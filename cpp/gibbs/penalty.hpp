#pragma once

#include <array>

#include "gibbs/precision.hpp"
#include "gibbs/random_walk.hpp"
#include "priors/distributions.hpp"

namespace lagwise {

/// The hyperparameters of one term. A model ignores those that it lacks.
struct PenaltyState {
  Vector tau;  // log lambda: one for each difference in M3, and otherwise one in all
  double log_rho, log_zeta;
};

/// One of the models M1 to M4 of Rushworth (2018), for the coefficients b of `size` splines.
struct Penalty {
  enum Model { kPspline = 1, kMuggeo, kRushworth, kObermeier };

  Model model;
  Index size;
  Normal log_lambda, log_rho;
  InverseGamma zeta_squared;

  bool is_adaptive() const { return model == kRushworth; }
  bool has_rho() const { return model != kMuggeo; }

  PenaltyState start(Random& random) const;
  /// Of tau, log rho and log zeta.
  double log_prior(const PenaltyState& state) const;
  /// Builds and factors Q.
  void build(const PenaltyState& state, TridiagonalPrecision& precision) const;
};

/// The log likelihood as a function of one term's coefficients.
class CoefficientLikelihood {
 public:
  virtual double operator()(VectorIn coefficients) = 0;

 protected:
  ~CoefficientLikelihood() = default;
};

/// Updates one term's hyperparameters.
class PenaltySampler {
 public:
  /// Acceptance rates since the last batch.
  struct Rates {
    double tau, rho, stretch;
  };

  PenaltySampler(const Penalty& penalty, const PenaltyState& start);

  const PenaltyState& state() const { return state_; }
  const TridiagonalPrecision& precision() const { return precision_; }

  /// Moves the hyperparameters and b = G * scores together, holding the scores. Where the data say
  /// little, b and its precision pin each other, and `update` alone takes thousands of sweeps to
  /// cross the prior. These few steps are not in the paper, and leave its posterior unchanged.
  void stretch(VectorIn scores, VectorOut coefficients, CoefficientLikelihood& log_likelihood,
               Random& random);

  /// The paper's steps, given b = G * scores: Metropolis-Hastings for tau and rho, and a Gibbs draw
  /// of zeta^2. They take time linear in the size.
  void update(VectorIn scores, VectorIn coefficients, Random& random);

  Rates close_batch(bool tuning);

 private:
  enum Stretch { kLevel, kRho, kZeta, kTail, kStretches };

  /// Fills proposal_, and returns the log Jacobian.
  double propose_stretch(Stretch kind, Random& random);
  void step_given_coefficients(double& proposed, RandomWalk& walk, VectorIn coefficients,
                               Random& random);
  void sweep_tau(Random& random);
  void accept_proposal();

  const Penalty& penalty_;
  PenaltyState state_, proposal_;
  TridiagonalPrecision precision_, proposed_precision_;
  Vector differences_, proposed_coefficients_;
  RandomWalk tau_walk_, rho_walk_;
  std::array<RandomWalk, kStretches> stretch_walks_;
};

}  // namespace lagwise
