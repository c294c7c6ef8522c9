#pragma once

#include "linalg/ridge_solver.hpp"
#include "models/regression.hpp"
#include "tiers/tier.hpp"

namespace lagwise {

/// A quadratic that stands in for a LogJoint, written as
///
///   -u'u / 2 + s'd - d'S d / 2,
///
/// where d are the lag coefficients, and u are the other parameters, whitened given d. It only
/// guides proposals, so its quality affects the speed and never the posterior. It is the
/// fixed tier of the other parameters, with its origin at the centre.
class StandIn final : public Tier {
 public:
  /// It has this gradient at `centre`, and the expected information there as its curvature.
  StandIn(LogJoint& joint, const Vector& centre, const Vector& gradient, const Poll& poll);

  Index size() const override { return count_; }
  const Matrix& integrate() override { return lag_products_; }
  void colour(VectorOut point) const override;
  void pull_back(VectorOut gradient) const override { projection_->pull_back(gradient); }

  /// out = s - S d.
  void lag_slopes(VectorIn lags, VectorOut out) const;
  /// s'd - d'S d / 2, given those slopes.
  double lag_value(VectorIn lags, VectorIn slopes) const;

  /// The parameters at its peak, under independent normal priors on d.
  Vector peak(VectorIn lag_precisions) const;
  /// The log marginal likelihood of those priors, up to a constant.
  double evidence(VectorIn lag_precisions) const;

 private:
  RidgeSolver lag_solver() const;
  bool is_positive_definite() const;

  Vector centre_;
  Index count_, lags_;
  std::optional<Projection> projection_;
  Matrix lag_products_;
  Vector shift_;
};

/// The posterior mode under independent normal priors on the lag coefficients, by Fisher scoring.
/// It stops well within a posterior standard deviation of the mode.
Vector find_mode(LogJoint& joint, Vector point, VectorIn lag_precisions, const Poll& poll);

/// A stand-in at such a mode. The priors are loosened, all by one factor, if the data ask for it.
StandIn stand_in_near_mode(LogJoint& joint, Vector lag_precisions, const Poll& poll);

}  // namespace lagwise
