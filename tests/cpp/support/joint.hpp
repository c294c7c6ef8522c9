#pragma once

#include <cstdio>
#include <vector>

#include "support/check.hpp"

/// A joint-distribution test (Geweke 2004) made of independent replicates.
///
/// Draw parameters from the prior and data given them. The parameters are then an exact draw from
/// the posterior, and they stay one after any number of steps of a correct sampler, converged or
/// not. So each statistic of parameters and data has the same distribution before and after.
/// The sampler's tuning must not depend on the data or the parameters: use no warm-up.
namespace lagwise::testing {

struct Statistics {
  Statistics& add(const std::string& name, double value);
  Statistics& add(const std::string& name, VectorIn entries);

  std::vector<std::string> names;
  std::vector<double> values;
};

struct Replicate {
  Statistics before, after;
};

struct JointResult {
  /// A correct sampler exceeds this in one comparison out of 1.7 million.
  static constexpr double kLimit = 5;

  /// No statistic changed its distribution, and none stood still, which would prove nothing.
  bool passed() const { return largest_z < kLimit && stuck.empty(); }
  /// For planted errors.
  bool refuted() const { return largest_z >= kLimit; }
  std::string describe() const;

  double largest_z = 0;
  std::string worst, stuck;
};

/// Compares the location and spread of each statistic's ranks, so heavy tails and ties are
/// harmless. Include the log likelihood: a sampler that ignores the data keeps every other margin.
JointResult joint_test(Index replicates, const std::function<Replicate()>& replicate);

}  // namespace lagwise::testing

#define LAGWISE_CHECK_JOINT(verdict, ...)                                \
  do {                                                                   \
    const ::lagwise::testing::JointResult joint_ = __VA_ARGS__;          \
    std::printf("  %s\n", joint_.describe().c_str());                    \
    ::lagwise::testing::check(LAGWISE_PLACE(verdict), joint_.verdict()); \
  } while (false)
#define CHECK_PASSED(...) LAGWISE_CHECK_JOINT(passed, __VA_ARGS__)
#define CHECK_REFUTED(...) LAGWISE_CHECK_JOINT(refuted, __VA_ARGS__)
