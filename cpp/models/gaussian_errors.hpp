#pragma once

#include <functional>
#include <optional>

#include "mcmc/random.hpp"
#include "models/design.hpp"
#include "models/effects.hpp"
#include "priors/distributions.hpp"

namespace lagwise {

/// All that a Gaussian likelihood with autoregressive errors needs from the rows.
///
/// Rows fall into unbroken runs, whose errors are independent of each other and start from the
/// stationary distribution. A run's exact sum of squares is a quadratic form in the coefficients of
/// one filter: that of the model's order, or of one less than the run's length if that is smaller.
struct LaggedProducts {
  /// What multiplies coefficients `left` and `right` of the filter of this order.
  struct Piece {
    Index order, left, right;
    BorderedMatrix products;
    SparseProducts with_effects{};  // takes its place if there are any; all pieces share a pattern
  };

  /// The design's last column is the outcome. `continues[t]` is nonzero where row t is one step
  /// after row t - 1. `poll` is called between passes over the rows, and may throw.
  LaggedProducts(
      const Design& design, const IndexVector& continues, Index order,
      const std::function<void()>& poll = [] {}, std::shared_ptr<const Effects> mean_effects = {});

  const BorderedMatrix& shape() const { return pieces.front().products; }

  Index order;
  Index covariates, lags;                  // the second without the outcome
  std::shared_ptr<const Effects> effects;  // if any; they come before the covariates
  Vector row_counts;  // by number of predecessors in the run, counted up to the order
  std::vector<Piece> pieces;
};

/// The errors' scale and autoregression, with their conditional update. Partial autocorrelations
/// are uniform on (-1, 1), and the errors' stationary standard deviation is Exp(1), unless the
/// innovation variance is given an inverse gamma prior.
class GaussianErrors {
 public:
  explicit GaussianErrors(const LaggedProducts& data,
                          std::optional<InverseGamma> sigma_squared = {});

  void set(double sigma, VectorIn partial_autocorrelations);

  /// The stationary standard deviation, and the variance of what the past does not predict.
  double sigma() const;
  double innovation_variance() const { return std::exp(2 * log_innovation_sd_); }
  const Vector& partial_autocorrelations() const { return partials_; }
  auto coefficients() const { return (-filters_.col(data_.order).tail(data_.order)); }

  /// The cross-products of the design, whitened so that each row has the innovation variance.
  void whiten(BorderedMatrix& products) const;
  void whiten(SparseProducts& products) const;

  /// Draws the parameters given the residuals, which are the design times `combination`.
  void update(VectorIn combination, Random& random);

 private:
  void build_filters();
  double sum_of_squares() const;
  double log_density(double log_innovation_sd, double sum_of_squares) const;

  const LaggedProducts& data_;
  std::optional<InverseGamma> sigma_squared_;
  double log_innovation_sd_ = 0;
  Vector partials_;
  Matrix filters_;     // column m is (1, -phi_1, ..., -phi_m) for m predecessors
  Vector precisions_;  // of each filter's output, relative to the innovations
  Vector piece_weights_, piece_squares_, workspace_;
};

}  // namespace lagwise
