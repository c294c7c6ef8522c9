#include "models/gaussian.hpp"
#include "priors/repeated.hpp"
#include "priors/spread.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/designs.hpp"
#include "support/effects.hpp"
#include "support/joint.hpp"
#include "support/records.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr Index kRows = 16, kSize = 3, kCopies = 3, kLevels = 4;

enum class Planted { kNothing, kStepsDoNotAddUp, kWeightsShifted, kTrendReversed };

/// A curve and its changes with a modifier, and for each area of a map in a row, two slopes of its
/// own and a spatial one. The prior is drawn by dense algebra that shares nothing with the core's.
JointResult varying_joint_test(Random& random, Planted planted = Planted::kNothing) {
  const DesignShape shape{.rows = kRows, .lags = {{3, kSize}}};
  Design design = random_design(shape, random);
  for (Index copy = 1; copy < kCopies; ++copy) {
    design.lags.push_back(design.lags[0]);
    design.lags.back().weights = 3 * normal_vector(kRows, random);
  }
  const Matrix columns = dense(design);
  if (planted == Planted::kWeightsShifted)
    std::ranges::rotate(design.lags[1].weights, design.lags[1].weights.begin() + 1);
  const auto prior = std::make_shared<RepeatedPrior>(make_default_prior(kSize), kCopies,
                                                     RepeatedPrior::Fading{-3, 3});

  const Matrix steps{{1, -1, 0, 0}, {0, 1, -1, 0}, {0, 0, 1, -1}}, map = cross(steps, steps);
  const Matrix own = Matrix::Identity(kLevels, kLevels), sums = Matrix::Ones(1, kLevels);
  const Matrix roots[] = {own, own, constrained_root(map, sums)};
  Matrix slopes = Matrix::Zero(kRows, 3 * kLevels);
  for (Index row = 0; row < kRows; ++row) {
    const Index area = row * kLevels / kRows;
    slopes(row, area) = slopes(row, 2 * kLevels + area) = 3 * random.normal();
    slopes(row, kLevels + area) = 3 * random.normal();
  }
  std::vector<EffectBlock> blocks;
  for (Index part = 0; part < 3; ++part) {
    blocks.push_back({sparse(slopes.middleCols(part * kLevels, kLevels)),
                      sparse(part == 2 ? map : own), sparse(sums.topRows(part == 2))});
  }
  const RowMatrix loadings{{2, -0.9}, {-2, -0.9}, {2, 0.9}};
  const RowMatrix assumed = (planted == Planted::kTrendReversed ? -1 : 1) * loadings;
  const auto effects =
      std::make_shared<Effects>(blocks, std::make_shared<SpreadPrior>(assumed), kRows);

  const auto curve_sizes = [&](const Vector& at) {
    Vector sizes = (0.5 * (-3 + 3 * at.tail(kCopies).array())).exp();
    for (Index copy = 1; copy < kCopies && planted != Planted::kStepsDoNotAddUp; ++copy) {
      sizes[copy] *= sizes[copy - 1];
    }
    return sizes;
  };
  const auto slope_sizes = [&](const Vector& at) {
    const Vector shares = loadings.lazyProduct(at.tail(2)).array().exp();
    return Vector(std::exp(at[0]) * (shares / shares.sum()).cwiseSqrt());
  };

  return joint_test(3000, [&] {
    Vector curve_prior(prior->dimension()), slope_prior = normal_vector(3, random);
    curve_prior << draw_default_hyperparameters(kSize, random), normal_vector(kCopies, random);
    slope_prior[0] = std::log(std::expm1(random.exponential() / 2));
    Vector curves(kCopies * kSize), by_area(3 * kLevels);
    for (Index k = 0; k < 3; ++k) {
      curves.segment(k * kSize, kSize) =
          curve_sizes(curve_prior)[k] *
          draw_default_coefficients(curve_prior.head(kSize + 5), random);
      by_area.segment(k * kLevels, kLevels) =
          slope_sizes(slope_prior)[k] * roots[k].lazyProduct(normal_vector(kLevels, random));
    }
    double sigma = random.exponential();
    const auto fitted = [&] {
      return Vector(columns.lazyProduct(curves) + slopes.lazyProduct(by_area));
    };
    const Vector outcome = fitted() + sigma * normal_vector(kRows, random);
    const auto describe = [&] {
      const Vector norms = by_area.reshaped(kLevels, 3).colwise().norm();
      return Statistics()
          .add("curves' prior", curve_prior)
          .add("slopes' prior", slope_prior)
          .add("curves", curves)
          .add("slopes", by_area)
          .add("standardised slopes", norms.cwiseQuotient(slope_sizes(slope_prior)))
          .add("squared errors", (outcome - fitted()).squaredNorm() / square(sigma));
    };
    const Statistics before = describe();

    Design whole = design;
    whole.lags.push_back(LagColumns::of(outcome));
    const GaussianModel model(LaggedProducts(whole, continues(shape), 0, [] {}, effects), prior);
    GaussianChain chain(model, {curve_prior, sigma, Vector(), slope_prior}, 0);
    for (int step = 0; step < 5; ++step) chain.step(random);
    const Record record(model, chain);
    curve_prior = record["hyperparameters"];
    slope_prior = record["effect_hyperparameters"];
    curves = record["coefficients"];
    by_area = record["effects"];
    sigma = record["sigma"][0];
    return Replicate{before, describe()};
  });
}

}  // namespace

TEST(joint_with_a_modifier_and_slopes_on_a_map) { CHECK_PASSED(varying_joint_test(random)); }

TEST(joint_test_catches_changes_that_do_not_fade_in_turn) {
  CHECK_REFUTED(varying_joint_test(random, Planted::kStepsDoNotAddUp));
}

TEST(joint_test_catches_weights_of_other_rows) {
  CHECK_REFUTED(varying_joint_test(random, Planted::kWeightsShifted));
}

TEST(joint_test_catches_a_reversed_trend_in_the_slopes_variances) {
  CHECK_REFUTED(varying_joint_test(random, Planted::kTrendReversed));
}
