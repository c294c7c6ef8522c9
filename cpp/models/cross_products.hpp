#pragma once

#include <span>

#include "models/design.hpp"

namespace lagwise {

/// With w_t the design's row t, returns the symmetric part of the sum over `rows` of
/// w_(t - left_shift) w_(t - right_shift)'. Unbroken runs of rows cost time linear in the lags.
BorderedMatrix cross_products(const Design& design, Index bandwidth, std::span<const Index> rows,
                              Index left_shift, Index right_shift);

/// The sum of lag row * covariate row' over the rows.
Matrix lags_by_covariates(const Design& design, std::span<const Index> rows, Index lag_shift,
                          Index covariate_shift);

/// W'W over all the rows.
BorderedMatrix cross_products(const Design& design);

}  // namespace lagwise
