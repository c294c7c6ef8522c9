#pragma once

#include "linalg/types.hpp"

/// exp and log of many numbers, to within a few units in the last place.
namespace lagwise {

/// These may write over their argument.
void exponentials(const double* x, Index size, double* out);
void logarithms(const double* x, Index size, double* out);

}  // namespace lagwise
