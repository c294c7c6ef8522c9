#include "mcmc/peak.hpp"

#include "linalg/ridge_solver.hpp"

namespace lagwise {
namespace {

/// `curvature` is minus the Hessian.
void differentiate(const LogDensity& log_density, const Vector& at, double height, Vector& slopes,
                   Matrix& curvature) {
  constexpr double kStep = 0.01;
  const Index size = at.size();
  const auto step = [&](Index k) { return kStep * Vector::Unit(size, k); };
  Vector rises(size);
  for (Index i = 0; i < size; ++i) {
    rises[i] = log_density(at + step(i)) - height;
    const double back = log_density(at - step(i)) - height;
    slopes[i] = (rises[i] - back) / (2 * kStep);
    curvature(i, i) = -(rises[i] + back) / square(kStep);
    for (Index j = 0; j < i; ++j) {
      const double both = log_density(at + step(i) + step(j)) - height;
      curvature(i, j) = curvature(j, i) = (rises[i] + rises[j] - both) / square(kStep);
    }
  }
}

}  // namespace

Peak find_peak(const LogDensity& log_density, Vector start) {
  constexpr int kMostSteps = 30, kMostBacktracks = 10;
  constexpr double kLongestStep = 1.5, kSmallestGain = 0.05, kLeastCurvature = 0.1;
  const Index size = start.size();
  Peak peak{std::move(start), Matrix::Identity(size, size), 0};
  if (size == 0) return peak;
  double height = log_density(peak.position);
  Vector slopes(size);
  Matrix curvature(size, size);
  RidgeSolver solver(size);
  for (int step = 0; step < kMostSteps; ++step) {
    differentiate(log_density, peak.position, height, slopes, curvature);
    if (!curvature.allFinite()) break;
    solver.set_system(curvature, slopes);
    // A coordinate on a long slope must not shorten the others' steps, so each has its own ridge.
    Vector ridge =
        (slopes.array().abs() / kLongestStep - curvature.diagonal().array()).max(kLeastCurvature);
    while (!solver.factor(ridge) ||
           solver.solution().lpNorm<Eigen::Infinity>() > 2 * kLongestStep) {
      ridge *= 2;
    }
    peak.axes = solver.inverse_factor().transpose();

    Vector change = solver.solution();
    double reached = log_density(peak.position + change);
    for (int halving = 0; !(reached >= height); ++halving) {
      if (halving == kMostBacktracks) return peak;
      reached = log_density(peak.position + (change *= 0.5));
    }
    const double gain = reached - height;
    peak.position += change;
    peak.gain += gain;
    height = reached;
    if (gain < kSmallestGain) break;
  }
  return peak;
}

}  // namespace lagwise
