#pragma once

#include <functional>

#include "linalg/types.hpp"

namespace lagwise {

/// An increasing map of the line, which can turn a standard normal variable into one with an
/// exponential tail on either side. The log of a scale that may be zero has such a tail.
struct Warp {
  struct Image {
    double value, slope, curvature;
  };

  /// The one that best matches the quantiles of a density with one peak, not far from zero. It is
  /// the identity if the density is not finite there.
  static Warp to_match(const std::function<double(double)>& log_density);

  Image operator()(double normal) const;
  double inverse(double value) const;

  /// Of a constant, a line, the left tail and the right tail.
  Eigen::Vector4d weights{0, 1, 0, 0};
};

}  // namespace lagwise
