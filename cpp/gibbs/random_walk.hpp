#pragma once

#include <cmath>

#include "mcmc/random.hpp"

namespace lagwise {

/// One kind of Metropolis-Hastings step: its size, tuned in burn-in, and its acceptance rate.
class RandomWalk {
 public:
  double size() const { return size_; }

  bool accepts(double log_ratio, Random& random) {
    const bool accepted = random.accepts(log_ratio);
    accepted_ += accepted;
    ++tried_;
    return accepted;
  }

  /// The share accepted since the last call, or not a number if none was tried. While `tuning`,
  /// moves the size towards the best rate for one dimension.
  double close_batch(bool tuning) {
    constexpr double kTargetRate = 0.44;
    if (tried_ == 0) return std::numeric_limits<double>::quiet_NaN();
    const double rate = static_cast<double>(accepted_) / tried_;
    if (tuning) size_ *= std::exp((rate - kTargetRate) / std::sqrt(++batches_));
    accepted_ = tried_ = 0;
    return rate;
  }

 private:
  double size_ = 1;
  Index accepted_ = 0, tried_ = 0, batches_ = 0;
};

}  // namespace lagwise
