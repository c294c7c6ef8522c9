#pragma once

#include <vector>

#include "linalg/types.hpp"

namespace lagwise {

/// A coordinate that scales a whole variance often has a narrow mode beside a wide plateau, where
/// that variance is negligible, and a trajectory seldom has the energy to cross. Long-tailed
/// Metropolis steps cross at once.
struct Leap {
  Index coordinate;
  double unit = 1;  // its change for a change of one in the log variance
};
using Leaps = std::vector<Leap>;

}  // namespace lagwise
