#include "tiers/dense.hpp"

namespace lagwise {
namespace {

// A smaller variance has the same effect, none, and its reciprocal could overflow.
constexpr double kNegligibleVariance = 1e-100;

// A banded ridge that is larger still, beside the data's information, would round that away.
constexpr double kLargestRidgeRatio = 1e10;

/// The sum of the logarithms of pivots / penalties. The ratios are multiplied together, and a
/// logarithm is taken only when the product leaves a safe range.
double log_product_ratio(VectorIn pivots, VectorIn penalties) {
  using Lanes = Eigen::Array4d;
  constexpr double kLarge = 1e40;
  Lanes product = Lanes::Ones();
  double total = 0;
  Index done = 0;
  for (; done + 4 <= pivots.size(); done += 4) {
    product *= pivots.segment<4>(done).array() / penalties.segment<4>(done).array();
    if ((product > kLarge).any() || (product < 1 / kLarge).any()) {
      total += product.log().sum();
      product.setOnes();
    }
  }
  double whole = product.prod();
  for (; done < pivots.size(); ++done) whole *= pivots[done] / penalties[done];
  return total + std::log(whole);
}

}  // namespace

DenseTier::DenseTier(const Prior& prior)
    : prior_(prior),
      ridge_(prior),
      solver_(prior.size(), prior.order()),
      least_variances_(Vector::Constant(prior.size(), kNegligibleVariance)),
      no_slopes_(Vector::Zero(prior.size())),
      conditioned_on_(prior.dimension()) {}

void DenseTier::set_products(const Matrix& products) {
  const Index size = least_variances_.size();
  is_conditioned_ = false;
  products_ = products;
  products_.diagonal() *= 1 + kSmallestRidgeRatio;
  solver_.set_system(products_.topLeftCorner(size, size), products_.col(size).head(size));
  if (ridge_.band().cols() > 1) {
    least_variances_ = 1 / (kLargestRidgeRatio * products.diagonal().head(size).array().max(1));
  }
}

void DenseTier::set_part_of(const DenseTier& whole, Index first, const Matrix& products) {
  const Index size = least_variances_.size();
  solver_.set_system(products.topLeftCorner(size, size), products.col(size).head(size));
  least_variances_ = whole.least_variances_.segment(first, size);
  set_noise_variance(whole.noise_variance_);
}

bool DenseTier::condition(VectorIn hyperparameters) {
  if (is_conditioned_ && hyperparameters == conditioned_on_) return true;
  conditioned_on_ = hyperparameters;
  return is_conditioned_ = solver_.factor(ridge(hyperparameters));
}

double DenseTier::log_density(VectorIn hyperparameters, VectorOut gradient) {
  if (!condition(hyperparameters)) return -kInfinity;
  // The likelihood's gradient is the posterior mean of the gradient of d's log prior.
  return ridge_.log_density(hyperparameters, solver_.solution(), solver_.inverse_band(), gradient) +
         log_evidence();
}

double DenseTier::value(VectorIn hyperparameters, VectorOut scratch) {
  if (!solver_.factor_only(ridge(hyperparameters))) return -kInfinity;
  return prior_.log_density(hyperparameters, variances(), no_slopes_, scratch) + log_evidence();
}

double DenseTier::log_evidence() const {
  return 0.5 * (solver_.explained() / noise_variance_ -
                log_product_ratio(solver_.pivots(), ridge_.penalties()));
}

void DenseTier::colour(VectorIn noise, VectorOut coefficients) const {
  coefficients = solver_.solution();
  coefficients.noalias() += noise_sd() * (solver_.inverse_factor().transpose() * noise);
}

void DenseTier::whiten(VectorIn coefficients, VectorOut noise) const {
  noise = (coefficients - solver_.solution()) / noise_sd();
  solver_.inverse_factor().transpose().triangularView<Eigen::Upper>().solveInPlace(noise);
}

void DenseTier::pull_back(VectorIn gradient, VectorOut out) const {
  out.noalias() = noise_sd() * (solver_.inverse_factor() * gradient);
}

void DenseTier::leverages(VectorOut out) const {
  out.setOnes();
  for (Index j = 0; j < ridge_.band().cols(); ++j) {
    out -= (j == 0 ? 1 : 2) * solver_.inverse_band().col(j).cwiseProduct(ridge_.band().col(j));
  }
}

}  // namespace lagwise
