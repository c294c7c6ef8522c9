#pragma once

#include <array>

#include "linalg/types.hpp"

namespace lagwise {

/// So that a value for each knot of a curve fits on the stack.
inline constexpr Index kMostKnots = 2048;

/// A stationary autoregression whose partial autocorrelations are (q1, -q1 q2, q1 q2 q3), with
/// q = logistic(u). So u sets how smooth a curve is, from separate spikes to a parabola.
///
/// It runs from the last knot to the first. The last three have fewer knots beyond them, so they
/// follow the autoregressions of order 0, 1 and 2, whose innovations are wider.
class Smoothness {
 public:
  static constexpr Index kOrder = 3;
  using Triple = std::array<double, kOrder>;  // Eigen's would stall on being filled one by one

  /// From the three u that start at `first`, which must not be 0: four exponentials cost as one.
  Smoothness(VectorIn hyperparameters, Index first) {
    const Eigen::Array4d odds = hyperparameters.segment<4>(first - 1).array().exp();
    const Eigen::Array4d complements = 1 / (1 + odds), q = odds * complements;
    complements_ = {complements[1], complements[2], complements[3]};
    partials_ = {q[1], -q[1] * q[2], q[1] * q[2] * q[3]};
    double gap = 0;  // 1 - |partial|, which subtracting would round away
    for (Index j = 0; j < kOrder; ++j) {
      gap += complements_[j] * (j ? std::abs(partials_[j - 1]) : 1);
      unexplained_[j] = gap * (2 - gap);
    }
  }

  double q1() const { return partials_[0]; }

  /// The variance of an innovation of the full order, over that of one of this order.
  double narrowing(Index order) const {
    double share = 1;
    for (Index j = order; j < kOrder; ++j) share *= unexplained_[j];
    return share;
  }

  void widen_last(VectorOut variances) const {
    for (Index order = 0; order < std::min(kOrder, variances.size()); ++order) {
      variances[variances.size() - 1 - order] /= narrowing(order);
    }
  }

  /// A row for each knot, by the Durbin-Levinson recursion.
  void weights(Eigen::Ref<Matrix> weights) const {
    const Triple& r = partials_;
    const double first = r[0] * (1 - r[1]);
    const Triple full{first - r[2] * r[1], r[1] - r[2] * first, r[2]};
    const Index knots = weights.rows(), whole = std::max<Index>(knots - kOrder, 0);
    for (Index j = 0; j < kOrder; ++j) std::fill_n(weights.col(j).data(), whole, full[j]);
    if (knots > 1) weights(knots - 2, 0) = r[0];
    if (knots > 2) weights(knots - 3, 0) = first, weights(knots - 3, 1) = r[1];
  }

  // Each of these adds to the three derivatives by u.

  void add_through_weights(const Eigen::Ref<const Matrix>& by_weights, double* by_u) const {
    const Triple& r = partials_;
    const Index knots = by_weights.rows(), whole = std::max<Index>(knots - kOrder, 0);
    Triple by;
    for (Index j = 0; j < kOrder; ++j) by[j] = by_weights.col(j).head(whole).sum();
    const double by_first = by[0] - r[2] * by[1] + (knots > 2 ? by_weights(knots - 3, 0) : 0);
    add_through_partials(
        {(1 - r[1]) * by_first + (knots > 1 ? by_weights(knots - 2, 0) : 0),
         by[1] - r[2] * by[0] - r[0] * by_first + (knots > 2 ? by_weights(knots - 3, 1) : 0),
         by[2] - r[1] * by[0] - r[0] * (1 - r[1]) * by[1]},
        by_u);
  }

  /// `slopes` are the derivatives by the logs of the widened variances, and `by_narrowing` is the
  /// one by the log of narrowing(0), where that scales them all.
  void add_through_variances(VectorIn slopes, double by_narrowing, double* by_u) const {
    Triple by;
    for (Index j = 0; j < kOrder; ++j) {
      if (j < slopes.size()) by_narrowing -= slopes[slopes.size() - 1 - j];
      by[j] = -2 * by_narrowing * partials_[j] / unexplained_[j];
    }
    add_through_partials(by, by_u);
  }

  void add_through_q1(double by_q1, double* by_u) const {
    by_u[0] += by_q1 * q1() * complements_[0];
  }

 private:
  void add_through_partials(const Triple& by_partials, double* by_u) const {
    double by_log = 0;
    for (Index j = kOrder - 1; j >= 0; --j) {
      by_log += by_partials[j] * partials_[j];
      by_u[j] += complements_[j] * by_log;
    }
  }

  Triple complements_;             // 1 - q
  Triple partials_, unexplained_;  // r, and 1 - r^2
};

}  // namespace lagwise
