#pragma once

#include "families/blocks.hpp"
#include "families/likelihood.hpp"

namespace lagwise {

/// Serial dependence, as a map from the predictors to those of each row given the rows before it.
/// The likelihood is then a product over rows again. A gap starts the series afresh.
class Dependence {
 public:
  virtual ~Dependence() = default;

  /// They are the likelihood's last.
  virtual std::vector<Scalar> scalars() const = 0;

  /// A pass calls start, then observes the rows in order. A row can be predicted as soon as those
  /// before it have been observed.
  virtual void start(const Predictors& at) = 0;
  virtual void observe(const Predictors& at, const Vector& outcome, Span rows) = 0;
  virtual void predict(const Predictors& at, Span rows, Predictors& conditional) = 0;

  /// After a whole pass, these multiply in place by the map's Jacobian and by its transpose.
  virtual void push_forward(Predictors& direction) = 0;
  virtual void pull_back(Predictors& gradient) = 0;

  /// What rows before the first have left behind, and what the last leaves after a pass.
  virtual VectorOut history_before() = 0;
  virtual VectorOut history_after() = 0;
};

/// The residuals, each divided by its scale, follow a stationary autoregression.
std::unique_ptr<Dependence> make_autoregressive_errors(const Observations& observations);

/// How rows move a level L that multiplies exp(predictor). Each gives a y and an e for which
/// y - L e has mean zero. As it stands, it serves an outcome whose mean is L exp(predictor).
struct LevelUpdate {
  virtual ~LevelUpdate() = default;

  /// The weight of the level so far, in units of e: a multiple of the size. At zero, all rows move
  /// it alike.
  virtual double inertia(double size) const { return size; }
  /// `y` arrives as the outcome, and `e` as exp(predictor).
  virtual void measure(Values /*trials*/, Values /*side*/, Block& /*y*/, Block& /*e*/) {}
  /// Follows `measure`. The next level's derivative by log y is gain * y, and that by log e arrives
  /// in `by_mean`. Leaves those by the predictors.
  virtual void pull_back(const Block& /*gain*/, const Block& /*y*/, Outputs /*by_mean*/,
                         Outputs /*by_side*/) const {}
};

/// A level with mean 1 that follows the outcome; see level_filter.cpp. The family needs a shape.
std::unique_ptr<Dependence> make_level_filter(const Observations& observations,
                                              std::unique_ptr<LevelUpdate> update);

}  // namespace lagwise
