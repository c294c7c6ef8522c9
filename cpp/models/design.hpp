#pragma once

#include <vector>

#include "linalg/bordered.hpp"
#include "linalg/sparse.hpp"

namespace lagwise {

/// Columns made from windows of one series, never stored whole: row t is
/// weight(t) * window(t)' * basis. A window runs forwards in time, so the basis has the longest lag
/// in its first row.
struct LagColumns {
  Vector series;
  IndexVector starts;
  Matrix basis;
  Vector weights = {};  // of the rows; empty means ones

  Index width() const { return basis.rows(); }
  double weight(Index row) const { return weights.size() ? weights[row] : 1; }
  auto window(Index row) const { return series.segment(starts[row], width()); }

  /// One plain column.
  static LagColumns of(Vector values);
};

/// The columns of a linear predictor: covariates, then each block of lag columns.
struct Design {
  SparseRows covariates;
  Index banded_size = 0;  // this many leading covariates overlap only their neighbours
  std::vector<LagColumns> lags;

  Index rows() const { return covariates.rows(); }
  Index lag_size() const;

  /// Throws unless every index is in range.
  void validate() const;

  /// The bandwidth of the banded covariates' products between rows up to `shift` apart.
  /// `predecessors[t]` says how many rows before t are in its run; empty means none.
  Index bandwidth(const IndexVector& predecessors = {}, Index shift = 0) const;
};

}  // namespace lagwise
