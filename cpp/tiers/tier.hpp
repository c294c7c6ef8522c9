#pragma once

#include "linalg/bordered.hpp"
#include "mcmc/chain.hpp"

namespace lagwise {

/// Columns may be collinear. With this share added to their squares, even the huge variances that
/// warm-up and leaps visit leave pivots that are more than rounding error.
inline constexpr double kSmallestRidgeRatio = 1e-11;

/// Coefficients that are integrated out of a Gaussian likelihood together, before those of the
/// later tiers. The defaults are for a tier that keeps no coefficients, or has no hyperparameters.
class Tier {
 public:
  virtual ~Tier() = default;

  virtual Index size() const { return 0; }
  /// How many of its first coefficients are auxiliary, and not recorded. Only for the first tier.
  virtual Index hidden() const { return 0; }
  /// Returns [S s; s' *] of the later coefficients, with its own integrated out.
  virtual const Matrix& integrate() = 0;

  /// `point` has its noise and then the later coefficients. The noise becomes its coefficients.
  virtual void colour(VectorOut /*point*/) const {}
  /// Turns a gradient by what `colour` leaves into one by what it takes.
  virtual void pull_back(VectorOut /*gradient*/) const {}

  /// Moves its hyperparameters given the later coefficients. Returns whether that diverged.
  virtual bool move(VectorIn /*later*/, Random&) { return false; }
  virtual void record(Recorder&) const {}
};

/// The first `count` columns of `products`, under a flat prior. Its owner may change the products.
class FixedTier final : public Tier {
 public:
  FixedTier(const BorderedMatrix& products, Index count)
      : products_(products), projection_(products, count) {}

  Index size() const override { return projection_.count(); }
  const Matrix& integrate() override {
    projection_.compute(products_);
    return projection_.remainder();
  }
  void colour(VectorOut point) const override { projection_.colour(point); }
  void pull_back(VectorOut gradient) const override { projection_.pull_back(gradient); }

 private:
  const BorderedMatrix& products_;
  Projection projection_;
};

}  // namespace lagwise
