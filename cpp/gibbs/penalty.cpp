#include "gibbs/penalty.hpp"

#include <algorithm>

namespace lagwise {
namespace {

double sum_of_squared_steps(const Vector& tau) {
  const Index steps = tau.size() - 1;
  return (tau.tail(steps) - tau.head(steps)).squaredNorm();
}

/// Its long tails carry a chain between a narrow mode and the plateau where the curve is flat.
double cauchy(Random& random) {
  const double numerator = random.normal();
  return numerator / random.normal();
}

}  // namespace

PenaltyState Penalty::start(Random& random) const {
  const auto near = [&](const Normal& prior) {
    return prior.mean + std::min(prior.sd, 2.0) * random.normal();
  };
  return {Vector::Constant(is_adaptive() ? size - 1 : 1, near(log_lambda)), near(log_rho),
          0.5 * random.normal()};
}

double Penalty::log_prior(const PenaltyState& state) const {
  double total = log_lambda.log_density(state.tau.mean());
  if (has_rho()) total += log_rho.log_density(state.log_rho);
  if (is_adaptive()) {
    total += zeta_squared.log_density_of_log_sd(state.log_zeta) - (size - 2) * state.log_zeta -
             0.5 * sum_of_squared_steps(state.tau) * std::exp(-2 * state.log_zeta);
  }
  return total;
}

void Penalty::build(const PenaltyState& state, TridiagonalPrecision& precision) const {
  const double lambda = std::exp(state.tau[0]), rho = std::exp(state.log_rho);
  switch (model) {
    case kPspline:
      precision.links.setConstant(lambda);
      precision.ridge[size - 1] = rho;
      break;
    case kMuggeo:
      precision.ridge = lambda * Vector::LinSpaced(size, 1, static_cast<double>(size));
      break;
    case kRushworth:
      precision.links = state.tau.array().exp();
      precision.ridge[size - 1] = rho;
      break;
    case kObermeier:
      precision.links.setConstant(lambda);
      precision.ridge.setConstant(rho);
      break;
  }
  precision.factor();
}

PenaltySampler::PenaltySampler(const Penalty& penalty, const PenaltyState& start)
    : penalty_(penalty),
      state_(start),
      proposal_(start),
      precision_(penalty.size),
      proposed_precision_(penalty.size),
      differences_(penalty.size - 1),
      proposed_coefficients_(penalty.size) {
  penalty_.build(state_, precision_);
}

void PenaltySampler::accept_proposal() {
  std::swap(state_, proposal_);
  std::swap(precision_, proposed_precision_);
}

double PenaltySampler::propose_stretch(Stretch kind, Random& random) {
  proposal_ = state_;
  const double size = stretch_walks_[kind].size();
  auto tau = proposal_.tau.array();
  const Index steps = tau.size() - 1;
  if (kind == kLevel) {
    tau += size * cauchy(random);
  } else if (kind == kRho) {
    proposal_.log_rho += size * cauchy(random);
  } else if (kind == kTail) {
    const Index length = 1 + static_cast<Index>(random.uniform() * steps);
    tau.tail(length) += size * std::exp(state_.log_zeta) * random.normal();
  } else {
    // About the first tau, at the short lags that the data know best.
    const double change = size * random.normal(), first = tau[0];
    proposal_.log_zeta += change;
    tau = first + std::exp(change) * (tau - first);
    return steps * change;
  }
  return 0;
}

void PenaltySampler::stretch(VectorIn scores, VectorOut coefficients,
                             CoefficientLikelihood& log_likelihood, Random& random) {
  double current = log_likelihood(coefficients) + penalty_.log_prior(state_);
  for (const Stretch kind : {kLevel, kRho, kZeta, kTail, kTail, kTail, kTail}) {
    if (kind == kRho ? !penalty_.has_rho() : kind != kLevel && !penalty_.is_adaptive()) continue;
    const double log_jacobian = propose_stretch(kind, random);
    penalty_.build(proposal_, proposed_precision_);
    proposed_precision_.colour(scores, proposed_coefficients_);
    const double proposed = log_likelihood(proposed_coefficients_) + penalty_.log_prior(proposal_);
    if (stretch_walks_[kind].accepts(proposed - current + log_jacobian, random)) {
      accept_proposal();
      coefficients = proposed_coefficients_;
      current = proposed;
    }
  }
}

void PenaltySampler::update(VectorIn scores, VectorIn coefficients, Random& random) {
  precision_.difference(scores, coefficients, differences_);
  if (penalty_.is_adaptive()) {
    sweep_tau(random);
    const auto [shape, scale] = penalty_.zeta_squared;
    state_.log_zeta = 0.5 * std::log((scale + 0.5 * sum_of_squared_steps(state_.tau)) /
                                     random.gamma(shape + 0.5 * (penalty_.size - 2)));
    penalty_.build(state_, precision_);
  } else {
    proposal_ = state_;
    step_given_coefficients(proposal_.tau[0], tau_walk_, coefficients, random);
  }
  if (penalty_.has_rho()) {
    proposal_ = state_;
    step_given_coefficients(proposal_.log_rho, rho_walk_, coefficients, random);
  }
}

/// `proposed` is an entry of proposal_.
void PenaltySampler::step_given_coefficients(double& proposed, RandomWalk& walk,
                                             VectorIn coefficients, Random& random) {
  const auto log_density = [&](const PenaltyState& state, const TridiagonalPrecision& precision) {
    return penalty_.log_prior(state) + 0.5 * precision.log_determinant() -
           0.5 * precision.quadratic_form(coefficients, differences_);
  };
  proposed += walk.size() * random.normal();
  penalty_.build(proposal_, proposed_precision_);
  if (walk.accepts(log_density(proposal_, proposed_precision_) - log_density(state_, precision_),
                   random)) {
    accept_proposal();
  }
}

/// In M3, |Q| = rho exp(sum(tau)), so each step involves only its neighbours and the mean.
void PenaltySampler::sweep_tau(Random& random) {
  Vector& tau = state_.tau;
  const Index count = tau.size();
  const double walk_precision = std::exp(-2 * state_.log_zeta);
  const double size = tau_walk_.size() / std::sqrt(0.5 + 2 * walk_precision);
  double sum = tau.sum();
  for (Index k = 0; k < count; ++k) {
    const double others = sum - tau[k];
    const auto log_density = [&](double value, double lambda) {
      const double steps = (k > 0 ? square(value - tau[k - 1]) : 0) +
                           (k + 1 < count ? square(value - tau[k + 1]) : 0);
      return 0.5 * (value - lambda * square(differences_[k]) - walk_precision * steps) +
             penalty_.log_lambda.log_density((others + value) / count);
    };
    const double proposed = tau[k] + size * random.normal();
    const double log_ratio =
        log_density(proposed, std::exp(proposed)) - log_density(tau[k], precision_.links[k]);
    if (tau_walk_.accepts(log_ratio, random)) {
      tau[k] = proposed;
      sum = others + proposed;
    }
  }
}

PenaltySampler::Rates PenaltySampler::close_batch(bool tuning) {
  double total = 0, kinds = 0;
  for (RandomWalk& walk : stretch_walks_) {
    if (const double rate = walk.close_batch(tuning); !std::isnan(rate)) {
      total += rate;
      ++kinds;
    }
  }
  return {tau_walk_.close_batch(tuning), rho_walk_.close_batch(tuning), total / kinds};
}

}  // namespace lagwise
