#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// Leave-one-out predictions by Pareto-smoothed importance sampling (Vehtari et al. 2024).
///
/// From log likelihoods, with a column for each draw, to three numbers for each row: its log
/// predictive density when left out, the same when not, and the Pareto k of its importance weights.
/// That is -inf for equal weights, and inf for a few that dwarf the rest.
Matrix leave_one_out(const Eigen::Ref<const Matrix>& log_likelihoods);

}  // namespace lagwise
