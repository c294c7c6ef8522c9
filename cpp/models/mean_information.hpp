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
  /// Z' * this * Z, for Z = picks * distinct. A stratum that holds very many of the columns, as a
  /// risk set holds people's frailties, would make that dense. So its own term is left out, if they
  /// have few events each. That overstates the information about their mean, but not by much.
  SparseRows between(const SparseRows& picks, const SparseRows& distinct) const;

  SparseRows band, strata;
};

}  // namespace lagwise
