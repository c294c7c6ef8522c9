#pragma once

#include <memory>

#include "mcmc/leaps.hpp"
#include "mcmc/parameter.hpp"
#include "mcmc/random.hpp"

namespace lagwise {

/// Zero-mean normal coefficients d, whose distribution is a function of unconstrained
/// hyperparameters. The innovations d_k - sum_j weights(k, j) d_(k+1+j) are independent. Most
/// priors have no weights, and then the innovations are the coefficients. A prior holds no state,
/// so chains share it.
class Prior {
 public:
  virtual ~Prior() = default;

  /// The numbers of coefficients and of hyperparameters.
  virtual Index size() const = 0;
  virtual Index dimension() const = 0;
  /// All the hyperparameters, in order. Users see those that have a transform.
  virtual Parameters parameters() const = 0;

  /// The innovations' variances.
  virtual void variances(VectorIn hyperparameters, VectorOut variances) const = 0;

  /// Returns the hyperparameters' log density. `slopes` are the derivatives of the log likelihood
  /// by each log variance; `gradient` receives that of the density and the likelihood together.
  virtual double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                             VectorOut gradient) const = 0;

  /// A dispersed place for a chain to start.
  virtual void initialise(Random& random, VectorOut hyperparameters) const = 0;
  Vector start(Random& random) const {
    Vector hyperparameters(dimension());
    initialise(random, hyperparameters);
    return hyperparameters;
  }

  /// An optional move that keeps both the prior and the variances, and so needs no likelihood.
  virtual void refresh(Random&, VectorOut) const {}

  /// The hyperparameters that can switch a whole group of coefficients off.
  virtual Leaps leaps() const { return {}; }

  /// The independent priors that lie side by side in this one.
  virtual std::vector<const Prior*> parts() const { return {this}; }

  /// The number of columns of the weights.
  virtual Index order() const { return 0; }
  /// Fills in the weights that are not always zero.
  virtual void weights(VectorIn /*hyperparameters*/, Eigen::Ref<Matrix> /*weights*/) const {}
  /// Adds the likelihood's gradient that comes through the weights, given its derivatives by them.
  virtual void add_weight_gradient(VectorIn /*hyperparameters*/,
                                   const Eigen::Ref<const Matrix>& /*by_weights*/,
                                   VectorOut /*gradient*/) const {}
};

/// Several priors side by side, one for each lag term.
class JointPrior final : public Prior {
 public:
  void append(std::shared_ptr<const Prior> prior);

  Index size() const override { return size_; }
  Index dimension() const override { return dimension_; }
  Parameters parameters() const override { return parameters_; }
  void variances(VectorIn hyperparameters, VectorOut variances) const override;
  double log_density(VectorIn hyperparameters, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override;
  void initialise(Random& random, VectorOut hyperparameters) const override;
  void refresh(Random& random, VectorOut hyperparameters) const override;
  std::vector<const Prior*> parts() const override;
  Index order() const override { return order_; }
  void weights(VectorIn hyperparameters, Eigen::Ref<Matrix> weights) const override;
  void add_weight_gradient(VectorIn hyperparameters, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override;

 private:
  using Span = Eigen::ArithmeticSequence<Index, Index>;
  struct Part {
    std::shared_ptr<const Prior> prior;
    Span coefficients, hyperparameters;
  };

  std::vector<Part> parts_;
  Parameters parameters_;
  Index size_ = 0, dimension_ = 0, order_ = 0;
};

}  // namespace lagwise
