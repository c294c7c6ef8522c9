#pragma once

#include <functional>

#include "linalg/types.hpp"

namespace lagwise {

using LogDensity = std::function<double(const Vector&)>;

/// The top of a density of a few logarithms, and the normal that matches it there.
struct Peak {
  Vector position;
  Matrix axes;  // upper triangular; the covariance is axes * axes'
  double gain;  // in log density, over the start
};

/// By Newton's method on finite differences. It stops well within a standard deviation of the top.
Peak find_peak(const LogDensity& log_density, Vector start);

}  // namespace lagwise
