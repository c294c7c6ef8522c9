#include <bit>

#include "families/likelihood.hpp"
#include "support/check.hpp"

namespace lagwise::testing {
namespace {

/// Two interleaved strata. The second has one case.
Observations two_strata(const char* family, Index size, Index cases) {
  Observations observed{family, Vector::Zero(2 * size), Vector::Ones(2 * size),
                        IndexVector(2 * size), IndexVector::Zero(2 * size)};
  for (Index row = 0; row < 2 * size; ++row) observed.strata[row] = row % 2;
  for (Index k = 0; k < cases; ++k) observed.outcome[2 * (size - 1 - k)] = 1;
  observed.outcome[1] = 1;
  return observed;
}

Vector described(const Observations& observed, Quantity quantity, const Vector& mean,
                 Random& random) {
  Vector none, out(quantity == Quantity::kLogLikelihood ? 2 : mean.size());
  make_likelihood(observed)->describe(quantity, false, {mean, {}, {}}, random, none, out);
  return out;
}

Vector first_stratum(const Vector& values) { return values.reshaped(2, Eigen::AutoSize).row(0); }

/// The sampler's value and gradient agree with what is described.
void check_consistent(const Observations& observed, const Vector& mean, Random& random) {
  const auto likelihood = make_likelihood(observed);
  Predictors gradient = likelihood->zero_predictors(mean.size()), scratch = gradient;
  const double height = described(observed, Quantity::kLogLikelihood, mean, random).sum();
  CHECK_CLOSE(likelihood->log_likelihood({mean, {}, {}}, gradient), height, 1e-12);
  const auto value = [&](const Vector& at) { return likelihood->value({at, {}, {}}, scratch); };
  CHECK_CLOSE(gradient.mean, numerical_gradient(value, mean), 1e-5);
  CHECK_CLOSE(observed.outcome - gradient.mean,
              described(observed, Quantity::kExpected, mean, random), 1e-12);
}

TEST(exact_ties_sum_over_every_choice_of_cases) {
  constexpr unsigned kSize = 9;
  for (const int cases : {1, 2, 5, 8}) {
    for (const double spread : {1, 25}) {
      const Observations observed = two_strata("binomial", kSize, cases);
      const Vector mean = spread * normal_vector(2 * kSize, random), own = first_stratum(mean);
      long double sum = 0;
      for (unsigned choice = 0; choice < 1u << kSize; ++choice) {
        long double exponent = -own.tail(cases).sum();
        for (unsigned k = 0; k < kSize; ++k) exponent += (choice >> k & 1) * own[k];
        if (std::popcount(choice) == cases) sum += std::exp(exponent);
      }
      const Vector found = described(observed, Quantity::kLogLikelihood, mean, random);
      CHECK_CLOSE(found[0], -static_cast<double>(std::log(sum)), 1e-11);
      check_consistent(observed, mean, random);
    }
  }
}

TEST(exact_ties_stay_in_range_in_a_large_set) {
  constexpr Index kSize = 1400, kCases = 700;
  const Observations observed = two_strata("binomial", kSize, kCases);
  const Vector level = Vector::Zero(2 * kSize), wild = 8 * normal_vector(2 * kSize, random);
  CHECK_CLOSE(described(observed, Quantity::kLogLikelihood, level, random)[0],
              2 * std::lgamma(kCases + 1) - std::lgamma(kSize + 1), 1e-12);
  CHECK_CLOSE(described(observed, Quantity::kExpected, wild, random).sum(), kCases + 1.0, 1e-10);
}

TEST(efron_ties_follow_his_formula) {
  constexpr Index kSize = 400;
  for (const Index cases : {1, 2, 7, 400}) {
    const Observations observed = two_strata("cox", kSize, cases);
    const Vector mean = 2 * normal_vector(2 * kSize, random), own = first_stratum(mean);
    const Vector rates = own.array().exp();
    double expected = own.tail(cases).sum() + std::lgamma(cases + 1);
    for (Index k = 0; k < cases; ++k) {
      expected -= std::log(rates.sum() - rates.tail(cases).sum() * k / cases);
    }
    CHECK_CLOSE(described(observed, Quantity::kLogLikelihood, mean, random)[0], expected, 1e-11);
    check_consistent(observed, mean, random);
  }
}

TEST(tied_draws_keep_their_totals_and_have_the_expected_means) {
  constexpr Index kDraws = 4000;
  // Efron's is an approximation, which needs far more rows than cases.
  for (const auto& [family, size] : {std::pair("binomial", 6), std::pair("cox", 30)}) {
    const Observations observed = two_strata(family, size, 3);
    const Vector mean = 0.7 * normal_vector(2 * size, random);
    Vector sum = Vector::Zero(2 * size);
    for (Index k = 0; k < kDraws; ++k) sum += described(observed, Quantity::kDraw, mean, random);
    CHECK(first_stratum(sum).sum() == 3 * kDraws && sum.sum() == 4 * kDraws);
    Vector expected = described(observed, Quantity::kExpected, mean, random);
    CHECK_CLOSE(sum / kDraws, expected, 0.06);
  }
}

TEST(ties_refuse_counts) {
  Observations observed = two_strata("cox", 4, 2);
  observed.outcome[0] = 2;
  CHECK_THROWS("0 or 1", make_likelihood(observed));
}

}  // namespace
}  // namespace lagwise::testing
