#include "mcmc/nuts.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "support/moments.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

/// Correlations of 0.95 between neighbours, and scales from 0.1 to 10.
struct CorrelatedNormal final : Target {
  static constexpr Index kSize = 6;

  CorrelatedNormal() {
    for (Index i = 0; i < kSize; ++i) {
      for (Index j = 0; j < kSize; ++j) {
        covariance(i, j) = std::pow(0.95, std::abs(i - j)) * std::pow(10, 0.4 * (i + j) - 2);
      }
    }
    precision = inverse(covariance);
  }

  double log_density(VectorIn position, VectorOut gradient) override {
    gradient = -precision.lazyProduct(position);
    return 0.5 * position.dot(gradient);
  }

  Matrix covariance{kSize, kSize}, precision;
};

/// Neal's funnel: the first entry is the log variance of the others.
struct Funnel final : Target {
  static constexpr Index kSize = 4;
  static constexpr double kSpread = 3;

  static Vector draw(Random& random) {
    Vector position = normal_vector(kSize, random);
    position[0] *= kSpread;
    position.tail(kSize - 1) *= std::exp(0.5 * position[0]);
    return position;
  }

  double log_density(VectorIn position, VectorOut gradient) override {
    const double height = position[0];
    const double squares = std::exp(-height) * position.tail(kSize - 1).squaredNorm();
    gradient = -std::exp(-height) * position;
    gradient[0] = 0.5 * (squares - (kSize - 1)) - height / square(kSpread);
    return -0.5 * (squares + (kSize - 1) * height + square(height / kSpread));
  }
};

/// Beta(3, 3) without a transformation, so that trajectories can leave the support.
struct Bounded final : Target {
  double log_density(VectorIn position, VectorOut gradient) override {
    gradient[0] = 2 / position[0] - 2 / (1 - position[0]);
    return 2 * (std::log(position[0]) + std::log(1 - position[0]));
  }
};

constexpr Nuts::Paths kPaths[] = {Nuts::Paths::kToUTurn, Nuts::Paths::kMostlyTimed};

Nuts tuned(Target& target, Vector& position, Random& random, Nuts::Paths paths) {
  constexpr Index kWarmup = 300;
  Nuts nuts(position.size(), kWarmup, {}, paths);
  for (Index step = 0; step < kWarmup; ++step) nuts.transition(target, position, random);
  return nuts;
}

Statistics describe(Target& target, const Vector& position) {
  Vector gradient(position.size());
  return Statistics().add("x", position).add("density", target.log_density(position, gradient));
}

}  // namespace

TEST(a_correlated_normal_has_its_moments_and_takes_few_steps) {
  for (const auto paths : kPaths) {
    constexpr Index kDraws = 20000, kSize = CorrelatedNormal::kSize;
    CorrelatedNormal target;
    Vector position = Vector::Constant(kSize, 5);
    Nuts nuts = tuned(target, position, random, paths);
    Matrix draws(kSize, kDraws), products(kSize * kSize, kDraws);
    Index gradients = 0, divergences = 0;
    for (Index draw = 0; draw < kDraws; ++draw) {
      const NutsReport report = nuts.transition(target, position, random);
      gradients += report.gradients;
      divergences += report.diverged;
      draws.col(draw) = position;
      products.col(draw) = cross(position.transpose(), position.transpose()).reshaped();
    }
    CHECK(largest_z(draws, Vector::Zero(kSize)) < 5);
    CHECK(largest_z(products, target.covariance.reshaped()) < 5);
    CHECK(largest_z(products, 1.15 * target.covariance.reshaped()) > 5);
    CHECK(divergences == 0);
    CHECK(gradients < (paths == Nuts::Paths::kToUTurn ? 20 : 10) * kDraws);
  }
}

TEST(a_funnel_is_kept_although_steps_must_be_halved) {
  for (const auto paths : kPaths) {
    Funnel target;
    Vector start = Funnel::draw(random);
    Nuts nuts = tuned(target, start, random, paths);
    CHECK_PASSED(joint_test(20000, [&] {
      Vector position = Funnel::draw(random);
      const Statistics before = describe(target, position);
      for (int step = 0; step < 4; ++step) nuts.transition(target, position, random);
      return Replicate{before, describe(target, position)};
    }));
  }
}

TEST(a_bounded_target_is_kept) {
  Bounded target;
  Nuts nuts(1, 0);
  CHECK_PASSED(joint_test(20000, [&] {
    Vector position = Vector::Constant(1, random.beta(3, 3));
    const Statistics before = describe(target, position);
    for (int step = 0; step < 3; ++step) nuts.transition(target, position, random);
    return Replicate{before, describe(target, position)};
  }));
}

/// Other samplers use a transition as a Metropolis proposal, which needs detailed balance: a
/// function that changes sign when the two ends are swapped must have mean zero.
TEST(a_transition_is_reversible) {
  for (const auto paths : kPaths) {
    constexpr Index kDraws = 50000;
    Funnel target;
    Vector start = Funnel::draw(random);
    Nuts nuts = tuned(target, start, random, paths);
    Matrix flows(2, kDraws);
    for (Index draw = 0; draw < kDraws; ++draw) {
      const Vector from = Funnel::draw(random);
      Vector to = from;
      nuts.transition(target, to, random);
      const auto flow = [](const Vector& a, const Vector& b) {
        return Eigen::Vector2d(std::tanh(a[0]) * std::tanh(std::abs(b[1])), a[0] > b[0] + 1);
      };
      flows.col(draw) = flow(from, to) - flow(to, from);
    }
    CHECK(largest_z(flows, Vector::Zero(2)) < 5);
  }
}

TEST(a_start_outside_the_support_is_an_error) {
  Bounded target;
  Vector position = Vector::Constant(1, 2);
  CHECK_THROWS("not finite", Nuts(1, 0).transition(target, position, random));
}
