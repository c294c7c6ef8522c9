#include "mcmc/tilt.hpp"

#include <algorithm>

#include "linalg/ridge_solver.hpp"

namespace lagwise {

Tilt::Tilt(Index size)
    : centre_(Vector::Ones(size)),
      slopes_(Vector::Zero(size + 1)),
      gram_(Matrix::Zero(size + 1, size + 1)),
      scores_(slopes_) {}

void Tilt::find_features(VectorIn variances, double log_density, VectorOut features) const {
  features << variances.cwiseQuotient(variances + centre_), log_density;
}

void Tilt::restart(VectorIn variances) {
  *this = Tilt(variances.size());
  centre_ = variances.cwiseMax(std::numeric_limits<double>::min());
}

void Tilt::observe(VectorIn step, double change, double distance) {
  constexpr double kSteep = 8;  // beyond this slope, a step counts for no more
  if (!std::isfinite(change)) return;
  const double weight = 1 / (square(distance) + square(change / kSteep));
  gram_ += weight * step.lazyProduct(step.transpose());
  scores_ += weight * change * step;
  squares_ += weight * square(change);
  ++count_;
}

Vector Tilt::best_change() const {
  constexpr double kRidge = 1e-3, kFlatteningRidge = 5, kMostFlattening = 0.7;
  const Index last = centre_.size();
  Vector ridge = kRidge * gram_.diagonal().array() + 1e-12, change(last + 1);
  ridge[last] += kFlatteningRidge;
  RidgeSolver all(last + 1), others(last);
  all.set_system(gram_, scores_);
  if (!all.factor(ridge)) return {};
  change[last] =
      std::clamp(slopes_[last] + all.solution()[last], -kMostFlattening, 0.0) - slopes_[last];
  others.set_system(gram_.topLeftCorner(last, last),
                    (scores_ - change[last] * gram_.col(last)).head(last));
  if (!others.factor(ridge.head(last))) return {};
  change.head(last) = others.solution();
  return change;
}

bool Tilt::update() {
  constexpr double kLeastMeanSquare = 0.05, kLeastSignificance = 2, kFewestSpare = 8;
  const auto size = static_cast<double>(slopes_.size());
  if (count_ < size + kFewestSpare) return false;
  const Vector change = best_change();
  if (change.size() == 0) return false;
  const Vector left = scores_ - gram_ * change;
  const double gain = change.dot(scores_ + left), noise = (squares_ - gain) / (count_ - size);
  if (gain < kLeastMeanSquare * count_ + kLeastSignificance * size * noise) return false;
  slopes_ += change;
  // What is left stays, with less weight: the chain may not have arrived when it was seen.
  constexpr double kKept = 0.7;
  gram_ *= kKept;
  scores_ = kKept * left;
  squares_ = kKept * (squares_ - gain);
  count_ *= kKept;
  return true;
}

}  // namespace lagwise
