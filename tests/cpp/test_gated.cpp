#include <numbers>

#include "priors/gated.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "tiers/hyperparameter_sampler.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr Index kRows = 12, kKnots = 6, kSize = kKnots + 1;

// The prior of a history as docs/model.md states it, written without the core's constants.

Vector draw_hyperparameters(Random& random) {
  Vector hyperparameters = normal_vector(6 + kKnots, random);
  hyperparameters[0] = std::log(0.1 * std::expm1(random.exponential() / 2));
  hyperparameters[1] = 3.2 + 0.8 * hyperparameters[1];
  hyperparameters[2] = std::log(random.exponential());
  hyperparameters.segment<3>(3) = Eigen::Vector3d(7, -2, 0) + 4 * hyperparameters.segment<3>(3);
  return hyperparameters;
}

Matrix factor_of(const Vector& hyperparameters) {
  const Eigen::Array3d u = hyperparameters.segment<3>(3);
  const double q1 = partials_of(u)[0], zeta = std::exp(hyperparameters[1]);
  const Eigen::ArrayXd places = Eigen::ArrayXd::LinSpaced(kKnots, 0, kKnots - 1);
  Eigen::ArrayXd a = 1 / (1 + (places / 1.8).square()), field = 0 * places;
  a /= std::sqrt(a.square().mean());
  Vector variances = Vector::Constant(kSize, std::exp(2 * hyperparameters[2]));
  for (Index m = 0; m < kKnots; ++m) {
    field += (q1 * zeta * a[m] + 4 * (1 - q1)) * hyperparameters[6 + m] *
             std::sqrt((m ? 2.0 : 1.0) / kKnots) *
             (std::numbers::pi * m * (places + 0.5) / kKnots).cos();
    variances[m] = std::exp(2 * hyperparameters[0]) * unexplained(u, kKnots - 1 - m);
  }
  Matrix factor = autoregression_factor(u, variances);
  factor.topRows(kKnots).array().colwise() *= 0.001 + 1 / (1 + (-field).exp());
  return factor;
}

/// The data come from a curve that is `error` times as large as the prior says.
JointResult test_jointly(double error, Random& random) {
  const GatedPrior prior(kKnots);
  DenseTier posterior(prior);
  HyperparameterSampler sampler(prior, 0);
  Matrix data = 4 * normal_matrix(kRows, kSize + 1, random);
  return joint_test(4000, [&] {
    Vector before = draw_hyperparameters(random), gradient(before.size());
    const Vector coefficients = error * factor_of(before).lazyProduct(normal_vector(kSize, random));
    data.col(kSize) = data.leftCols(kSize).lazyProduct(coefficients) + normal_vector(kRows, random);
    posterior.set_products(cross(data, data));
    Vector after = before;
    for (int step = 0; step < 6; ++step) sampler.transition(posterior, after, random);
    const auto describe = [&](const Vector& at) {
      return Statistics()
          .add("hyperparameters", at)
          .add("density", posterior.log_density(at, gradient));
    };
    return Replicate{describe(before), describe(after)};
  });
}

}  // namespace

TEST(gates_keep_the_joint_distribution) { CHECK_PASSED(test_jointly(1, random)); }

TEST(a_wrong_size_is_caught) { CHECK_REFUTED(test_jointly(2, random)); }

TEST(the_likelihood_is_the_dense_one_and_the_same_for_reversed_lags) {
  const GatedPrior prior(kKnots);
  DenseTier posterior(prior);
  for (int trial = 0; trial < 20; ++trial) {
    Matrix data = normal_matrix(kRows, kSize + 1, random);
    Vector position = 0.3 * draw_hyperparameters(random), gradient(position.size());
    const Matrix roots = cross(factor_of(position), data.leftCols(kSize).transpose());
    const Matrix noise = Matrix::Identity(kRows, kRows);
    const double expected =
        normal_log_density(data.col(kSize), cross(roots, roots) + noise) -
        normal_log_density(data.col(kSize), noise) +
        prior.log_density(position, Vector::Ones(kSize), Vector::Zero(kSize), gradient);
    for (int turn = 0; turn < 2; ++turn) {
      posterior.set_products(cross(data, data));
      CHECK_CLOSE(posterior.log_density(position, gradient), expected, 1e-5);
      data.leftCols(kKnots).rowwise().reverseInPlace();
      for (Index m = 1; m < kKnots; m += 2) position[6 + m] *= -1;
    }
  }
}

TEST(the_gradient_is_right_and_allocates_nothing) {
  for (const Index knots : {1, 2, 3, 9}) {
    const GatedPrior prior(knots);
    DenseTier posterior(prior);
    const Matrix data = normal_matrix(kRows, knots + 2, random);
    posterior.set_products(cross(data, data));
    const Vector position = 0.7 * normal_vector(prior.dimension(), random);
    Vector gradient(position.size());
    const Vector expected = numerical_gradient(
        [&](const Vector& near) { return posterior.log_density(near, gradient); }, position);
    CHECK(allocations_in([&] { posterior.log_density(position, gradient); }) == 0);
    CHECK_CLOSE(gradient, expected, 1e-6);
  }
}
