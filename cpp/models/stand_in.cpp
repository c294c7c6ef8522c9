#include "models/stand_in.hpp"

#include <utility>

namespace lagwise {
namespace {

/// Scales a step so that none of `count` entries from `first` is beyond `longest`.
void shorten(Vector& step, Index first, Index count, double longest) {
  for (const double part : step.segment(first, count)) {
    if (std::abs(part) > longest) step *= longest / std::abs(part);
  }
}

}  // namespace

StandIn::StandIn(LogJoint& joint, const Vector& centre, const Vector& gradient, const Poll& poll)
    : centre_(centre), count_(joint.regression().unpenalised()), lags_(centre.size() - count_) {
  BorderedMatrix products = joint.information(centre, poll);
  if (!products.entries().allFinite() || !gradient.allFinite()) {
    throw std::runtime_error("the likelihood overflows; look for extreme values in the data");
  }
  auto border = products.border();
  const Index dense = products.dense_size() - 1;
  border.row(dense).head(centre.size()) = gradient;
  border.col(centre.size()).head(dense) = gradient.tail(dense);

  // Rounding, or an approximate information, can leave a direction with no curvature.
  projection_.emplace(products, count_);
  for (double damping = 1e-12;; damping *= 10) {
    if (damping > 1e6) throw std::runtime_error("the information is not positive definite");
    poll();
    for (Index place = 0; place < centre.size(); ++place) {
      double& entry = products.diagonal(place);
      entry = std::abs(entry) * (1 + damping) + damping;
    }
    projection_->compute(products);
    if (is_positive_definite()) break;
  }

  // So far the origin was the centre. The prior needs the lag coefficients' own origin.
  const auto lag_centre = centre.tail(lags_);
  lag_products_ = projection_->remainder();
  lag_products_.col(lags_).head(lags_) += lag_products_.topLeftCorner(lags_, lags_) * lag_centre;
  lag_products_.row(lags_) = lag_products_.col(lags_).transpose().eval();
  shift_ = projection_->coupling().row(lags_).transpose() +
           projection_->coupling().topRows(lags_).transpose() * lag_centre;
}

bool StandIn::is_positive_definite() const {
  for (Index column = 0; column < count_; ++column) {
    if (!projection_->is_kept(column)) return false;
  }
  RidgeSolver solver(lags_);
  solver.set_system(projection_->remainder().topLeftCorner(lags_, lags_), Vector::Zero(lags_));
  return solver.factor(Vector::Zero(lags_));
}

void StandIn::lag_slopes(VectorIn lags, VectorOut out) const {
  out = lag_products_.col(lags_).head(lags_);
  out.noalias() -= lag_products_.topLeftCorner(lags_, lags_) * lags;
}

double StandIn::lag_value(VectorIn lags, VectorIn slopes) const {
  return 0.5 * lags.dot(slopes + lag_products_.col(lags_).head(lags_));
}

void StandIn::colour(VectorOut point) const {
  point.head(count_) += shift_;
  projection_->colour(point);
  point.head(count_) += centre_.head(count_);
}

RidgeSolver StandIn::lag_solver() const {
  RidgeSolver solver(lags_);
  solver.set_system(lag_products_.topLeftCorner(lags_, lags_),
                    lag_products_.col(lags_).head(lags_));
  return solver;
}

double StandIn::evidence(VectorIn lag_precisions) const {
  RidgeSolver solver = lag_solver();
  if (!solver.factor(lag_precisions)) return -kInfinity;
  return 0.5 *
         (solver.explained() - (solver.pivots().array() / lag_precisions.array()).log().sum());
}

Vector StandIn::peak(VectorIn lag_precisions) const {
  RidgeSolver solver = lag_solver();
  solver.factor(lag_precisions);
  Vector point = Vector::Zero(centre_.size());
  point.tail(lags_) = solver.solution();
  colour(point);
  return point;
}

Vector find_mode(LogJoint& joint, Vector point, VectorIn lag_precisions, const Poll& poll) {
  constexpr int kMostSteps = 100, kMostHalvings = 50;
  constexpr double kSmallestGain = 1e-3, kLongestScalarStep = 1.5, kLongestScaleStep = 10;
  const Regression& regression = joint.regression();
  const Index lags = lag_precisions.size(), scalars = std::ssize(regression.scalar_priors);
  Vector gradient(point.size());
  const auto evaluate = [&](const Vector& at) {
    poll();
    return joint.evaluate(at, gradient) - 0.5 * at.tail(lags).cwiseAbs2().dot(lag_precisions);
  };

  double height = evaluate(point);
  for (int step = 0; step < kMostSteps; ++step) {
    Vector change = StandIn(joint, point, gradient, poll).peak(lag_precisions) - point;
    // A scalar that overshoots lands where the likelihood is flat, and is slow to come back.
    shorten(change, regression.unpenalised() - scalars, scalars, kLongestScalarStep);
    // So is a log scale, which rises by a squared residual but falls by a half at most.
    if (regression.side_is_scale) {
      shorten(change, regression.mean.covariates(), regression.side.covariates(),
              kLongestScaleStep);
    }
    double reached = evaluate(point + change);
    for (int halving = 0; !(reached >= height && gradient.allFinite()); ++halving) {
      if (halving == kMostHalvings) return point;
      reached = evaluate(point + (change *= 0.5));
    }
    point += change;
    if (reached - std::exchange(height, reached) < kSmallestGain) break;
  }
  return point;
}

StandIn stand_in_near_mode(LogJoint& joint, Vector lag_precisions, const Poll& poll) {
  constexpr double kLoosening = 10, kLeastGain = 3;
  Vector mode = joint.regression().start, gradient(mode.size());
  const auto expand = [&] {
    mode = find_mode(joint, mode, lag_precisions, poll);
    joint.evaluate(mode, gradient);
    return StandIn(joint, mode, gradient, poll);
  };
  const auto tight = expand();
  bool loosened = false;
  while (tight.evidence(lag_precisions / kLoosening) >
         tight.evidence(lag_precisions) + kLeastGain) {
    lag_precisions /= kLoosening;
    loosened = true;
  }
  return loosened ? expand() : tight;
}

}  // namespace lagwise
