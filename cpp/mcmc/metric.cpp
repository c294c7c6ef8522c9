#include "mcmc/metric.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "linalg/packet.hpp"

namespace lagwise {
namespace {

constexpr Index kLargestDense = 400;
// Pulls towards the diagonal estimate, with the weight of this many draws.
constexpr double kPriorDraws = 5;

}  // namespace

Metric::Metric(Index dimension) : scales_(Vector::Ones(dimension)) {}

void Metric::estimate(const Eigen::Ref<const Matrix>& draws,
                      const Eigen::Ref<const Matrix>& gradients, bool correlated) {
  Matrix positions = draws.colwise() - draws.rowwise().mean();
  Matrix slopes = gradients.colwise() - gradients.rowwise().mean();
  const Vector position_spread = positions.rowwise().norm(), slope_spread = slopes.rowwise().norm();
  const Vector scales = position_spread.cwiseQuotient(slope_spread).cwiseSqrt();
  if (!scales.allFinite() || !(scales.array() > 0).all()) return;  // the chain has not moved
  scales_ = scales;
  dense_ = correlated && scales_.size() <= kLargestDense;
  if (!dense_) return;

  // The geometric mean of the draws' scatter and the inverse of the gradients' scatter.
  positions = scales_.cwiseInverse().asDiagonal() * positions;
  slopes = scales_.asDiagonal() * slopes;
  const Vector ridge = kPriorDraws / draws.cols() * position_spread.cwiseProduct(slope_spread);
  Matrix position_scatter = positions * positions.transpose();
  Matrix slope_scatter = slopes * slopes.transpose();
  position_scatter.diagonal() += ridge;
  slope_scatter.diagonal() += ridge;
  const Eigen::LLT<Matrix> slope_factor(slope_scatter);
  const Matrix lower = slope_factor.matrixL();
  const Eigen::SelfAdjointEigenSolver<Matrix> eigen(lower.transpose() * position_scatter * lower);
  const Vector roots = eigen.eigenvalues().cwiseSqrt().cwiseSqrt();
  const Matrix factor = scales_.asDiagonal() * slope_factor.matrixU().solve(eigen.eigenvectors()) *
                        roots.asDiagonal();
  covariance_.setZero(simd::round_up(factor.rows(), simd::kLanes), factor.rows());
  covariance_.topRows(factor.rows()) = factor * factor.transpose();
  product_.resize(covariance_.rows());
  mass_factor_ = scales_.cwiseInverse().asDiagonal() * (lower * eigen.eigenvectors()) *
                 roots.cwiseInverse().asDiagonal();
  dense_ = covariance_.allFinite() && mass_factor_.allFinite();
}

void Metric::apply(VectorIn in, VectorOut out) const {
  if (dense_) {
    product_.noalias() = covariance_ * in;
    out = product_.head(out.size());
  } else {
    out = scales_.cwiseAbs2().cwiseProduct(in);
  }
}

void Metric::draw(Random& random, VectorOut momentum, VectorOut velocity) const {
  random.fill_normal(velocity);
  if (dense_) {
    momentum.noalias() = mass_factor_ * velocity;
  } else {
    momentum = velocity.cwiseQuotient(scales_);
  }
  apply(momentum, velocity);
}

}  // namespace lagwise
