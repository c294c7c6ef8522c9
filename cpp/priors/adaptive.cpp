#include "priors/adaptive.hpp"

#include <cmath>

#include "mcmc/slice.hpp"

namespace lagwise {
namespace {

constexpr Index kWeek = 7;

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

/// The walk s, with a week of zeros before it.
class Walk {
 public:
  Walk(VectorIn z, double q1) {
    std::fill_n(values_.begin(), kWeek + 1, 0);
    double last = 0;
    for (Index k = 1; k <= z.size(); ++k) {
      values_[kWeek + k] = last = (z[k - 1] + (1 - q1) * values_[k]) + q1 * last;
    }
  }
  double operator[](Index k) const { return values_[kWeek + k]; }

 private:
  std::array<double, kWeek + kMostKnots> values_;
};

}  // namespace

AdaptivePrior::AdaptivePrior(Index knots) : knots_(knots) {
  require(knots > 0 && knots <= kMostKnots, "the adaptive prior's size is out of range");
  falls_ = Vector::NullaryExpr(knots, [](Index k) { return 0.1 * k + 3 * std::log1p(k); });
}

void AdaptivePrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const Eigen::Array4d scales = powers(hyperparameters, 0);
  const Smoothness smoothness(hyperparameters, kSmoothness);
  const Walk walk(hyperparameters.tail(knots_ - 1), smoothness.q1());
  auto bends = variances.head(knots_);
  for (Index k = 0; k < knots_; ++k) {
    bends[k] = -scales[kDrift] * falls_[k] - scales[kZeta] * walk[k];
  }
  exponentiate(bends, -bends.maxCoeff());
  bends *= square(scales[kLevel]) * std::sqrt(smoothness.narrowing(0)) / bends.sum();
  smoothness.widen_last(bends);
  variances[knots_] = square(scales[kTail]);
}

double AdaptivePrior::log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                                  VectorOut gradient) const {
  const Eigen::Array4d scales = powers(hyperparameters, 0);
  const double level = scales[kLevel], zeta = scales[kZeta], drift = scales[kDrift],
               tail = scales[kTail];
  const Smoothness smoothness(hyperparameters, kSmoothness);
  const auto z = hyperparameters.tail(knots_ - 1);
  const double q1 = smoothness.q1(), slope_sum = slopes.head(knots_).sum();
  const double normalising = slope_sum / (square(level) * std::sqrt(smoothness.narrowing(0)));
  const Walk walk(z, q1);

  // by_step[k] is the likelihood's derivative by zeta z_k, which all the later w carry on.
  std::array<double, kMostKnots + kWeek> by_step;
  std::fill_n(by_step.begin() + knots_, kWeek, 0);
  double running = 0, by_drift = 0, by_zeta = 0, by_q1 = 0, squares = 0;
  for (Index k = knots_ - 1; k > 0; --k) {
    const Index beyond = knots_ - 1 - k;
    const double share =
        beyond < kOrder ? variances[k] * smoothness.narrowing(beyond) : variances[k];
    const double by_fall = normalising * share - slopes[k];
    by_step[k] = running = (by_fall + (1 - q1) * by_step[k + kWeek]) + q1 * running;
    by_drift += by_fall * falls_[k];
    by_zeta += by_fall * walk[k];
    by_q1 += running * (walk[k - 1] - walk[k - kWeek]);
    squares += square(z[k - 1]);
    gradient[kScalars + k - 1] = zeta * running - z[k - 1];
  }
  gradient[kLevel] = 1 - (kLevelShape + 1) * level / (kLevelScale + level) + 2 * slope_sum;
  gradient[kZeta] = 1 - kZetaRate * zeta + zeta * by_zeta;
  gradient[kDrift] = 1 - kDriftRate * drift + drift * by_drift;
  gradient[kTail] = 1 - kTailRate * tail + 2 * slopes[knots_];
  for (Index j = kSmoothness; j < kScalars; ++j) {
    const double u = (hyperparameters[j] - kSmoothnessMean) / kSmoothnessSd;
    gradient[j] = -u / kSmoothnessSd;
    squares += square(u);
  }
  smoothness.add_through_variances(slopes.head(knots_), slope_sum / 2, &gradient[kSmoothness]);
  smoothness.add_through_q1(zeta * by_q1, &gradient[kSmoothness]);

  const double log_jacobian = hyperparameters.head<kSmoothness>().sum();
  return log_jacobian - (kLevelShape + 1) * std::log(kLevelScale + level) - kZetaRate * zeta -
         kDriftRate * drift - kTailRate * tail - 0.5 * squares;
}

void AdaptivePrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  Smoothness(hyperparameters, kSmoothness).weights(weights.topRows(knots_));
}

void AdaptivePrior::add_weight_gradient(VectorIn hyperparameters,
                                        const Eigen::Ref<const Matrix>& by_weights,
                                        VectorOut gradient) const {
  Smoothness(hyperparameters, kSmoothness)
      .add_through_weights(by_weights.topRows(knots_), &gradient[kSmoothness]);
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
  // -w is a walk like s. These are the steps that a drift of one gives it.
  const double q1 = Smoothness(hyperparameters, kSmoothness).q1();
  const Index later = std::max<Index>(knots_ - kWeek, 0);
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kMostKnots> falls =
      falls_.tail(count) - q1 * falls_.head(count);
  falls.tail(later) -= (1 - q1) * falls_.head(later);
  auto steps = hyperparameters.tail(count);
  steps = std::exp(log_drift) * falls + std::exp(log_zeta) * steps;
  const double weight = falls.squaredNorm(), best = steps.dot(falls) / weight;
  const double scatter = (steps - best * falls).squaredNorm();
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

  steps = (steps - std::exp(log_drift) * falls) * std::exp(-log_zeta);
}

}  // namespace lagwise
