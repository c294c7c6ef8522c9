#include "mcmc/slice.hpp"
#include "support/joint.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

/// A Poisson count whose rate is Exp(1), sampled on the log scale.
JointResult poisson_rate_test(int steps, double jacobian_power, Random& random) {
  return joint_test(4000, [&] {
    double log_rate = std::log(random.exponential());
    const double count = random.poisson(std::exp(log_rate));
    const auto log_likelihood = [&](double value) { return count * value - std::exp(value); };
    const auto statistics = [&] {
      return Statistics().add("log rate", log_rate).add("likelihood", log_likelihood(log_rate));
    };
    const Statistics before = statistics();
    for (int step = 0; step < steps; ++step) {
      log_rate = slice_sample(
          [&](double value) {
            return log_likelihood(value) - std::exp(value) + jacobian_power * value;
          },
          log_rate, 0.7, random);
    }
    return Replicate{before, statistics()};
  });
}

}  // namespace

TEST(slice_sampling_keeps_the_joint_distribution) { CHECK_PASSED(poisson_rate_test(3, 1, random)); }

TEST(a_missing_jacobian_is_caught) { CHECK_REFUTED(poisson_rate_test(3, 0, random)); }

TEST(a_sampler_that_stands_still_does_not_pass) {
  CHECK(!poisson_rate_test(0, 1, random).passed());
}
