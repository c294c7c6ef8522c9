#include "priors/gated.hpp"

#include <numbers>

namespace lagwise {
namespace {

using AtKnots = Eigen::Array<double, Eigen::Dynamic, 1, 0, kMostKnots>;

}  // namespace

struct GatedPrior::Gates {
  Gates(const GatedPrior& prior, VectorIn hyperparameters)
      : cosines(prior.cosines_),
        smoothness(hyperparameters, kSmoothness),
        z(hyperparameters.tail(prior.knots_)),
        smooth(std::exp(hyperparameters[kZeta]) * prior.amplitudes_),
        amplitudes(smoothness.q1() * smooth + (1 - smoothness.q1()) * kRough),
        open(prior.knots_) {
    const AtKnots parts = amplitudes * z;
    open.matrix().noalias() = cosines * parts.matrix();
    open = 1 / (1 + (-open).min(100).exp());
    values = open + kShut;
  }

  /// Adds the gradient that comes through the gates, given the derivatives by their logs.
  void add_gradient(const AtKnots& by_logs, VectorOut gradient) const {
    const AtKnots by_field = by_logs * open * (1 - open) / values;
    AtKnots by_parts(z.size());
    by_parts.matrix().noalias() = cosines.transpose() * by_field.matrix();
    gradient[kZeta] += smoothness.q1() * (by_parts * z * smooth).sum();
    smoothness.add_through_q1((by_parts * z * (smooth - kRough)).sum(), &gradient[kSmoothness]);
    gradient.tail(z.size()).array() += by_parts * amplitudes;
  }

  const Matrix& cosines;
  Smoothness smoothness;
  AtKnots z, smooth, amplitudes, open, values;
};

GatedPrior::GatedPrior(Index knots) : knots_(knots) {
  require(knots > 0 && knots <= kMostKnots, "the gated prior's size is out of range");
  cosines_ = Matrix::NullaryExpr(knots, knots, [=](Index k, Index m) {
    return std::cos(std::numbers::pi * m * (k + 0.5) / knots);
  });
  cosines_.colwise().normalize();
  amplitudes_ =
      Vector::NullaryExpr(knots, [](Index m) { return 1 / (1 + square(m / kHalfFrequency)); });
  amplitudes_ *= std::sqrt(knots) / amplitudes_.norm();
}

void GatedPrior::variances(VectorIn hyperparameters, VectorOut variances) const {
  const Gates gates(*this, hyperparameters);
  variances.head(knots_) =
      std::exp(2 * hyperparameters[kLevel]) * gates.smoothness.narrowing(0) * gates.values.square();
  gates.smoothness.widen_last(variances.head(knots_));
  variances[knots_] = std::exp(2 * hyperparameters[kTail]);
}

double GatedPrior::log_density(VectorIn hyperparameters, VectorIn /*variances*/, VectorIn slopes,
                               VectorOut gradient) const {
  const double level = std::exp(hyperparameters[kLevel]), tail = std::exp(hyperparameters[kTail]);
  const Gates gates(*this, hyperparameters);
  const auto of_knots = slopes.head(knots_);
  double total = hyperparameters[kLevel] - 3 * std::log(kLevelScale + level) +
                 kLogZeta.log_density(hyperparameters[kZeta]) + hyperparameters[kTail] - tail -
                 0.5 * gates.z.square().sum();
  gradient[kLevel] = 1 - 3 * level / (kLevelScale + level) + 2 * of_knots.sum();
  gradient[kZeta] = kLogZeta.slope(hyperparameters[kZeta]);
  gradient[kTail] = 1 - tail + 2 * slopes[knots_];
  for (Index j = 0; j < kOrder; ++j) {
    total += kLogOdds[j].log_density(hyperparameters[kSmoothness + j]);
    gradient[kSmoothness + j] = kLogOdds[j].slope(hyperparameters[kSmoothness + j]);
  }
  gradient.tail(knots_) = -gates.z;
  gates.smoothness.add_through_variances(of_knots, of_knots.sum(), &gradient[kSmoothness]);
  gates.add_gradient(2 * of_knots.array(), gradient);
  return total;
}

void GatedPrior::weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const {
  const Gates gates(*this, hyperparameters);
  gates.smoothness.weights(weights.topRows(knots_));
  for (Index j = 0, count = knots_ - 1; j < kOrder && count > 0; ++j, --count) {
    weights.col(j).head(count).array() *= gates.values.head(count) / gates.values.tail(count);
  }
}

void GatedPrior::add_weight_gradient(VectorIn hyperparameters,
                                     const Eigen::Ref<const Matrix>& by_weights,
                                     VectorOut gradient) const {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, kOrder, 0, kMostKnots>;
  const Gates gates(*this, hyperparameters);
  Rows ungated(knots_, kOrder), by_ungated(knots_, kOrder);
  gates.smoothness.weights(ungated);
  AtKnots by_logs = AtKnots::Zero(knots_);
  for (Index j = 0, count = knots_ - 1; j < kOrder && count > 0; ++j, --count) {
    auto by = by_ungated.col(j).head(count).array();
    by =
        by_weights.col(j).head(count).array() * gates.values.head(count) / gates.values.tail(count);
    by_logs.head(count) += by * ungated.col(j).head(count).array();
    by_logs.tail(count) -= by * ungated.col(j).head(count).array();
  }
  gates.smoothness.add_through_weights(by_ungated, &gradient[kSmoothness]);
  gates.add_gradient(by_logs, gradient);
}

void GatedPrior::initialise(Random& random, VectorOut hyperparameters) const {
  random.fill_normal(hyperparameters);
  hyperparameters *= 0.5;
  hyperparameters[kLevel] += std::log(kLevelScale);
  hyperparameters[kTail] += std::log(0.3);
  hyperparameters[kZeta] = kLogZeta.mean + kLogZeta.sd * (hyperparameters[kZeta] - 1);
  hyperparameters.segment<kOrder>(kSmoothness).array() += 1;
}

}  // namespace lagwise
