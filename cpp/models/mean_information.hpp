#pragma once

#include <functional>

#include "families/likelihood.hpp"
#include "linalg/sparse.hpp"

namespace lagwise {

/// The information about the rows' mean predictors, as band - strata' * strata. It is exact, but
/// that a level filter's faint far entries are moved to the diagonal.
struct MeanInformation {
  /// At the point that the likelihood has fixed. No entry is further than `reach` from the
  /// diagonal.
  MeanInformation(Likelihood& likelihood, const Observations& observations, Index reach,
                  const std::function<void()>& poll);

  Vector operator*(const Vector& direction) const;
  /// columns' * this * columns.
  SparseRows between(const SparseRows& columns) const;

  SparseRows band, strata;
};

}  // namespace lagwise
