#include "priors/repeated.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "tiers/hyperparameter_sampler.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr double kNoiseSd = 0.6;

/// Three terms with correlated columns. The middle one is a surface of two functions.
struct Terms {
  static constexpr Index kRows = 14, kFirst = 4, kEach = 3, kLast = 2;
  static constexpr Index kSize = kFirst + 2 * kEach + kLast;
  static constexpr RepeatedPrior::Fading kFading{-1, 2};

  explicit Terms(Random& random) : data(normal_matrix(kRows, kSize + 1, random)) {
    data.colwise() += 2 * normal_vector(kRows, random);
    prior.append(make_default_prior(kFirst));
    prior.append(std::make_shared<RepeatedPrior>(make_default_prior(kEach), 2, kFading));
    prior.append(make_default_prior(kLast));
  }

  /// Returns hyperparameters from the prior, and gives `posterior` an outcome drawn under them.
  Vector simulate(DenseTier& posterior, Random& random) {
    const Vector first = draw_default_hyperparameters(kFirst, random);
    const Vector shared = draw_default_hyperparameters(kEach, random);
    const Vector steps = normal_vector(2, random);
    const Vector last = draw_default_hyperparameters(kLast, random);
    const Eigen::Array2d ratios = (0.5 * (kFading.mean + kFading.sd * steps.array())).exp();
    Vector hyperparameters(prior.dimension()), coefficients(kSize);
    hyperparameters << first, shared, steps, last;
    coefficients << draw_default_coefficients(first, random),
        ratios[0] * draw_default_coefficients(shared, random),
        ratios.prod() * draw_default_coefficients(shared, random),
        draw_default_coefficients(last, random);
    data.col(kSize) = cross(data.leftCols(kSize).transpose(), coefficients) +
                      kNoiseSd * normal_vector(kRows, random);
    posterior.set_products(cross(data, data));
    return hyperparameters;
  }

  Matrix data;  // the lag columns, then the outcome
  JointPrior prior;
};

JointResult test_jointly(double assumed_sd, Random& random) {
  Terms terms(random);
  DenseTier posterior(terms.prior);
  HyperparameterSampler sampler(terms.prior, 0);
  posterior.set_noise_variance(square(assumed_sd));
  return joint_test(4000, [&] {
    const Vector before = terms.simulate(posterior, random);
    Vector after = before, gradient(before.size());
    sampler.transition(posterior, after, random);
    // A reversible move also keeps any statistic of the pair when its ends are swapped.
    const Index last_level = before.size() - Terms::kLast - 5;
    const auto describe = [&](const Vector& at, const Vector& other) {
      return Statistics()
          .add("hyperparameters", at)
          .add("rise", posterior.log_density(at, gradient) - posterior.log_density(other, gradient))
          .add("levels", std::tanh(at[0]) * std::tanh(other[last_level]));
    };
    return Replicate{describe(before, after), describe(after, before)};
  });
}

}  // namespace

TEST(parts_move_in_turn_and_keep_the_joint_distribution) {
  CHECK_PASSED(test_jointly(kNoiseSd, random));
}

TEST(a_wrong_noise_variance_is_caught) { CHECK_REFUTED(test_jointly(kNoiseSd / 2, random)); }

TEST(a_part_has_the_gradient_of_the_whole) {
  Terms terms(random);
  DenseTier whole(terms.prior), part(*terms.prior.parts()[0]);
  whole.set_noise_variance(square(kNoiseSd));
  const Vector position = 0.3 * terms.simulate(whole, random);
  constexpr Index kRest = Terms::kSize - Terms::kFirst;
  SchurComplement alone({Terms::kFirst, kRest}, {0, Terms::kFirst});
  CHECK(alone.compute(whole.products(), whole.ridge(position).bottomRows(kRest)));
  part.set_part_of(whole, 0, alone.remainder());

  Vector expected(position.size()), gradient(terms.prior.parts()[0]->dimension());
  whole.log_density(position, expected);
  part.log_density(position.head(gradient.size()), gradient);
  CHECK_CLOSE(gradient, expected.head(gradient.size()), 1e-9);
}

TEST(nothing_allocates_after_warm_up) {
  Terms terms(random);
  DenseTier posterior(terms.prior);
  HyperparameterSampler sampler(terms.prior, 0);
  Vector position = terms.simulate(posterior, random);
  CHECK(allocations_in([&] { sampler.transition(posterior, position, random); }) == 0);
}
