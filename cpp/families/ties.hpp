#pragma once

#include <memory>

#include "mcmc/random.hpp"

namespace lagwise {

/// A stratum of 0/1 outcomes with several cases.
struct TiedSet {
  Index stratum, cases;
  std::vector<Index> rows = {};  // the cases first
};

/// Its likelihood is the product of the cases' shares over a normaliser, where a share is a rate
/// over the `sum` of those in the set. The vectors have an entry for every row of the data, and
/// only the set's are used. It holds scratch.
class Ties {
 public:
  struct Normaliser {
    double logarithm;
    double by_share;  // what multiplies each row's share in its expected outcome
  };

  virtual ~Ties() = default;

  /// Makes room for this set.
  virtual void prepare(const TiedSet&) {}
  /// The expected outcomes are the derivatives by the log rates. Whatever of them is not in
  /// proportion to the shares is subtracted from `residuals`, if those are given.
  virtual Normaliser normalise(const TiedSet& set, const Vector& rates, double sum,
                               Vector* residuals) = 0;
  virtual void draw(const TiedSet& set, const Vector& rates, double sum, Random& random,
                    VectorOut out) = 0;
  /// Turns expected outcomes into weights w, such that the information is about
  /// diag(w) - w w' / sum(w).
  virtual void weigh(const TiedSet&, Vector& /*expected*/) const {}
};

/// Conditional logistic regression: the sum over every choice of as many cases.
std::unique_ptr<Ties> make_exact_ties();
/// Efron's, for events whose order within a step is not known.
std::unique_ptr<Ties> make_efron_ties();

/// The logarithm of a product of many factors, each within 1e-100 and 1e100, with few calls of log.
class LogProduct {
 public:
  void operator*=(double factor) {
    product_ *= factor;
    if (product_ > 1e-200 && product_ < 1e200) return;
    logarithm_ += std::log(product_);
    product_ = 1;
  }
  double value() const { return logarithm_ + std::log(product_); }

 private:
  double product_ = 1, logarithm_ = 0;
};

}  // namespace lagwise
