#pragma once

#include "mcmc/random.hpp"

namespace lagwise {

/// One slice sampling update of a scalar, by stepping out and shrinking (Neal 2003). `width`
/// should be a few standard deviations, and must not depend on `current`.
template <class LogDensity>
double slice_sample(const LogDensity& log_density, double current, double width, Random& random) {
  constexpr int kMostSteps = 64;
  constexpr int kMostShrinks = 200;  // by then the interval is a single number
  const double height = log_density(current) - random.exponential();
  double left = current - width * random.uniform();
  double right = left + width;
  int steps_left = static_cast<int>(kMostSteps * random.uniform());
  int steps_right = kMostSteps - 1 - steps_left;
  while (steps_left-- > 0 && log_density(left) > height) left -= width;
  while (steps_right-- > 0 && log_density(right) > height) right += width;
  for (int shrink = 0; shrink < kMostShrinks; ++shrink) {
    const double proposal = left + (right - left) * random.uniform();
    if (log_density(proposal) > height) return proposal;
    (proposal < current ? left : right) = proposal;
  }
  return current;
}

}  // namespace lagwise
