#include "mcmc/fitted_proposal.hpp"

#include <algorithm>
#include <numbers>

namespace lagwise {
namespace {

constexpr double kFreedom = 8;  // of the Student coordinates
constexpr double kShareOfSteps = 0.3, kStepScale = 2;

double log_density_along(const Warp& warp, double x) {
  return -0.5 * (kFreedom + 1) * std::log1p(square(x) / kFreedom) - std::log(warp(x).slope);
}

}  // namespace

FittedProposal::FittedProposal(Index dimension)
    : peak_{Vector::Zero(dimension), Matrix::Identity(dimension, dimension), 0},
      warps_(dimension),
      along_(dimension) {}

void FittedProposal::fit(const LogDensity& log_density, const Vector& start) {
  peak_ = find_peak(log_density, start);
  for (Index axis = 0; Warp& warp : warps_) {
    warp = Warp::to_match(
        [&](double along) { return log_density(centre() + along * peak_.axes.col(axis)); });
    ++axis;
  }
}

Vector FittedProposal::draw(Random& random) const {
  Vector position = centre();
  for (Index axis = 0; const Warp& warp : warps_) {
    position += warp(random.normal()).value * peak_.axes.col(axis++);
  }
  return position;
}

double FittedProposal::redraw(Index axis, Random& random) {
  const Warp& warp = warps_[axis];
  const double before = warp.inverse(along_[axis]), normal = random.normal();
  const double after = normal * std::sqrt(kFreedom / 2 / random.gamma(kFreedom / 2));
  along_[axis] = warp(after).value;
  return log_density_along(warp, before) - log_density_along(warp, after);
}

double FittedProposal::propose(VectorIn from, VectorOut to, Random& random) {
  const auto chosen = static_cast<Index>(random.uniform() * from.size());
  was_fresh_ = random.uniform() >= kShareOfSteps;
  if (!was_fresh_) {
    to = from;
    to[chosen] += kStepScale * peak_.axes(chosen, chosen) *
                  std::tan(std::numbers::pi * (random.uniform() - 0.5));
    return 0;
  }
  along_ = from - centre();
  peak_.axes.triangularView<Eigen::Upper>().solveInPlace(along_);
  double log_ratio = 0;
  for (Index axis = 0; axis < from.size(); ++axis) {
    if (axis == chosen || random.uniform() < share_) log_ratio += redraw(axis, random);
  }
  to = centre() + peak_.axes.lazyProduct(along_);
  return log_ratio;
}

void FittedProposal::tune(double acceptance) {
  constexpr double kTargetAcceptance = 0.3, kRate = 0.05;
  if (was_fresh_) share_ = std::clamp(share_ + kRate * (acceptance - kTargetAcceptance), 0.0, 1.0);
}

}  // namespace lagwise
