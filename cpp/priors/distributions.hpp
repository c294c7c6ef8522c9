#pragma once

#include <cmath>

#include "linalg/types.hpp"

namespace lagwise {

/// The prior of the logarithm of a precision.
struct Normal {
  double mean, sd;

  double log_density(double value) const { return -0.5 * square((value - mean) / sd); }
  double slope(double value) const { return (mean - value) / square(sd); }
};

/// The prior of a variance v, with density proportional to v^(-shape - 1) exp(-scale / v).
struct InverseGamma {
  double shape, scale;

  /// The density of log sqrt(v).
  double log_density_of_log_sd(double log_sd) const {
    return -2 * shape * log_sd - scale * std::exp(-2 * log_sd);
  }
};

}  // namespace lagwise
