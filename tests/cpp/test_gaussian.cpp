#include "models/gaussian.hpp"
#include "support/dense.hpp"
#include "support/designs.hpp"
#include "support/effects.hpp"
#include "support/joint.hpp"
#include "support/moments.hpp"
#include "support/records.hpp"
#include "support/terms_prior.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

/// The autocorrelations at lags 0 to count - 1, and the coefficients, of the process with these
/// partial autocorrelations. Each comes from the Yule-Walker equations, solved densely.
struct Autoregression {
  Autoregression(const Vector& partials, Index count) : correlations(Vector::Ones(count)) {
    for (Index lag = 1; lag < count; ++lag) {
      const Index used = coefficients.size();
      correlations[lag] = coefficients.dot(correlations.segment(lag - used, used).reverse());
      if (lag > partials.size()) continue;
      const double unexplained = 1 - coefficients.dot(correlations.segment(1, used));
      correlations[lag] += partials[lag - 1] * unexplained;
      coefficients = cross(inverse(matrix(IndexVector::Ones(lag))), correlations.segment(1, lag));
    }
  }

  /// The correlations of rows in independent runs.
  Matrix matrix(const IndexVector& continues) const {
    Matrix result = Matrix::Identity(continues.size(), continues.size());
    for (Index row = 0; row < continues.size(); ++row) {
      for (Index other = row; other > 0 && continues[other]; --other) {
        result(row, other - 1) = result(other - 1, row) = correlations[row - other + 1];
      }
    }
    return result;
  }

  Vector correlations, coefficients;
};

Vector uniform_partials(Index order, double limit, Random& random) {
  Vector partials(order);
  for (double& partial : partials) partial = limit * (2 * random.uniform() - 1);
  return partials;
}

GaussianModel model_of(Design design, const Vector& outcome, const DesignShape& shape, Index order,
                       std::shared_ptr<const Prior> prior, const SomeEffects* effects = nullptr) {
  design.lags.push_back(LagColumns::of(outcome));
  return {LaggedProducts(
              design, continues(shape), order, [] {}, effects ? effects->core : nullptr),
          std::move(prior)};
}

/// The default prior, without the Jacobian of the logarithm of its first hyperparameter.
struct WithoutJacobian final : Prior {
  explicit WithoutJacobian(Index count) : right(make_default_prior(count)) {}
  Index size() const override { return right->size(); }
  Index dimension() const override { return right->dimension(); }
  Parameters parameters() const override { return right->parameters(); }
  void variances(VectorIn at, VectorOut out) const override { right->variances(at, out); }
  void initialise(Random& random, VectorOut at) const override { right->initialise(random, at); }
  double log_density(VectorIn at, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override {
    const double density = right->log_density(at, variances, slopes, gradient);
    gradient[0] -= 1;
    return density - at[0];
  }
  Index order() const override { return right->order(); }
  void weights(VectorIn at, Eigen::Ref<Matrix> out) const override { right->weights(at, out); }
  void add_weight_gradient(VectorIn at, const Eigen::Ref<const Matrix>& by_weights,
                           VectorOut gradient) const override {
    right->add_weight_gradient(at, by_weights, gradient);
  }

  std::shared_ptr<const Prior> right;
};

enum class Planted { kNothing, kMissingJacobian, kGapsIgnored, kUnsharedVariance };

/// Covariates have a flat prior, which cannot be drawn from. But shifting their coefficients only
/// shifts the outcome, so the test is exact with any true value, here zero, for statistics that
/// see those coefficients through the residuals alone.
JointResult gaussian_joint_test(const DesignShape& shape, Index order, Random& random,
                                Planted planted = Planted::kNothing,
                                const SomeEffects* effects = nullptr) {
  const Design design = random_design(shape, random);
  const Index size = design.lag_size(), count = design.covariates.cols();
  const Matrix columns = dense(design).transpose();
  const TermsPrior terms{size - shape.smooth, shape.smooth, planted != Planted::kUnsharedVariance};
  DesignShape assumed = shape;
  if (planted == Planted::kGapsIgnored) assumed.gaps.clear();
  const std::shared_ptr<const Prior> prior =
      planted == Planted::kMissingJacobian ? std::make_shared<WithoutJacobian>(size) : terms.make();
  return joint_test(effects ? 4000 : 10000, [&] {
    SomeEffects::Draw drawn = effects ? effects->draw(random) : SomeEffects::Draw();
    const GaussianState truth{terms.draw_hyperparameters(random), random.exponential(),
                              uniform_partials(order, 1, random), drawn.hyperparameters,
                              drawn.curve_hyperparameters};
    const Autoregression process(truth.partial_autocorrelations, shape.rows);
    Vector coefficients = Vector::Zero(count + size);
    coefficients.tail(size) = terms.draw_coefficients(truth.hyperparameters, random);
    const Matrix colour = truth.sigma * cholesky(process.matrix(continues(shape))).transpose();
    const auto fitted = [&] {
      Vector values = cross(columns, coefficients);
      if (effects) values += effects->columns.lazyProduct(drawn.effects);
      return values;
    };
    const Vector outcome = fitted() + cross(colour, normal_vector(shape.rows, random));

    const auto describe = [&](const Vector& hyperparameters, double sigma, const Vector& ar) {
      const Vector errors = (outcome - fitted()) / sigma;
      const Vector bends = coefficients.tail(size);
      const double serial = errors.head(shape.rows - 1).dot(errors.tail(shape.rows - 1));
      Statistics all;
      if (effects) effects->describe(drawn, all);
      return all.add("hyperparameters", hyperparameters)
          .add("coefficients", bends)
          .add("standardised", terms.noise(hyperparameters, bends))
          .add("sigma", sigma)
          .add("ar", ar)
          .add("squared errors", errors.squaredNorm())
          .add("ar times serial products", serial * ar)
          .add("scores", cross(columns.transpose(), errors).col(0));
    };
    const Statistics before = describe(truth.hyperparameters, truth.sigma, process.coefficients);

    const GaussianModel model = model_of(design, outcome, assumed, order, prior, effects);
    GaussianChain chain(model, truth, 0);
    for (int step = 0; step < 5; ++step) chain.step(random);
    const Record record(model, chain);
    coefficients.head(count) = record["covariates"];
    coefficients.tail(size) = record["coefficients"];
    if (effects)
      drawn = {record["effect_hyperparameters"], record["effects"],
               record["curve_hyperparameters"]};
    return Replicate{before, describe(record["hyperparameters"], record["sigma"][0], record["ar"])};
  });
}

const DesignShape kPlain{.rows = 10, .lags = {{4, 4}}};
const DesignShape kSmooth{.rows = 14, .dense = 1, .lags = {{3, 3}}, .gaps = {7}, .smooth = 4};
const DesignShape kGaps{.rows = 14, .lags = {{5, 3}}, .gaps = {1, 3, 9}};
const DesignShape kCovariates{.rows = 16, .banded = 3, .dense = 1, .lags = {{3, 3}}, .gaps = {7}};

}  // namespace

TEST(joint_with_independent_errors) { CHECK_PASSED(gaussian_joint_test(kPlain, 0, random)); }

TEST(joint_with_one_knot) {
  CHECK_PASSED(gaussian_joint_test({.rows = 5, .lags = {{1, 2}}}, 0, random));
}

TEST(joint_with_ar1_errors) { CHECK_PASSED(gaussian_joint_test(kPlain, 1, random)); }

// Such errors are so predictable that longer windows would pin the first coefficient to its truth,
// which looks like a stuck chain.
TEST(joint_with_ar3_errors_and_gaps) {
  const DesignShape shape{.rows = kGaps.rows, .lags = {{2, 3}}, .gaps = kGaps.gaps};
  CHECK_PASSED(gaussian_joint_test(shape, 3, random));
}

TEST(joint_with_covariates) { CHECK_PASSED(gaussian_joint_test(kCovariates, 0, random)); }

TEST(joint_with_covariates_ar2_errors_and_a_gap) {
  CHECK_PASSED(gaussian_joint_test(kCovariates, 2, random));
}

TEST(joint_with_a_smooth) { CHECK_PASSED(gaussian_joint_test(kSmooth, 1, random)); }

TEST(joint_with_effects) {
  const SomeEffects effects(kCovariates.rows), beside_gaps(kGaps.rows);
  CHECK_PASSED(gaussian_joint_test(kCovariates, 0, random, Planted::kNothing, &effects));
  CHECK_PASSED(gaussian_joint_test(kCovariates, 1, random, Planted::kNothing, &effects));
  CHECK_PASSED(gaussian_joint_test(kGaps, 3, random, Planted::kNothing, &beside_gaps));
}

TEST(joint_with_curves_among_the_effects) {
  const SomeEffects smooth(kCovariates.rows, false, SomeEffects::Curves::kSmooth);
  const SomeEffects rough(kCovariates.rows, false, SomeEffects::Curves::kRough);
  CHECK_PASSED(gaussian_joint_test(kCovariates, 1, random, Planted::kNothing, &smooth));
  CHECK_REFUTED(gaussian_joint_test(kCovariates, 1, random, Planted::kNothing, &rough));
}

TEST(joint_test_catches_a_normaliser_that_ignores_the_constraints_of_effects) {
  const SomeEffects miscounted(kPlain.rows, true);
  CHECK_REFUTED(gaussian_joint_test(kPlain, 0, random, Planted::kNothing, &miscounted));
}

TEST(joint_test_catches_a_smooth_with_the_wrong_variance) {
  CHECK_REFUTED(gaussian_joint_test(kSmooth, 1, random, Planted::kUnsharedVariance));
}

TEST(joint_test_catches_a_missing_jacobian) {
  CHECK_REFUTED(gaussian_joint_test(kPlain, 0, random, Planted::kMissingJacobian));
}

TEST(joint_test_catches_ignored_gaps) {
  CHECK_REFUTED(gaussian_joint_test(kGaps, 1, random, Planted::kGapsIgnored));
}

TEST(whitening_agrees_with_the_dense_correlation_matrix) {
  const DesignShape shape{.rows = 40,
                          .banded = 9,
                          .dense = 2,
                          .lags = {{6, 3}},
                          .gaps = {1, 3, 6, 22, 39},
                          .smooth = 5};
  const Design design = random_design(shape, random);
  const Matrix columns = dense(design);
  for (const Index order : {0, 1, 2, 5}) {
    const Vector partials = uniform_partials(order, 0.8, random);
    const Autoregression process(partials, shape.rows);
    const LaggedProducts data(design, continues(shape), order);
    GaussianErrors errors(data);
    errors.set(1.7, partials);
    BorderedMatrix whitened = data.shape();
    errors.whiten(whitened);
    const Matrix precision = inverse(square(1.7) * process.matrix(continues(shape)));
    CHECK_CLOSE(dense(whitened) / errors.innovation_variance(),
                cross(columns, cross(precision, columns)), 1e-9);
    CHECK_CLOSE(errors.sigma(), 1.7, 1e-12);
    CHECK_CLOSE(errors.coefficients(), process.coefficients, 1e-10);
  }
}

/// With the variances fixed, the posterior is an integral over sigma and the autocorrelation of
/// generalised least squares fits.
TEST(flat_covariates_agree_with_quadrature) {
  const DesignShape shape{.rows = 24, .banded = 3, .dense = 2, .lags = {{3, 2}}, .gaps = {7}};
  constexpr Index kSize = 7, kNodes = 120, kDraws = 100000;
  const Design design = random_design(shape, random);
  const Matrix columns = dense(design);
  const Vector outcome = normal_vector(shape.rows, random) + columns.rowwise().sum();

  Vector expected = Vector::Zero(2 * kSize + 2), moments = expected;
  double total = 0;
  for (Index node = 0; node < kNodes; ++node) {
    const double angle = EIGEN_PI * (node + 0.5) / kNodes, rho = std::cos(angle);
    const Matrix correlation =
        Autoregression(Vector::Constant(1, rho), shape.rows).matrix(continues(shape));
    const Matrix inverted = inverse(correlation), weighted = cross(inverted, columns);
    const double log_volume = log_determinant(correlation);
    for (double sigma = 0.1; sigma < 30; sigma *= 1.05) {
      Matrix precision = cross(columns, weighted) / square(sigma);
      precision.diagonal().tail(2).array() += 1;
      const Matrix covariance = inverse(precision);
      const Vector score = cross(weighted, outcome) / square(sigma);
      const Vector mean = cross(covariance, score);
      const double misfit = cross(outcome, cross(inverted, outcome))(0) / square(sigma);
      const double weight = std::sin(angle) * std::pow(sigma, 1 - shape.rows) *
                            std::exp(-sigma - 0.5 * (log_volume + log_determinant(precision) +
                                                     misfit - mean.dot(score)));
      moments << mean, mean.cwiseAbs2() + covariance.diagonal(), sigma, rho;
      expected += weight * moments;
      total += weight;
    }
  }

  const auto model = model_of(design, outcome, shape, 1, std::make_shared<FixedPrior>(2, 1));
  const auto chain = model.start_chain(0, 0, random);
  Matrix draws(expected.size(), kDraws);
  Vector coefficients(kSize);
  for (Index draw = -100; draw < kDraws; ++draw) {
    chain->step(random);
    const Record record(model, *chain);
    coefficients << record["covariates"], record["coefficients"];
    if (draw < 0) continue;
    draws.col(draw) << coefficients, coefficients.cwiseAbs2(), record["sigma"], record["ar"];
  }
  CHECK(largest_z(draws, expected / total) < 5);
}

TEST(nothing_is_allocated_after_warm_up) {
  constexpr Index kWarmup = 100;
  const DesignShape shapes[] = {
      {.rows = 200, .banded = 1, .lags = {{51, 51}}},
      {.rows = 900, .banded = 140, .dense = 120, .lags = {{9, 9}, {4, 4}}, .gaps = {50}}};
  for (const DesignShape& shape : shapes) {
    auto prior = std::make_shared<JointPrior>();
    for (const LagShape& term : shape.lags) prior->append(make_default_prior(term.columns));
    const Vector outcome = normal_vector(shape.rows, random);
    const auto model = model_of(random_design(shape, random), outcome, shape, 2, prior);
    std::unique_ptr<Chain> chain;
    Vector record;
    CHECK(allocations_in([&] { record.resize(record_size(model.layout())); }) > 0);
    chain = model.start_chain(0, kWarmup, random);
    for (Index step = 0; step < kWarmup; ++step) chain->step(random);
    CHECK(allocations_in([&] {
            for (int step = 0; step < 20; ++step) {
              chain->step(random);
              chain->record(Recorder(record.data()));
            }
          }) == 0);
  }
}

TEST(chains_on_threads_share_the_model_without_changing_a_draw) {
  const Vector outcome = normal_vector(kCovariates.rows, random);
  const auto model =
      model_of(random_design(kCovariates, random), outcome, kCovariates, 1, make_default_prior(3));
  const auto run = [&](Index threads) {
    Vector records(3 * 200 * record_size(model.layout()));
    run_chains(model, {{{1}, {2}, {3}}, 100, 100, threads}, records.data(), [](Index) {});
    return records;
  };
  CHECK(run(1) == run(3));
}
