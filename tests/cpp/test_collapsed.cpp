#include "models/collapsed.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr double kNoiseVariance = 0.7;

/// Two terms with the default prior, on fewer rows than there are columns.
struct Regression {
  static constexpr Index kRows = 9, kFirst = 8, kSecond = 3, kSize = kFirst + kSecond;

  explicit Regression(Random& random) : data(normal_matrix(kRows, kSize + 1, random)) {
    prior.append(make_default_prior(kFirst));
    prior.append(make_default_prior(kSecond));
  }

  CollapsedPosterior posterior(double weight = 1) const {
    CollapsedPosterior result(prior);
    result.set_products(weight * cross(data, data));
    result.set_noise_variance(kNoiseVariance);
    return result;
  }

  /// Hyperparameters, and their variances.
  std::pair<Vector, Vector> draw(Random& random) const {
    const Vector first = draw_default_hyperparameters(kFirst, random);
    const Vector second = draw_default_hyperparameters(kSecond, random);
    Vector hyperparameters(prior.dimension()), variances(kSize);
    hyperparameters << first, second;
    variances << default_variances(first), default_variances(second);
    return {hyperparameters, variances};
  }

  /// Cov(d, y), transposed, and Cov(y).
  std::pair<Matrix, Matrix> covariances(const Vector& variances) const {
    const Matrix columns = data.leftCols(kSize), mixed = columns * variances.asDiagonal();
    return {mixed, cross(mixed.transpose(), columns.transpose()) +
                       kNoiseVariance * Matrix::Identity(kRows, kRows)};
  }

  Matrix data;  // the lag columns, then the outcome
  JointPrior prior;
};

}  // namespace

TEST(the_gradient_agrees_with_finite_differences) {
  const Regression regression(random);
  CollapsedPosterior posterior = regression.posterior();
  Vector gradient(regression.prior.dimension());
  for (int trial = 0; trial < 20; ++trial) {
    const Vector position = regression.draw(random).first;
    const Vector expected = numerical_gradient(
        [&](const Vector& near) { return posterior.log_density(near, gradient); }, position);
    posterior.log_density(position, gradient);
    CHECK_CLOSE(gradient, expected, 1e-6);
  }
}

TEST(the_likelihood_agrees_with_the_dense_marginal) {
  const Regression regression(random);
  const Vector outcome = regression.data.rightCols(1);
  CollapsedPosterior with_data = regression.posterior(), without = regression.posterior(0);
  Vector gradient(regression.prior.dimension());
  const auto likelihood = [&](const Vector& variances) {
    return normal_log_density(outcome, regression.covariances(variances).second);
  };
  for (int trial = 0; trial < 20; ++trial) {
    const auto [position, variances] = regression.draw(random);
    CHECK_CLOSE(with_data.log_density(position, gradient) - without.log_density(position, gradient),
                likelihood(variances) - likelihood(0 * variances), 1e-9);
  }
}

TEST(the_coefficients_agree_with_dense_conditioning) {
  constexpr Index kSize = Regression::kSize;
  const Regression regression(random);
  CollapsedPosterior posterior = regression.posterior();
  const auto [position, variances] = regression.draw(random);
  CHECK(posterior.condition(position));
  CHECK_CLOSE(posterior.variances(), variances, 1e-12);

  const auto [mixed, marginal] = regression.covariances(variances);
  const Matrix gain = cross(inverse(marginal), mixed);
  Vector mean(kSize), leverages(kSize), pulled(kSize);
  Matrix factor(kSize, kSize);
  posterior.colour(Vector::Zero(kSize), mean);
  for (Index k = 0; k < kSize; ++k) posterior.colour(Vector::Unit(kSize, k), factor.col(k));
  factor.colwise() -= mean;
  CHECK_CLOSE(mean, cross(gain, regression.data.rightCols(1)), 1e-9);
  CHECK_CLOSE(cross(factor.transpose(), factor.transpose()),
              Matrix(variances.asDiagonal()) - cross(gain, mixed), 1e-9);

  posterior.leverages(leverages);
  CHECK_CLOSE(leverages, cross(gain, regression.data.leftCols(kSize)).diagonal(), 1e-9);
  const Vector gradient = normal_vector(kSize, random);
  posterior.pull_back(gradient, pulled);
  CHECK_CLOSE(pulled, cross(factor, gradient), 1e-9);
}

TEST(refreshing_keeps_the_variances_and_the_prior) {
  for (const Index size : {2, 6}) {
    const auto prior = make_default_prior(size);
    const JointResult result = joint_test(10000, [&] {
      const Vector before = draw_default_hyperparameters(size, random);
      Vector after = before;
      for (int step = 0; step < 3; ++step) prior->refresh(random, after);
      CHECK_CLOSE(default_variances(after), default_variances(before), 1e-9);
      return Replicate{Statistics().add("h", before), Statistics().add("h", after)};
    });
    CHECK(!result.refuted(), result.describe());  // some hyperparameters rightly stand still
  }
}
