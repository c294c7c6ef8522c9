#pragma once

#include "linalg/ridge_solver.hpp"
#include "models/regression.hpp"
#include "tiers/sparse.hpp"

namespace lagwise {

/// A quadratic that stands in for a LogJoint, written as
///
///   -u'u / 2 + s'd - d'S d / 2,
///
/// where d are the lag coefficients, and u are the other parameters, whitened given d. It only
/// guides proposals, so its quality affects the speed and never the posterior. It is the
/// fixed tier of the other parameters, with its origin at the centre. With effects it is their
/// sparse tier instead, and the quadratic includes their prior.
class StandIn final : public Tier {
 public:
  /// It has this gradient at `centre`, and the expected information there as its curvature.
  /// For the `mean_weights`, see LogJoint::information.
  StandIn(LogJoint& joint, const Vector& centre, const Vector& gradient, const Poll& poll,
          const Vector& effect_hyperparameters = {}, const Vector& mean_weights = {});
  /// Without effects, and with an information that was found elsewhere.
  StandIn(const Regression& regression, const BorderedMatrix& information, const Vector& centre,
          const Vector& gradient, const Poll& poll);

  Index size() const override { return count_; }
  Index hidden() const override { return effects ? effects->hidden() : 0; }
  const Matrix& integrate() override;
  void colour(VectorOut point) const override;
  void pull_back(VectorOut gradient) const override;
  void record(Recorder& recorder) const override {
    if (effects) effects->record(recorder);
  }

  /// What a LogJoint lacks for the quadratic to stand in for it, at the parameters last coloured:
  /// the effects' prior, less all that depends on their variances alone. Adds to the gradient.
  double effect_terms(VectorIn parameters, VectorOut gradient) const;

  /// out = s - S d.
  void lag_slopes(VectorIn lags, VectorOut out) const;
  /// s'd - d'S d / 2, given those slopes.
  double lag_value(VectorIn lags, VectorIn slopes) const;

  /// The parameters at its peak, under independent normal priors on d.
  Vector peak(VectorIn lag_precisions) const;
  /// The log marginal likelihood of those priors, up to a constant.
  double evidence(VectorIn lag_precisions) const;

  std::optional<SparseTier> effects;

 private:
  void expand(BorderedMatrix products, const Vector& gradient, const Poll& poll);
  void expand_with_effects(LogJoint& joint, const Vector& gradient, const Vector& hyperparameters,
                           const Vector& mean_weights, const Poll& poll);
  RidgeSolver lag_solver() const;

  Vector centre_;
  Index count_, lags_;
  std::optional<Projection> projection_;
  Matrix lag_products_;
  Vector shift_;
};

}  // namespace lagwise
