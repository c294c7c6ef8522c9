#include "models/stand_in.hpp"

namespace lagwise {
namespace {

void require_finite(bool finite) {
  if (finite) return;
  throw std::runtime_error("the likelihood overflows; look for extreme values in the data");
}

/// Rounding, or an approximate information, can leave a direction with no curvature. This raises
/// the diagonal by more and more, until `factor` gives what is left of the lag coefficients'
/// products, and those are positive definite too.
void damp(Index size, const std::function<double&(Index)>& diagonal,
          const std::function<const Matrix*()>& factor, const Poll& poll) {
  for (double damping = 1e-12; damping <= 1e6; damping *= 10) {
    poll();
    for (Index place = 0; place < size; ++place) {
      double& entry = diagonal(place);
      entry = std::abs(entry) * (1 + damping) + damping;
    }
    const Matrix* remainder = factor();
    if (!remainder) continue;
    const Index lags = remainder->rows() - 1;
    RidgeSolver solver(lags);
    solver.set_system(remainder->topLeftCorner(lags, lags), Vector::Zero(lags));
    if (solver.factor(Vector::Zero(lags))) return;
  }
  throw std::runtime_error("the information is not positive definite");
}

}  // namespace

StandIn::StandIn(LogJoint& joint, const Vector& centre, const Vector& gradient, const Poll& poll,
                 const Vector& effect_hyperparameters, const Vector& mean_weights)
    : centre_(centre), count_(joint.regression().unpenalised()), lags_(centre.size() - count_) {
  require_finite(gradient.allFinite());
  if (joint.regression().effects) {
    expand_with_effects(joint, gradient, effect_hyperparameters, mean_weights, poll);
  } else {
    expand(joint.information(centre, poll, mean_weights), gradient, poll);
  }
}

StandIn::StandIn(const Regression& regression, const BorderedMatrix& information,
                 const Vector& centre, const Vector& gradient, const Poll& poll)
    : centre_(centre), count_(regression.unpenalised()), lags_(centre.size() - count_) {
  require_finite(gradient.allFinite());
  expand(information, gradient, poll);
}

void StandIn::expand(BorderedMatrix products, const Vector& gradient, const Poll& poll) {
  require_finite(products.entries().allFinite());
  auto border = products.border();
  const Index dense = products.dense_size() - 1;
  border.row(dense).head(centre_.size()) = gradient;
  border.col(centre_.size()).head(dense) = gradient.tail(dense);

  projection_.emplace(products, count_);
  const auto diagonal = [&](Index place) -> double& { return products.diagonal(place); };
  const auto factor = [&]() -> const Matrix* {
    projection_->compute(products);
    return projection_->keeps_all() ? &projection_->remainder() : nullptr;
  };
  damp(centre_.size(), diagonal, factor, poll);

  // So far the origin was the centre. The prior needs the lag coefficients' own origin.
  const auto lag_centre = centre_.tail(lags_);
  lag_products_ = projection_->remainder();
  lag_products_.col(lags_).head(lags_) += lag_products_.topLeftCorner(lags_, lags_) * lag_centre;
  lag_products_.row(lags_) = lag_products_.col(lags_).transpose().eval();
  shift_ = projection_->coupling().row(lags_).transpose() +
           projection_->coupling().topRows(lags_).transpose() * lag_centre;
}

void StandIn::expand_with_effects(LogJoint& joint, const Vector& gradient,
                                  const Vector& hyperparameters, const Vector& mean_weights,
                                  const Poll& poll) {
  const Regression& regression = joint.regression();
  effects.emplace(regression.effects->prior, joint.sparse_information(centre_, poll, mean_weights),
                  std::ssize(regression.scalar_priors));
  auto& [inner, border, corner] = effects->products;
  require_finite(inner.coeffs().allFinite() && border.allFinite() && corner.allFinite());
  // A variance at which the factor failed would be cut out of the posterior.
  const auto factor = [&] {
    return effects->condition_loosely() ? &effects->integrate() : nullptr;
  };
  const auto diagonal = [&products = effects->products, this](Index place) -> double& {
    return place < count_ ? products.inner.coeffRef(place, place)
                          : products.corner(place - count_, place - count_);
  };
  damp(centre_.size(), diagonal, factor, poll);

  // The effects and the lag coefficients have priors, which need their own origins.
  Vector moved = Vector::Zero(centre_.size() + 1), slopes(moved.size());
  moved.head(regression.first_covariate()).swap(centre_.head(regression.first_covariate()));
  moved.segment(count_, lags_) = centre_.tail(lags_);
  effects->products.multiply(moved, slopes);
  slopes.head(gradient.size()) += gradient;
  border.row(lags_) = slopes.head(count_);
  corner.row(lags_) = corner.col(lags_) = slopes.tail(lags_ + 1);
  require_factored(effects->condition(hyperparameters));
  integrate();
}

const Matrix& StandIn::integrate() {
  if (effects) lag_products_ = effects->integrate();
  return lag_products_;
}

double StandIn::effect_terms(VectorIn parameters, VectorOut gradient) const {
  return effects->log_kernel(parameters, gradient) + effects->log_idle() +
         0.5 * lag_products_(lags_, lags_);
}

void StandIn::lag_slopes(VectorIn lags, VectorOut out) const {
  out = lag_products_.col(lags_).head(lags_);
  out.noalias() -= lag_products_.topLeftCorner(lags_, lags_) * lags;
}

double StandIn::lag_value(VectorIn lags, VectorIn slopes) const {
  return 0.5 * lags.dot(slopes + lag_products_.col(lags_).head(lags_));
}

void StandIn::colour(VectorOut point) const {
  if (effects) {
    effects->colour(point);
  } else {
    point.head(count_) += shift_;
    projection_->colour(point);
  }
  point.head(count_) += centre_.head(count_);
}

void StandIn::pull_back(VectorOut gradient) const {
  effects ? effects->pull_back(gradient) : projection_->pull_back(gradient);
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

}  // namespace lagwise
