#include "gibbs/gibbs.hpp"
#include "models/gaussian.hpp"
#include "models/profile_likelihood.hpp"
#include "priors/published.hpp"
#include "support/dense.hpp"
#include "support/designs.hpp"
#include "support/joint.hpp"
#include "support/records.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr Index kSize = 5;
constexpr InverseGamma kSigmaSquared{1, 0.5};
constexpr Penalty::Model kModels[] = {Penalty::kPspline, Penalty::kMuggeo, Penalty::kRushworth,
                                      Penalty::kObermeier};

Penalty penalty_of(Penalty::Model model) { return {model, kSize, {1, 1.5}, {0.5, 2}, {4, 2.5}}; }

double draw(const Normal& prior, Random& random) { return prior.mean + prior.sd * random.normal(); }
double draw_sd(const InverseGamma& prior, Random& random) {
  return std::sqrt(prior.scale / random.gamma(prior.shape));
}

/// The errors' stationary standard deviation.
double draw_sigma(const Vector& partials, Random& random) {
  return draw_sd(kSigmaSquared, random) / std::sqrt((1 - partials.array().square()).prod());
}

PenaltyState draw_state(const Penalty& penalty, Random& random) {
  const double zeta = draw_sd(penalty.zeta_squared, random);
  Vector tau = Vector::Zero(penalty.is_adaptive() ? penalty.size - 1 : 1);
  for (Index k = 1; k < tau.size(); ++k) tau[k] = tau[k - 1] + zeta * random.normal();
  tau.array() += draw(penalty.log_lambda, random) - tau.mean();
  return {tau, draw(penalty.log_rho, random), std::log(zeta)};
}

/// Q, as the paper writes it.
Matrix published_precision(const Penalty& penalty, const PenaltyState& state) {
  const Index size = penalty.size;
  if (penalty.model == Penalty::kMuggeo) {
    return (std::exp(state.tau[0]) * Vector::LinSpaced(size, 1, size)).asDiagonal();
  }
  Matrix precision = Matrix::Zero(size, size);
  for (Index k = 0; k + 1 < size; ++k) {
    const double lambda = std::exp(state.tau[penalty.is_adaptive() ? k : 0]);
    precision.block<2, 2>(k, k) += lambda * Eigen::Matrix2d{{1, -1}, {-1, 1}};
  }
  const Index ridged = penalty.model == Penalty::kObermeier ? size : 1;
  precision.diagonal().tail(ridged).array() += std::exp(state.log_rho);
  return precision;
}

/// Stationary with unit variance, for up to two partial autocorrelations.
Vector draw_errors(const DesignShape& shape, const Vector& partials, Random& random) {
  const double first = partials.size() > 0 ? partials[0] : 0;
  const double second = partials.size() > 1 ? partials[1] : 0;
  const IndexVector linked = continues(shape);
  Vector errors = normal_vector(shape.rows, random);
  for (Index row = 1; row < shape.rows; ++row) {
    if (!linked[row]) continue;
    errors[row] *= std::sqrt(1 - square(first));
    if (row == 1 || !linked[row - 1]) {
      errors[row] += first * errors[row - 1];
    } else {
      errors[row] = std::sqrt(1 - square(second)) * errors[row] +
                    first * (1 - second) * errors[row - 1] + second * errors[row - 2];
    }
  }
  return errors;
}

/// The data say about as much as the prior, so that an error in either shows.
Design weak_design(const DesignShape& shape, Random& random) {
  Design design = random_design(shape, random);
  for (LagColumns& block : design.lags) block.series *= 0.15;
  return design;
}

LaggedProducts products_of(Design design, const Vector& outcome, const DesignShape& shape,
                           Index order) {
  design.lags.push_back(LagColumns::of(outcome));
  return {design, continues(shape), order};
}

/// A prior of the collapsed engine, beside its definition.
struct EnginePrior {
  std::shared_ptr<const Prior> prior;
  std::function<Vector(Random&)> draw_hyperparameters;
  std::function<Vector(const Vector&)> precisions;
};

EnginePrior engine_prior(Penalty::Model model) {
  const Penalty penalty = penalty_of(model);
  const auto state = [penalty](Random& random) { return draw_state(penalty, random); };
  const Vector rising = Vector::LinSpaced(kSize, 0, kSize - 1);
  if (model == Penalty::kRushworth) {
    return {std::make_shared<RushworthPrior>(kSize, penalty.log_lambda, penalty.log_rho,
                                             penalty.zeta_squared),
            [=](Random& random) {
              const auto [tau, log_rho, log_zeta] = state(random);
              const Vector z = (tau.tail(kSize - 2) - tau.head(kSize - 2)) / std::exp(log_zeta);
              return (Vector(kSize + 1) << tau.mean(), log_rho, log_zeta, z).finished();
            },
            [](const Vector& at) -> Vector {
              Vector logs = Vector::Zero(kSize);
              for (Index k = 1; k < kSize - 1; ++k)
                logs[k] = std::exp(at[2]) * at.segment(3, k).sum();
              logs.array() += at[0] - logs.head(kSize - 1).mean();
              logs[kSize - 1] = at[1];
              return logs.array().exp();
            }};
  }
  if (model == Penalty::kObermeier) {
    return {std::make_shared<ObermeierPrior>(rising, penalty.log_lambda, penalty.log_rho),
            [=](Random& random) {
              const auto [tau, log_rho, unused] = state(random);
              return Vector{{std::log(std::exp(tau[0]) + std::exp(log_rho)), tau[0] - log_rho}};
            },
            [=](const Vector& at) -> Vector {
              return std::exp(at[0]) / (1 + std::exp(at[1])) *
                     (std::exp(at[1]) * rising.array() + 1);
            }};
  }
  Matrix weights = rising.array() + 1;
  std::vector<Normal> priors{penalty.log_lambda};
  if (model == Penalty::kPspline) {
    weights = Matrix{{1, 0}, {1, 0}, {1, 0}, {1, 0}, {0, 1}};
    priors.push_back(penalty.log_rho);
  }
  return {std::make_shared<PenaltySumPrior>(weights, priors),
          [=](Random& random) -> Vector {
            const auto [tau, log_rho, unused] = state(random);
            return Vector{{tau[0], log_rho}}.head(weights.cols());
          },
          [=](const Vector& at) -> Vector { return cross(weights.transpose(), at.array().exp()); }};
}

const DesignShape kPlain{.rows = 9, .lags = {{6, kSize}}};

JointResult engine_joint_test(const EnginePrior& tested, Random& random,
                              std::optional<InverseGamma> assumed = kSigmaSquared) {
  const Design design = weak_design(kPlain, random);
  const Matrix columns = dense(design).transpose();
  return joint_test(6000, [&] {
    const Vector partials = Vector::Constant(1, 2 * random.uniform() - 1);
    const GaussianState truth{tested.draw_hyperparameters(random), draw_sigma(partials, random),
                              partials};
    const Vector coefficients = normal_vector(kSize, random).array() /
                                tested.precisions(truth.hyperparameters).array().sqrt();
    const Vector outcome =
        cross(columns, coefficients) +
        truth.sigma * draw_errors(kPlain, truth.partial_autocorrelations, random);
    const auto describe = [&](const Vector& hyperparameters, const Vector& d, double sigma) {
      return Statistics()
          .add("hyperparameters", hyperparameters)
          .add("coefficients", d)
          .add("standardised", d.cwiseProduct(tested.precisions(hyperparameters).cwiseSqrt()))
          .add("sigma", sigma)
          .add("squared errors", (outcome - cross(columns, d)).squaredNorm() / square(sigma));
    };
    const GaussianModel model(products_of(design, outcome, kPlain, 1), tested.prior, assumed);
    GaussianChain chain(model, truth, 0);
    for (int step = 0; step < 4; ++step) chain.step(random);
    const Record record(model, chain);
    return Replicate{
        describe(truth.hyperparameters, coefficients, truth.sigma),
        describe(record["hyperparameters"], record["coefficients"], record["sigma"][0])};
  });
}

/// The covariates' true coefficients are zero, and the statistics see them only through residuals,
/// which makes the test exact under their flat prior. The sampler is told `assumed`.
JointResult gibbs_joint_test(const std::vector<Penalty>& penalties, const DesignShape& shape,
                             Index order, Random& random, std::vector<Penalty> assumed = {}) {
  const Design design = weak_design(shape, random);
  const Matrix columns = dense(design).transpose();
  const Index count = design.covariates.cols(), size = design.lag_size();
  return joint_test(6000, [&] {
    GibbsState truth{{}, 0, Vector(order)};
    for (double& partial : truth.partial_autocorrelations) partial = 2 * random.uniform() - 1;
    truth.sigma = draw_sigma(truth.partial_autocorrelations, random);
    Vector ar = truth.partial_autocorrelations, coefficients = Vector::Zero(count + size);
    if (order == 2) ar[0] *= 1 - ar[1];
    Vector hyperparameters(3 * penalties.size()), variances(size);
    for (Index term = 0; term < std::ssize(penalties); ++term) {
      const auto& state = truth.penalties.emplace_back(draw_state(penalties[term], random));
      const Matrix precision = published_precision(penalties[term], state);
      const Matrix lower = cholesky(precision);
      coefficients.segment(count + term * kSize, kSize) =
          cross(inverse(precision), cross(lower.transpose(), normal_vector(kSize, random)));
      variances.segment(term * kSize, kSize) = lower.diagonal().array().square().inverse();
      hyperparameters.segment<3>(3 * term) << state.tau.mean(), state.log_rho, state.log_zeta;
    }
    const Vector outcome = cross(columns, coefficients) +
                           truth.sigma * draw_errors(shape, truth.partial_autocorrelations, random);

    const auto describe = [&](double sigma) {
      const Vector errors = (outcome - cross(columns, coefficients)) / sigma;
      const Vector b = coefficients.tail(size);
      Statistics statistics;
      for (Index term = 0; term < std::ssize(penalties); ++term) {
        const Index used = 1 + penalties[term].has_rho() + penalties[term].is_adaptive();
        statistics.add("hyperparameters", hyperparameters.segment(3 * term, used));
      }
      const Vector differences = b.head(size - 1) - b.tail(size - 1);
      return statistics.add("coefficients", b)
          .add("variances", variances)
          .add("roughness", differences.cwiseAbs2().cwiseQuotient(variances.head(size - 1)))
          .add("sigma", sigma)
          .add("ar", ar)
          .add("squared errors", errors.squaredNorm())
          .add("serial", errors.head(shape.rows - 1).dot(errors.tail(shape.rows - 1)) * ar)
          .add("scores", cross(columns.transpose(), errors).col(0));
    };
    const Statistics before = describe(truth.sigma);

    const GibbsModel model(products_of(design, outcome, shape, order),
                           assumed.empty() ? penalties : assumed, kSigmaSquared);
    const auto chain = model.start_at(truth, 0);
    for (int step = 0; step < 2; ++step) chain->step(random);
    const Record record(model, *chain);
    coefficients.head(count) = record["covariates"];
    coefficients.tail(size) = record["coefficients"];
    hyperparameters = record["hyperparameters"];
    variances = record["variances"];
    ar = record["ar"];
    return Replicate{before, describe(record["sigma"][0])};
  });
}

}  // namespace

TEST(variances_and_gradients_of_the_engine_priors) {
  const Vector slopes = normal_vector(kSize, random);
  for (const auto model : kModels) {
    const EnginePrior tested = engine_prior(model);
    const Vector at = tested.draw_hyperparameters(random);
    Vector variances(kSize), gradient(at.size());
    const auto log_posterior = [&](const Vector& position) {
      tested.prior->variances(position, variances);
      return tested.prior->log_density(position, variances, slopes, gradient) +
             slopes.dot(variances.array().log().matrix());
    };
    const Vector expected = numerical_gradient(log_posterior, at);
    log_posterior(at);
    CHECK_CLOSE(gradient, expected, 1e-6);
    CHECK_CLOSE(variances.cwiseInverse(), tested.precisions(at), 1e-12);
  }
}

TEST(engine_joint_for_each_penalised_model) {
  for (const auto model : kModels) CHECK_PASSED(engine_joint_test(engine_prior(model), random));
}

TEST(engine_joint_without_a_penalty) {
  CHECK_PASSED(
      engine_joint_test({std::make_shared<FixedPrior>(kSize, 4), [](Random&) { return Vector(); },
                         [](const Vector&) { return Vector::Constant(kSize, 0.25); }},
                        random));
}

TEST(engine_joint_test_catches_the_wrong_prior_on_sigma) {
  CHECK_REFUTED(engine_joint_test(engine_prior(Penalty::kMuggeo), random, std::nullopt));
}

TEST(gibbs_joint_for_each_model) {
  for (const auto model : kModels) {
    CHECK_PASSED(gibbs_joint_test({penalty_of(model)}, kPlain, 0, random));
  }
}

TEST(gibbs_joint_with_two_terms_covariates_ar2_errors_and_a_gap) {
  const DesignShape shape{
      .rows = 18, .banded = 3, .dense = 1, .lags = {{6, kSize}, {5, kSize}}, .gaps = {7}};
  CHECK_PASSED(gibbs_joint_test({penalty_of(Penalty::kRushworth), penalty_of(Penalty::kObermeier)},
                                shape, 2, random));
}

TEST(gibbs_joint_test_catches_a_missing_jacobian) {
  const Penalty right = penalty_of(Penalty::kRushworth);
  Penalty wrong = right;
  wrong.zeta_squared.shape += 1;  // the density of zeta^2, taken for that of its logarithm
  CHECK_REFUTED(gibbs_joint_test({right}, kPlain, 0, random, {wrong}));
}

TEST(the_tridiagonal_precision_agrees_with_the_dense_one) {
  for (const auto model : kModels) {
    const Penalty penalty = penalty_of(model);
    const PenaltyState state = draw_state(penalty, random);
    const Matrix expected = published_precision(penalty, state);
    TridiagonalPrecision precision(kSize);
    penalty.build(state, precision);
    CHECK_CLOSE(precision.log_determinant(), log_determinant(expected), 1e-9);

    Matrix root = Matrix::Identity(kSize, kSize);
    precision.colour_columns(root);
    CHECK_CLOSE(cross(root.transpose(), root.transpose()), inverse(expected), 1e-9);

    const Vector scores = normal_vector(kSize, random);
    Vector b(kSize), differences(kSize - 1);
    precision.colour(scores, b);
    precision.difference(scores, b, differences);
    CHECK_CLOSE(b, cross(root.transpose(), scores), 1e-12);
    CHECK_CLOSE(differences, b.head(kSize - 1) - b.tail(kSize - 1), 1e-12);
    CHECK_CLOSE(precision.quadratic_form(b, differences), scores.squaredNorm(), 1e-12);
  }
}

TEST(links_far_larger_than_the_ridge_lose_no_digits) {
  TridiagonalPrecision precision(kSize);
  precision.links << 1, 1e60, 1e-3, 1e90;
  precision.ridge[kSize - 1] = 1e-2;
  precision.factor();
  CHECK_CLOSE(precision.log_determinant(), std::log(1e145), 1e-14);
  const Vector scores = normal_vector(kSize, random);
  Vector b(kSize), differences(kSize - 1);
  precision.colour(scores, b);
  precision.difference(scores, b, differences);
  CHECK_CLOSE(precision.quadratic_form(b, differences), scores.squaredNorm(), 1e-14);
}

TEST(the_profile_likelihood_agrees_with_generalised_least_squares) {
  const DesignShape shape{.rows = 30, .banded = 4, .dense = 1, .lags = {{5, 3}}, .gaps = {1, 11}};
  const Design design = random_design(shape, random);
  const Vector outcome = normal_vector(shape.rows, random), partials{{0.6, -0.3}};
  Vector correlations(shape.rows);
  correlations.head<2>() << 1, partials[0];
  for (Index lag = 2; lag < shape.rows; ++lag) {
    correlations[lag] = partials[0] * (1 - partials[1]) * correlations[lag - 1] +
                        partials[1] * correlations[lag - 2];
  }
  const auto run = [](Index row) { return (row >= 1) + (row >= 11); };
  const Matrix covariance = Matrix::NullaryExpr(shape.rows, shape.rows, [&](Index i, Index j) {
    return run(i) == run(j) ? correlations[std::abs(i - j)] : 0.0;
  });
  const Matrix columns = dense(design), weighted = cross(inverse(covariance), columns);
  const Vector residuals =
      outcome - cross(columns.transpose(),
                      cross(inverse(cross(columns, weighted)), cross(weighted, outcome)));
  const double variance = cross(residuals, cross(inverse(covariance), residuals))(0) / shape.rows;
  CHECK_CLOSE(profile_log_likelihood(products_of(design, outcome, shape, 2), partials),
              -0.5 * (shape.rows * std::log(variance) + log_determinant(covariance)), 1e-9);
}
