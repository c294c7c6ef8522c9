#include "priors/log_linear.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "tiers/hyperparameter_sampler.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr Index kRows = 10, kSize = 4, kDimension = 3;
constexpr Normal kLogLevel{-0.5, 0.8};

Vector means() { return Eigen::Vector4d(1, 0, -1, -2); }
Matrix loadings() { return (Matrix(kSize, 2) << 1, 0, 1, 1, 0, 2, -0.5, 1).finished(); }

/// The sampler is told that the log variances are higher by `error`.
JointResult test_jointly(double error, Random& random) {
  const LogLinearPrior prior("level", kLogLevel, means().array() + error, loadings());
  DenseTier posterior(prior);
  HyperparameterSampler sampler(prior, 0);
  Matrix data = normal_matrix(kRows, kSize + 1, random);
  return joint_test(4000, [&] {
    Vector before = normal_vector(kDimension, random), gradient(kDimension);
    before[0] = kLogLevel.mean + kLogLevel.sd * before[0];
    const Vector logs = means() + loadings().lazyProduct(before.tail(2));
    const Vector coefficients =
        (logs.array() / 2 + before[0]).exp() * normal_vector(kSize, random).array();
    data.col(kSize) = data.leftCols(kSize).lazyProduct(coefficients) + normal_vector(kRows, random);
    posterior.set_products(cross(data, data));
    Vector after = before;
    for (int step = 0; step < 2; ++step) sampler.transition(posterior, after, random);
    const auto describe = [&](const Vector& at) {
      return Statistics()
          .add("hyperparameters", at)
          .add("density", posterior.log_density(at, gradient));
    };
    return Replicate{describe(before), describe(after)};
  });
}

}  // namespace

TEST(log_linear_variances_keep_the_joint_distribution) { CHECK_PASSED(test_jointly(0, random)); }

TEST(wrong_means_are_caught) { CHECK_REFUTED(test_jointly(1, random)); }

TEST(the_gradient_is_right_and_allocates_nothing) {
  const LogLinearPrior prior("level", kLogLevel, means(), loadings());
  DenseTier posterior(prior);
  const Matrix data = normal_matrix(kRows, kSize + 1, random);
  posterior.set_products(cross(data, data));
  const Vector position = normal_vector(kDimension, random);
  Vector gradient(kDimension);
  const Vector expected = numerical_gradient(
      [&](const Vector& near) { return posterior.log_density(near, gradient); }, position);
  CHECK(allocations_in([&] { posterior.log_density(position, gradient); }) == 0);
  CHECK_CLOSE(gradient, expected, 1e-6);
}
