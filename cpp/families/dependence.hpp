#pragma once

#include "families/blocks.hpp"
#include "families/likelihood.hpp"

namespace lagwise {

/// Serial dependence, as a map from the predictors to those of each row given the rows before it.
/// The likelihood is then a product over rows again. A gap starts the series afresh.
class Dependence {
 public:
  virtual ~Dependence() = default;

  /// Of its own scalars, which are the last ones.
  virtual std::vector<ScalarPrior> scalar_priors() const = 0;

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

/// The residuals, each divided by its scale, follow a stationary autoregression. The scalars are
/// 2 atanh of its partial autocorrelations.
std::unique_ptr<Dependence> make_autoregressive_errors(const Observations& observations);

/// The rate, or the odds, is multiplied by a level that follows the counts; see rate_filter.cpp.
std::unique_ptr<Dependence> make_rate_filter(const Observations& observations);

}  // namespace lagwise
