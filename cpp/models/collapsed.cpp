#include "models/collapsed.hpp"

#include <cmath>

namespace lagwise {
namespace {

// A smaller variance has the same effect, none, and its reciprocal could overflow.
constexpr double kSmallestVariance = 1e-100;

}  // namespace

CollapsedPosterior::CollapsedPosterior(const Prior& prior)
    : prior_(prior),
      solver_(prior.size()),
      variances_(prior.size()),
      ridge_(prior.size()),
      slopes_(prior.size()) {}

void CollapsedPosterior::set_products(const Matrix& products) {
  const Index size = prior_.size();
  solver_.set_system(products.topLeftCorner(size, size), products.col(size).head(size));
}

bool CollapsedPosterior::condition(VectorIn hyperparameters) {
  prior_.variances(hyperparameters, variances_);
  ridge_ = noise_variance_ / (variances_.array() + kSmallestVariance);
  return solver_.factor(ridge_);
}

double CollapsedPosterior::log_density(VectorIn hyperparameters, VectorOut gradient) {
  if (!condition(hyperparameters)) return -kInfinity;
  const double precision = 1 / noise_variance_;
  const auto second_moments =
      precision * solver_.solution().array().square() + solver_.inverse_diagonal().array();
  slopes_ = 0.5 * (second_moments * ridge_.array() - 1);
  const double log_determinant = (solver_.pivots().array() / ridge_.array()).log().sum();
  return 0.5 * (precision * solver_.explained() - log_determinant) +
         prior_.log_density(hyperparameters, variances_, slopes_, gradient);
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
  out = 1 - solver_.inverse_diagonal().array() * ridge_.array();
}

}  // namespace lagwise
