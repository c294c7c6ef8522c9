#pragma once

#include "priors/prior.hpp"

namespace lagwise {

/// A prior's precision F' diag(penalties) F, where row k of F is (1, -weights) from column k on and
/// makes innovation k. Its band is laid out as RidgeSolver's. It allocates nothing after
/// construction.
class BandedPrecision {
 public:
  explicit BandedPrecision(const Prior& prior);

  /// The penalties are 1 / (scale * variances + floors).
  void compute(VectorIn hyperparameters, double scale, VectorIn floors);

  /// The log prior of the hyperparameters that `compute` took. `gradient` also gains the mean
  /// gradient of log p(d), for d with this mean and a covariance whose band is `band` / scale.
  double log_density(VectorIn hyperparameters, VectorIn mean, const Eigen::Ref<const Matrix>& band,
                     VectorOut gradient);

  auto band() const { return band_.topRows(size_); }
  auto variances() const { return variances_.head(size_); }
  auto penalties() const { return penalties_.segment(kMargin, size_); }

 private:
  // Zeros before and after the coefficients let whole vectors be loaded at any shift.
  static constexpr Index kMargin = 8;

  template <int Order>
  void fill_band();
  template <int Order>
  void differentiate();

  const Prior& prior_;
  Index size_, padded_;
  double scale_ = 1;
  Vector variances_, slopes_, mean_;
  Vector penalties_;  // this and weights_ start after the margin
  Matrix weights_, band_, moments_, by_weights_;
};

}  // namespace lagwise
