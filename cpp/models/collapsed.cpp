#include "models/collapsed.hpp"

#include <cmath>

namespace lagwise {
namespace {

// A smaller variance has the same effect, none, and its reciprocal could overflow.
constexpr double kSmallestVariance = 1e-100;

// A banded ridge that is larger still, beside the data's information, would round that away.
constexpr double kLargestRidgeRatio = 1e10;

/// The sum of the logarithms of numerators / denominators, with few logarithms taken.
double log_product_ratio(VectorIn numerators, VectorIn denominators) {
  constexpr Index kLanes = 8, kRun = 2 * kLanes;  // a product of two ratios cannot overflow
  using Lanes = Eigen::Array<double, kLanes, 1>;
  Lanes sums = Lanes::Zero();
  Index done = 0;
  for (; done + kRun <= numerators.size(); done += kRun) {
    const auto product = [done](VectorIn values) -> Lanes {
      return values.segment<kLanes>(done).array() * values.segment<kLanes>(done + kLanes).array();
    };
    sums += (product(numerators) / product(denominators)).log();
  }
  Eigen::Array<double, kRun, 1> rest = Eigen::Array<double, kRun, 1>::Ones();
  for (Index k = done; k < numerators.size(); ++k) rest[k - done] = numerators[k] / denominators[k];
  return (sums + (rest.head<kLanes>() * rest.tail<kLanes>()).log()).sum();
}

}  // namespace

CollapsedPosterior::CollapsedPosterior(const Prior& prior)
    : prior_(prior),
      solver_(prior.size(), prior.order()),
      variances_(prior.size()),
      slopes_(prior.size()),
      least_variances_(Vector::Zero(prior.size())),
      penalties_(prior.size()),
      mean_(Vector::Zero(prior.size() + prior.order())),
      filter_(Matrix::Zero(prior.size(), prior.order() + 1)),
      ridge_(prior.size() + prior.order(), prior.order() + 1),
      moments_(Matrix::Zero(ridge_.rows(), ridge_.cols())),
      by_filter_(filter_) {
  filter_.col(0).setOnes();
}

void CollapsedPosterior::set_products(const Matrix& products) {
  const Index size = prior_.size();
  solver_.set_system(products.topLeftCorner(size, size), products.col(size).head(size));
  if (prior_.order() > 0) {
    least_variances_ = 1 / (kLargestRidgeRatio * products.diagonal().head(size).array().max(1));
  }
}

bool CollapsedPosterior::condition(VectorIn hyperparameters) {
  const Index size = variances_.size(), order = filter_.cols() - 1;
  prior_.variances(hyperparameters, variances_);
  penalties_ = 1 / (variances_.array() * (1 / noise_variance_) + least_variances_.array() +
                    kSmallestVariance);
  prior_.weights(hyperparameters, filter_.rightCols(order));
  ridge_.setZero();
  for (Index i = 0; i <= order; ++i) {
    for (Index j = i; j <= order; ++j) {
      const double sign = (i == 0) == (j == 0) ? 1 : -1;
      ridge_.col(j - i).segment(i, size).array() +=
          sign * penalties_.array() * filter_.col(i).array() * filter_.col(j).array();
    }
  }
  return solver_.factor(ridge_.topRows(size));
}

double CollapsedPosterior::log_density(VectorIn hyperparameters, VectorOut gradient) {
  if (!condition(hyperparameters)) return -kInfinity;
  const Index size = variances_.size(), order = filter_.cols() - 1;
  const double precision = 1 / noise_variance_;

  // The gradient is the posterior mean of the gradient of d's log prior.
  mean_.head(size) = solver_.solution();
  for (Index j = 0; j <= order; ++j) {
    moments_.col(j).head(size) = solver_.inverse_band().col(j) +
                                 precision * mean_.head(size).cwiseProduct(mean_.segment(j, size));
  }
  for (Index j = 0; j <= order; ++j) {
    auto with_innovation = by_filter_.col(j).array();  // E[innovation_k d_(k+j)] / variance_k
    with_innovation = moments_.col(j).head(size).array();
    for (Index i = 1; i <= order; ++i) {
      with_innovation -= filter_.col(i).array() *
                         moments_.col(std::abs(i - j)).segment(std::min(i, j), size).array();
    }
    with_innovation *= penalties_.array();
  }
  slopes_ = by_filter_.col(0);
  for (Index j = 1; j <= order; ++j) slopes_ -= filter_.col(j).cwiseProduct(by_filter_.col(j));
  slopes_ = 0.5 * precision * (slopes_.array() - 1) * variances_.array() * penalties_.array();

  const double log_prior = prior_.log_density(hyperparameters, variances_, slopes_, gradient);
  prior_.add_weight_gradient(hyperparameters, by_filter_.rightCols(order), gradient);
  return log_prior +
         0.5 * (precision * solver_.explained() - log_product_ratio(solver_.pivots(), penalties_));
}

void CollapsedPosterior::colour(VectorIn noise, VectorOut coefficients) const {
  coefficients = solver_.solution();
  coefficients.noalias() +=
      std::sqrt(noise_variance_) * (solver_.inverse_factor().transpose() * noise);
}

void CollapsedPosterior::pull_back(VectorIn gradient, VectorOut out) const {
  out.noalias() = std::sqrt(noise_variance_) * (solver_.inverse_factor() * gradient);
}

void CollapsedPosterior::leverages(VectorOut out) const {
  const Index size = out.size();
  out.setOnes();
  for (Index j = 0; j < ridge_.cols(); ++j) {
    out -= (j == 0 ? 1 : 2) * solver_.inverse_band().col(j).cwiseProduct(ridge_.col(j).head(size));
  }
}

}  // namespace lagwise
