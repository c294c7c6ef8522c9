#pragma once

#include <memory>
#include <optional>

#include "families/scalar_prior.hpp"
#include "mcmc/random.hpp"

namespace lagwise {

/// The outcome, and which likelihood it has. Constant, and shared between chains.
struct Observations {
  std::string family;
  Vector outcome;
  Vector trials;               // ones, unless the family is binomial
  IndexVector strata;          // numbered from zero; empty if there are none
  IndexVector predecessors;    // how many rows come before each in its unbroken run
  Index order = 0;             // of the serial dependence
  bool constant_side = false;  // the side predictor is the same in every row

  Index rows() const { return outcome.size(); }
};

/// What a likelihood is a function of, or a derivative by that.
struct Predictors {
  Vector mean;     // on the link scale
  Vector side;     // the log odds of a structural zero, or log sigma; empty if the family has none
  Vector scalars;  // unconstrained: the family's shape, then those of the serial dependence
};

enum class Quantity { kLogLikelihood, kExpected, kZeroProbability, kDraw };

/// It holds scratch, so each chain has its own. After construction only the information allocates.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  /// What the side predictor stands for where it is constant, if the family has one.
  virtual std::optional<Parameter> side() const { return {}; }
  virtual std::vector<Scalar> scalars() const = 0;

  /// Up to a constant.
  virtual double log_likelihood(const Predictors& at, Predictors& gradient) = 0;
  /// The same, where the gradient is not wanted.
  virtual double value(const Predictors& at, Predictors& scratch) {
    return log_likelihood(at, scratch);
  }

  /// apply_information multiplies by the expected information at the point last fixed, and may
  /// overwrite `direction`. No other call may come between them. An approximation costs only speed.
  virtual void fix_information(const Predictors& at) = 0;
  virtual void apply_information(Predictors& direction, Predictors& product) = 0;
  /// Each row's weight w in that information about the means, which may be replaced. With strata,
  /// the information is diag(w) - w w' / sum(w) in each.
  virtual const Vector& mean_weights() const = 0;
  virtual void set_mean_weights(VectorIn weights) = 0;
  /// Those weights at this point, from the observed curvature where that is known. They may be
  /// negative.
  virtual Vector observed_mean_weights(const Predictors& at) {
    fix_information(at);
    return mean_weights();
  }

  /// One number for each row, given the observed rows before it or given none. The log likelihood
  /// has its constants, and with strata one number for each. Draws that are given no rows form a
  /// series. `history` carries memory() numbers from one call to the next, on the rows that follow.
  virtual void describe(Quantity quantity, bool given_past, const Predictors& at, Random& random,
                        VectorOut history, VectorOut out) = 0;
  virtual Index memory() const { return 0; }

  Predictors zero_predictors(Index rows) const {
    Index count = 0;
    for (const Scalar& scalar : scalars()) count += scalar.parameter.size;
    return {Vector::Zero(rows), Vector::Zero(side() ? rows : 0), Vector::Zero(count)};
  }
};

/// The observations must outlive it.
std::unique_ptr<Likelihood> make_likelihood(const Observations& observations);

}  // namespace lagwise
