#include "priors/adaptive.hpp"

#include <cmath>

#include "mcmc/slice.hpp"

namespace lagwise {
namespace {

using Triple = Eigen::Array3d;

/// Four neighbouring hyperparameters' exponentials, which cost no more than one.
Eigen::Array4d powers(VectorIn hyperparameters, Index first) {
  return hyperparameters.segment<4>(first).array().exp();
}

/// values = exp(values + shift). Eigen would leave the last few to the much slower scalar exp.
void exponentiate(VectorOut values, double shift) {
  constexpr Index kLanes = 8;
  const Index size = values.size(), whole = size / kLanes * kLanes;
  if (whole == 0) {
    values = (values.array() + shift).exp();
    return;
  }
  const Eigen::Array<double, kLanes, 1> last = (values.tail<kLanes>().array() + shift).exp();
  for (Index first = 0; first < whole; first += kLanes) {
    values.segment<kLanes>(first) = (values.segment<kLanes>(first).array() + shift).exp();
  }
  values.tail<kLanes>() = last;
}

/// The partial autocorrelations.
struct Smoothness {
  explicit Smoothness(VectorIn hyperparameters) {
    const Eigen::Array4d odds = powers(hyperparameters, AdaptivePrior::kSmoothness - 1);
    complements = 1 / (1 + odds);
    const Eigen::Array4d q = odds * complements;
    partials = {q[1], -q[1] * q[2], q[1] * q[2] * q[3]};
  }

  /// Scales the bends' variances, because smoother curves make more of each bend.
  double gain() const { return std::sqrt((1 - partials.square()).prod()); }

  /// Turns derivatives by the partial autocorrelations into derivatives by u.
  Triple by_smoothness(const Triple& by_partials) const {
    const Triple by_logs = by_partials * partials;
    return {complements[1] * by_logs.sum(), complements[2] * (by_logs[1] + by_logs[2]),
            complements[3] * by_logs[2]};
  }

  Eigen::Array4d complements;  // 1 - q, from entry 1
  Triple partials;
};

}  // namespace

AdaptivePrior::AdaptivePrior(Index knots) : knots_(knots) {
  require(knots > 0, "the adaptive prior needs at least one knot");
  falls_ =
      Vector::NullaryExpr(knots - 1, [](Index k) { return 0.1 + 3 * std::log1p(1. / (k + 1)); });
}

void AdaptivePrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const Eigen::Array4d scales = powers(hyperparameters, 0);
  const double total = square(scales[kLevel]) * Smoothness(hyperparameters).gain();
  auto bends = variances.head(knots_);
  double walk = bends[0] = 0, highest = 0;
  for (Index k = 0; k < knots_ - 1; ++k) {
    walk -= scales[kDrift] * falls_[k] + scales[kZeta] * hyperparameters[kScalars + k];
    highest = std::max(highest, bends[k + 1] = walk);
  }
  exponentiate(bends, -highest);
  bends *= total / bends.sum();
  variances[knots_] = square(scales[kTail]);
}

double AdaptivePrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                  VectorOut gradient) const {
  const Eigen::Array4d scales = powers(hyperparameters, 0);
  const double level = scales[kLevel], zeta = scales[kZeta], drift = scales[kDrift],
               tail = scales[kTail];
  const Smoothness smoothness(hyperparameters);
  const Triple& partials = smoothness.partials;
  const auto z = hyperparameters.tail(knots_ - 1);
  const Triple u =
      (hyperparameters.segment<kOrder>(kSmoothness).array() - kSmoothnessMean) / kSmoothnessSd;

  // by_step[k] is the likelihood's derivative by the fall from w_k to w_(k+1).
  auto by_step = gradient.tail(knots_ - 1);
  const double slope_sum = slopes.head(knots_).sum();
  const double normalising = slope_sum / variances.head(knots_).sum();
  double running = 0;
  for (Index k = knots_ - 1; k > 0; --k) {
    by_step[k - 1] = running -= slopes[k] - normalising * variances[k];
  }
  gradient[kLevel] = 1 - (kLevelShape + 1) * level / (kLevelScale + level) + 2 * slope_sum;
  gradient[kZeta] = 1 - kZetaRate * zeta + zeta * by_step.dot(z);
  gradient[kDrift] = 1 - kDriftRate * drift + drift * by_step.dot(falls_);
  gradient[kTail] = 1 - kTailRate * tail + 2 * slopes[knots_];
  gradient.segment<kOrder>(kSmoothness) =
      smoothness.by_smoothness(-slope_sum * partials / (1 - partials.square())) - u / kSmoothnessSd;
  by_step = zeta * by_step - z;

  const double log_jacobian = hyperparameters.head<kSmoothness>().sum();
  return log_jacobian - (kLevelShape + 1) * std::log(kLevelScale + level) - kZetaRate * zeta -
         kDriftRate * drift - kTailRate * tail - 0.5 * (u.square().sum() + z.squaredNorm());
}

void AdaptivePrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  const Triple r = Smoothness(hyperparameters).partials;
  const double first = r[0] * (1 - r[1]);  // by the Durbin-Levinson recursion
  const Triple autoregression(first - r[2] * r[1], r[1] - r[2] * first, r[2]);
  for (Index j = 0; j < std::min(kOrder, knots_); ++j) {
    weights.col(j).head(knots_ - 1 - j).setConstant(autoregression[j]);
  }
}

void AdaptivePrior::add_weight_gradient(VectorIn hyperparameters,
                                        const Eigen::Ref<const Matrix>& by_weights,
                                        VectorOut gradient) const {
  const Smoothness smoothness(hyperparameters);
  const Triple& r = smoothness.partials;
  Triple by = Triple::Zero();
  for (Index j = 0; j < std::min(kOrder, knots_); ++j) {
    by[j] = by_weights.col(j).head(knots_ - 1 - j).sum();
  }
  const double by_first = by[0] - r[2] * by[1];
  gradient.segment<kOrder>(kSmoothness).array() +=
      smoothness.by_smoothness({(1 - r[1]) * by_first, by[1] - r[2] * by[0] - r[0] * by_first,
                                by[2] - r[1] * by[0] - r[0] * (1 - r[1]) * by[1]});
}

void AdaptivePrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  hyperparameters.head<kSmoothness>().array() += std::log(0.3);
  hyperparameters.segment<kOrder>(kSmoothness).array() += 1;
}

void AdaptivePrior::refresh(Random& random, VectorOut hyperparameters) const {
  const Index count = knots_ - 1;
  if (count == 0) return;
  double& log_zeta = hyperparameters[kZeta];
  double& log_drift = hyperparameters[kDrift];
  auto steps = hyperparameters.tail(count);
  steps = std::exp(log_drift) * falls_ + std::exp(log_zeta) * steps;
  const double weight = falls_.squaredNorm(), best = steps.dot(falls_) / weight;
  const double scatter = (steps - best * falls_).squaredNorm();
  const auto squares = [&](double drift) { return scatter + weight * square(best - drift); };

  const double precision = std::exp(-2 * log_zeta);
  log_drift = slice_sample(
      [&](double value) {
        const double drift = std::exp(value);
        return value - kDriftRate * drift - 0.5 * precision * squares(drift);
      },
      log_drift, 2.0, random);

  const double misfit = squares(std::exp(log_drift));
  log_zeta = slice_sample(
      [&](double value) {
        const double zeta = std::exp(value);
        return (1 - count) * value - kZetaRate * zeta - 0.5 * misfit / square(zeta);
      },
      log_zeta, 2 / std::sqrt(count), random);

  steps = (steps - std::exp(log_drift) * falls_) * std::exp(-log_zeta);
}

}  // namespace lagwise
