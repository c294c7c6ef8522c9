#pragma once

#include "mcmc/random.hpp"
#include "models/design.hpp"

namespace lagwise::testing {

struct LagShape {
  Index width, columns;
  bool is_weighted = false;
};

struct DesignShape {
  Index rows;
  Index banded = 0;  // like a spline of time: each row has up to three neighbouring columns
  Index dense = 0;   // after the first, half of their entries are zero
  std::vector<LagShape> lags = {};
  std::vector<Index> gaps = {};  // the rows that do not follow the row before
  Index smooth = 0;  // the columns of a last block, whose windows are the rows of a dense matrix
};

Design random_design(const DesignShape& shape, Random& random);
IndexVector continues(const DesignShape& shape);

/// Written out whole: the covariates, then the lag columns.
Matrix dense(const Design& design);
Matrix dense(const BorderedMatrix& matrix);

}  // namespace lagwise::testing
