#pragma once

#include <string>
#include <vector>

#include "linalg/types.hpp"

namespace lagwise {

/// A named run of a sampler's unconstrained coordinates x, and the value that users see.
struct Parameter {
  enum Transform {
    kIdentity,
    kExp,            // shift + exp(scale x)
    kLogistic,       // scale logistic(x)
    kAutoregression  // the coefficients whose partial autocorrelations are tanh(scale x)
  };

  std::string name;
  Index size = 1;
  Transform transform = kExp;
  double scale = 1, shift = 0;
};
using Parameters = std::vector<Parameter>;

}  // namespace lagwise
