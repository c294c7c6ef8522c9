#include "priors/non_centred.hpp"
#include "priors/repeated.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "tiers/dense.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr double kNoiseVariance = 0.7;

/// A tiny variance makes a huge ridge, and adding that to the data's products rounds their last
/// digits away, until the floor on the variances stops it. A huge one does so in the reference.
double tolerance(const Matrix& root) {
  const double least = root.diagonal().cwiseAbs2().minCoeff();
  return std::min(4e-15 / least, 1e-4) + 1e-12 * root.squaredNorm() + 1e-11;
}

/// Two terms with the default prior, on fewer rows than there are columns.
struct Regression {
  static constexpr Index kRows = 9, kFirst = 12, kSecond = 3, kSize = kFirst + kSecond;

  explicit Regression(Random& random) : data(normal_matrix(kRows, kSize + 1, random)) {
    prior.append(make_default_prior(kFirst));
    prior.append(make_default_prior(kSecond));
  }

  DenseTier posterior() const {
    DenseTier result(prior);
    Matrix products = cross(data, data);
    products.diagonal() /= 1 + 1e-11;  // undoes the least ridge, which huge variances would show
    result.set_products(products);
    result.set_noise_variance(kNoiseVariance);
    return result;
  }

  /// Hyperparameters, and a square root of the coefficients' prior covariance.
  std::pair<Vector, Matrix> draw(Random& random) const {
    const Vector first = draw_default_hyperparameters(kFirst, random);
    const Vector second = draw_default_hyperparameters(kSecond, random);
    Vector hyperparameters(prior.dimension());
    hyperparameters << first, second;
    Matrix root = Matrix::Zero(kSize, kSize);
    root.topLeftCorner(kFirst, kFirst) = default_factor(first);
    root.bottomRightCorner(kSecond, kSecond) = default_factor(second);
    return {hyperparameters, root};
  }

  /// The root once the floor of docs/model.md is added to each variance.
  Matrix floored(const Matrix& root) const {
    const Eigen::ArrayXd squares = data.leftCols(kSize).colwise().squaredNorm();
    const Eigen::ArrayXd floors = 1e-10 * kNoiseVariance / squares.max(1);
    return root * (1 + floors / root.diagonal().array().square()).sqrt().matrix().asDiagonal();
  }

  /// Cov(d, y), transposed, and Cov(y).
  std::pair<Matrix, Matrix> covariances(const Matrix& root) const {
    const Matrix columns = data.leftCols(kSize),
                 mixed = cross(columns.transpose(), cross(root.transpose(), root.transpose()));
    return {mixed, cross(mixed.transpose(), columns.transpose()) +
                       kNoiseVariance * Matrix::Identity(kRows, kRows)};
  }

  Matrix data;  // the lag columns, then the outcome
  JointPrior prior;
};

}  // namespace

TEST(the_gradient_agrees_with_finite_differences) {
  const Regression regression(random);
  DenseTier posterior = regression.posterior();
  Vector gradient(regression.prior.dimension());
  for (int trial = 0; trial < 20; ++trial) {
    // Near the prior's centre, because differences would magnify the rounding of a huge ridge.
    const Vector position = 0.2 * regression.draw(random).first;
    const Vector expected = numerical_gradient(
        [&](const Vector& near) { return posterior.log_density(near, gradient); }, position);
    const double height = posterior.value(position, gradient);
    CHECK_CLOSE(posterior.log_density(position, gradient), height, 1e-12);
    CHECK_CLOSE(gradient, expected, 1e-6);
  }
}

TEST(the_likelihood_agrees_with_the_dense_marginal) {
  const Regression regression(random);
  const Vector outcome = regression.data.rightCols(1);
  DenseTier posterior = regression.posterior();
  Vector gradient(regression.prior.dimension());
  const auto likelihood = [&](const Matrix& root) {
    return normal_log_density(outcome, regression.covariances(root).second);
  };
  for (int trial = 0; trial < 20; ++trial) {
    const auto [position, stated] = regression.draw(random);
    const Matrix root = regression.floored(stated);
    const double log_prior = regression.prior.log_density(position, root.diagonal().cwiseAbs2(),
                                                          Vector::Zero(root.rows()), gradient);
    CHECK_CLOSE(posterior.log_density(position, gradient) - log_prior,
                likelihood(root) - likelihood(0 * root), tolerance(root));
  }
}

TEST(the_coefficients_agree_with_dense_conditioning) {
  constexpr Index kSize = Regression::kSize;
  const Regression regression(random);
  DenseTier posterior = regression.posterior();
  for (int trial = 0; trial < 5; ++trial) {
    const auto [position, stated] = regression.draw(random);
    const Matrix root = regression.floored(stated);
    CHECK(posterior.condition(position));
    CHECK_CLOSE(posterior.variances(), stated.diagonal().cwiseAbs2(), 1e-10);

    const auto [mixed, marginal] = regression.covariances(root);
    const Matrix gain = cross(inverse(marginal), mixed);
    Vector mean(kSize), leverages(kSize), pulled(kSize);
    Matrix factor(kSize, kSize);
    posterior.colour(Vector::Zero(kSize), mean);
    for (Index k = 0; k < kSize; ++k) posterior.colour(Vector::Unit(kSize, k), factor.col(k));
    factor.colwise() -= mean;
    CHECK_CLOSE(mean, cross(gain, regression.data.rightCols(1)), tolerance(root));
    // In terms of the prior's noise, where no large numbers cancel.
    const Matrix columns = cross(regression.data.leftCols(kSize).transpose(), root);
    const Matrix precision =
        Matrix::Identity(kSize, kSize) + cross(columns, columns) / kNoiseVariance;
    CHECK_CLOSE(cross(factor.transpose(), factor.transpose()),
                cross(root.transpose(), cross(inverse(precision), root.transpose())),
                tolerance(root));

    posterior.leverages(leverages);
    CHECK_CLOSE(leverages.sum(), cross(gain, regression.data.leftCols(kSize)).trace(),
                tolerance(root));
    const Vector gradient = normal_vector(kSize, random);
    posterior.pull_back(gradient, pulled);
    CHECK_CLOSE(pulled, cross(factor, gradient), 1e-9);
  }
}

TEST(the_non_centred_form_gives_the_same_coefficients_and_a_right_gradient) {
  constexpr Index kSize = Regression::kSize;
  const Regression regression(random);
  const auto [position, root] = regression.draw(random);
  const Index dimension = position.size();
  const Vector noise = normal_vector(kSize, random), pull = normal_vector(kSize, random);
  NonCentred form(regression.prior);
  Vector coefficients(kSize), recovered(kSize), both(dimension + kSize), gradient(both.size());
  form.colour(position, noise, coefficients);
  CHECK_CLOSE(coefficients, cross(root.transpose(), noise), 1e-9);

  both << 0.2 * position, noise;
  const auto density = [&](const Vector& at) {
    form.colour(at.head(dimension), at.tail(kSize), coefficients);
    return pull.dot(coefficients) + form.log_density(at.head(dimension), at.tail(kSize), pull,
                                                     gradient.head(dimension),
                                                     gradient.tail(kSize));
  };
  const Vector expected = numerical_gradient(density, both);
  density(both);
  CHECK_CLOSE(gradient, expected, 1e-6);
  form.whiten(both.head(dimension), coefficients, recovered);
  CHECK_CLOSE(recovered, noise, 1e-8);
}

TEST(repeated_priors_scale_their_copies_and_have_a_right_gradient) {
  constexpr Index kEach = 5, kCopies = 3;
  const Matrix data = normal_matrix(30, kEach * kCopies + 1, random);
  for (const bool fades : {false, true}) {
    const RepeatedPrior prior(make_default_prior(kEach), kCopies,
                              fades ? std::optional(RepeatedPrior::Fading{-1, 2}) : std::nullopt);
    const Vector position = 0.3 * normal_vector(prior.dimension(), random);
    DenseTier posterior(prior);
    posterior.set_products(cross(data, data));
    Vector gradient(position.size());
    const Vector expected = numerical_gradient(
        [&](const Vector& near) { return posterior.log_density(near, gradient); }, position);
    const double height = posterior.value(position, gradient);
    CHECK_CLOSE(posterior.log_density(position, gradient), height, 1e-12);
    CHECK_CLOSE(gradient, expected, 1e-6);

    const double last = fades ? std::exp(-kCopies + 2 * position.tail(kCopies).sum()) : 1;
    CHECK_CLOSE(posterior.variances().tail(kEach),
                last * default_variances(position.head(position.size() - fades * kCopies)), 1e-10);
  }
}

TEST(refreshing_keeps_the_variances_and_the_prior) {
  for (const Index size : {3, 12}) {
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
