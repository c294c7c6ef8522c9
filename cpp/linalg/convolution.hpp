#pragma once

#include "linalg/types.hpp"

namespace lagwise {

/// How many finite numbers must follow the last one that add_sliding_sums needs.
inline constexpr Index kSlidingPadding = 8;

/// out[i] += sum over j of taps[j] * series[i + j]. With a lag curve as taps this is the lag term,
/// and with the rows' scores as taps it is the gradient by the curve.
void add_sliding_sums(const double* series, VectorIn taps, VectorOut out);

}  // namespace lagwise
