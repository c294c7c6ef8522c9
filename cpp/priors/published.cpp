#include "priors/published.hpp"

#include <algorithm>

namespace lagwise {
namespace {

/// Chains start with light penalties. Under heavy ones the curve is flat whatever their size, so
/// the likelihood has no slope to lead a chain back.
double starting_log_precision(const Normal& prior, Random& random) {
  return std::clamp(4.0, prior.mean - 2 * prior.sd, prior.mean + 2 * prior.sd) +
         std::min(prior.sd, 1.0) * random.normal();
}

/// log(a / (a + b)), given log(a / b).
double log_share(double log_ratio) {
  return std::min(log_ratio, 0.0) - std::log1p(std::exp(-std::abs(log_ratio)));
}

}  // namespace

FixedPrior::FixedPrior(Index size, double variance) : size_(size), variance_(variance) {
  require(size > 0 && variance > 0, "a fixed prior needs coefficients and a positive variance");
}

PenaltySumPrior::PenaltySumPrior(Matrix weights, std::vector<Normal> priors,
                                 const std::vector<std::string>& names)
    : weights_(std::move(weights)), priors_(std::move(priors)) {
  require(weights_.size() > 0 && weights_.cols() == std::ssize(priors_),
          "each penalty needs weights and a prior");
  require(names.empty() || names.size() == priors_.size(), "each penalty needs one name");
  for (const std::string& name : names) parameters_.push_back({name});
  if (names.empty()) parameters_ = {{"log_penalties", dimension(), Parameter::kIdentity}};
}

void PenaltySumPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  variances.setZero();
  for (Index j = 0; j < dimension(); ++j) {
    variances += std::exp(hyperparameters[j]) * weights_.col(j);
  }
  variances = variances.cwiseInverse();
}

double PenaltySumPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                    VectorOut gradient) const {
  double total = 0;
  for (Index j = 0; j < dimension(); ++j) {
    const double value = hyperparameters[j];
    total += priors_[j].log_density(value);
    gradient[j] = priors_[j].slope(value) -
                  std::exp(value) * weights_.col(j).dot(variances.cwiseProduct(slopes));
  }
  return total;
}

void PenaltySumPrior::initialise(Random& random, VectorOut hyperparameters) const {
  for (Index j = 0; j < dimension(); ++j) {
    hyperparameters[j] = starting_log_precision(priors_[j], random);
  }
}

ObermeierPrior::ObermeierPrior(Vector eigenvalues, Normal log_lambda, Normal log_rho)
    : eigenvalues_(std::move(eigenvalues)), log_lambda_(log_lambda), log_rho_(log_rho) {
  require(size() > 0, "Obermeier's prior needs at least one coefficient");
}

void ObermeierPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const double log_lambda = hyperparameters[kSum] + log_share(hyperparameters[kRatio]);
  const double rho = std::exp(log_lambda - hyperparameters[kRatio]);
  variances = (std::exp(log_lambda) * eigenvalues_.array() + rho).inverse();
}

double ObermeierPrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                   VectorOut gradient) const {
  const double share = log_share(hyperparameters[kRatio]);
  const double log_lambda = hyperparameters[kSum] + share;
  const double log_rho = log_lambda - hyperparameters[kRatio];
  const double by_lambda = log_lambda_.slope(log_lambda) -
                           std::exp(log_lambda) * eigenvalues_.dot(variances.cwiseProduct(slopes));
  const double by_rho = log_rho_.slope(log_rho) - std::exp(log_rho) * variances.dot(slopes);
  gradient[kSum] = by_lambda + by_rho;
  gradient[kRatio] = by_lambda - std::exp(share) * gradient[kSum];
  return log_lambda_.log_density(log_lambda) + log_rho_.log_density(log_rho);
}

void ObermeierPrior::initialise(Random& random, VectorOut hyperparameters) const {
  const double log_lambda = starting_log_precision(log_lambda_, random);
  hyperparameters[kRatio] = log_lambda - starting_log_precision(log_rho_, random);
  hyperparameters[kSum] = log_lambda - log_share(hyperparameters[kRatio]);
}

RushworthPrior::RushworthPrior(Index size, Normal level, Normal log_rho, InverseGamma zeta_squared)
    : steps_(size - 2), level_(level), log_rho_(log_rho), zeta_squared_(zeta_squared) {
  require(size >= 2, "Rushworth's prior needs at least two coefficients");
}

void RushworthPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const double zeta = std::exp(hyperparameters[kZeta]);
  auto tau = variances.head(steps_ + 1);
  tau[0] = 0;
  for (Index k = 0; k < steps_; ++k) tau[k + 1] = tau[k] + zeta * hyperparameters[kScalars + k];
  tau.array() += hyperparameters[kLevel] - tau.mean();
  variances[steps_ + 1] = hyperparameters[kRho];
  variances = (-variances.array()).exp();
}

double RushworthPrior::log_density(VectorIn hyperparameters, VectorIn, VectorIn slopes,
                                   VectorOut gradient) const {
  const double level = hyperparameters[kLevel], log_rho = hyperparameters[kRho];
  const double log_zeta = hyperparameters[kZeta], zeta = std::exp(log_zeta);
  const auto z = hyperparameters.tail(steps_);
  const auto [shape, scale] = zeta_squared_;

  // by_step[k] is the likelihood's derivative by tau_(k+1) - tau_k, with the mean of tau held.
  auto by_step = gradient.tail(steps_);
  const double slope_sum = slopes.head(steps_ + 1).sum(), mean_slope = slope_sum / (steps_ + 1);
  double running = 0;
  for (Index k = 0; k < steps_; ++k) by_step[k] = running += slopes[k] - mean_slope;
  gradient[kLevel] = level_.slope(level) - slope_sum;
  gradient[kRho] = log_rho_.slope(log_rho) - slopes[steps_ + 1];
  gradient[kZeta] = 2 * (scale / square(zeta) - shape) + zeta * by_step.dot(z);
  by_step = zeta * by_step - z;

  return level_.log_density(level) + log_rho_.log_density(log_rho) +
         zeta_squared_.log_density_of_log_sd(log_zeta) - 0.5 * z.squaredNorm();
}

void RushworthPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  hyperparameters[kLevel] = starting_log_precision(level_, random);
  hyperparameters[kRho] = starting_log_precision(log_rho_, random);
  hyperparameters[kZeta] += std::log(0.5);
}

void RushworthPrior::refresh(Random& random, VectorOut hyperparameters) const {
  auto steps = hyperparameters.tail(steps_);
  steps *= std::exp(hyperparameters[kZeta]);
  const double zeta = std::sqrt((zeta_squared_.scale + 0.5 * steps.squaredNorm()) /
                                random.gamma(zeta_squared_.shape + 0.5 * steps_));
  steps /= zeta;
  hyperparameters[kZeta] = std::log(zeta);
}

}  // namespace lagwise
