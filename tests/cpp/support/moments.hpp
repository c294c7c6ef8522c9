#pragma once

#include <cmath>

#include "linalg/types.hpp"

namespace lagwise::testing {

/// The largest distance of a row's mean from its expected value, in Monte Carlo standard errors
/// from batch means. Each column of `draws` is one iteration.
inline double largest_z(const Matrix& draws, const Vector& expected) {
  constexpr Index kBatches = 100;
  const Index length = draws.cols() / kBatches;
  double largest = 0;
  for (Index row = 0; row < draws.rows(); ++row) {
    Vector errors(kBatches);
    for (Index batch = 0; batch < kBatches; ++batch) {
      errors[batch] = draws.row(row).segment(batch * length, length).mean() - expected[row];
    }
    const double z = std::abs(errors.sum()) / errors.norm();
    largest = std::isnan(z) ? kInfinity : std::max(largest, z);
  }
  return largest;
}

}  // namespace lagwise::testing
