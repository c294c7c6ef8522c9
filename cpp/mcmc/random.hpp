#pragma once

#include <numpy/random/bitgen.h>

#include <random>
#include <vector>

#include "linalg/types.hpp"

namespace lagwise {

using Seed = std::vector<std::uint32_t>;

/// One chain's random stream. The engine is fixed by the C++ standard and the distributions are
/// NumPy's, because the standard library's differ between compilers.
class Random {
 public:
  explicit Random(const Seed& seed);
  Random(const Random&) = delete;
  Random& operator=(const Random&) = delete;

  /// On [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double normal();
  void fill_normal(VectorOut values);
  double exponential();
  /// With rate 1.
  double gamma(double shape);
  double beta(double a, double b);
  std::int64_t poisson(double mean);
  std::int64_t binomial(std::int64_t trials, double probability);

  /// The Metropolis test. A ratio that is not a number is rejected.
  bool accepts(double log_ratio) { return log_ratio >= 0 || -exponential() < log_ratio; }

 private:
  std::mt19937_64 engine_;
  bitgen_t bits_;
};

}  // namespace lagwise
