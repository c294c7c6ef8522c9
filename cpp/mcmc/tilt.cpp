#include "mcmc/tilt.hpp"

#include "linalg/ridge_solver.hpp"

namespace lagwise {

Tilt::Tilt(Index size)
    : centre_(Vector::Ones(size)),
      slopes_(Vector::Zero(size)),
      row_(size + 1),
      products_(Matrix::Zero(size + 1, size + 1)) {}

double Tilt::operator()(VectorIn variances) const {
  return (slopes_.array() * features(variances)).sum();
}

void Tilt::restart(VectorIn variances) {
  *this = Tilt(variances.size());
  centre_ = variances.cwiseMax(std::numeric_limits<double>::min());
}

void Tilt::observe(VectorIn from, VectorIn to, double log_ratio) {
  constexpr double kLargeRatio = 3;  // beyond it, a proposal counts for no more
  if (!std::isfinite(log_ratio)) return;
  const double weight = 1 / (1 + square(log_ratio / kLargeRatio));
  row_ << features(to) - features(from), log_ratio;
  products_ += weight * row_.lazyProduct(row_.transpose());
  ++count_;
}

bool Tilt::update() {
  constexpr double kLeastMeanSquare = 0.1, kLeastSignificance = 3, kRidge = 1e-3;
  const Index size = slopes_.size();
  if (count_ < size + 4) return false;
  RidgeSolver solver(size);
  solver.set_system(products_.topLeftCorner(size, size), products_.col(size).head(size));
  if (!solver.factor(kRidge * products_.diagonal().head(size).array() + 1e-12)) return false;
  const double noise = (products_(size, size) - solver.explained()) / (count_ - size);
  if (solver.explained() < kLeastMeanSquare * count_ + kLeastSignificance * size * noise) {
    return false;
  }
  slopes_ += solver.solution();
  products_.setZero();
  count_ = 0;
  return true;
}

}  // namespace lagwise
