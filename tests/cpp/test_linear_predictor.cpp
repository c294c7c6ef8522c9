#include "families/blocks.hpp"
#include "linalg/convolution.hpp"
#include "models/linear_predictor.hpp"
#include "support/check.hpp"
#include "support/designs.hpp"

namespace lagwise::testing {
namespace {

TEST(sliding_sums_of_every_size) {
  const Vector series = normal_vector(300, random);
  for (Index tap_count = 0; tap_count < 75; ++tap_count) {
    for (const Index size : {1, 2, 7, 8, 9, 16, 23, 31, 33, 41, 51, 63, 64, 65, 150}) {
      const Vector taps = normal_vector(tap_count, random);
      Vector actual = normal_vector(size + 1, random), expected = actual;
      for (Index i = 0; i < size; ++i) expected[i] += series.segment(i, tap_count).dot(taps);
      add_sliding_sums(series.data(), taps, actual.head(size));
      CHECK_CLOSE(actual, expected, 1e-13);
    }
  }
}

void check_against_dense(const Design& design, Random& random) {
  const LinearPredictor predictor(design);
  const Matrix whole = dense(design);
  const Index covariates = predictor.covariates(), lags = predictor.lag_size();
  const Vector coefficients = normal_vector(whole.cols(), random);
  const Vector scores = normal_vector(whole.rows(), random);
  Vector out = scores, gradient(whole.cols()), workspace(predictor.workspace_size());
  const Index allocations = allocations_in([&] {
    predictor.add_to(coefficients.head(covariates), coefficients.tail(lags), out, workspace);
    predictor.pull_back(scores, gradient.head(covariates), gradient.tail(lags), workspace);
  });
  CHECK(allocations == 0);
  CHECK_CLOSE(out, scores + whole.lazyProduct(coefficients), 1e-12);
  CHECK_CLOSE(gradient, whole.transpose().lazyProduct(scores), 1e-12);
  const Matrix several = normal_matrix(whole.rows(), 3, random);
  CHECK_CLOSE(predictor.covariate_product().pull_back_each(several),
              whole.leftCols(covariates).transpose().lazyProduct(several), 1e-12);
}

TEST(products_match_the_dense_design) {
  check_against_dense(random_design({130, 9, 3, {{51, 5}, {1, 1}}}, random), random);
  check_against_dense(random_design({90, 40, 0, {{70, 3}, {6, 8}}, {1, 20, 21}}, random), random);
  check_against_dense(random_design({5, 0, 2}, random), random);
  for (const Index smooth : {1, 3, 9}) {
    check_against_dense(random_design({50, 0, 1, {{6, 4}}, {20}, smooth}, random), random);
  }
}

TEST(rows_may_have_weights) {
  const std::vector<LagShape> lags{{6, 3}, {6, 2, true}, {6, 2, true}, {6, 4, true}, {6, 1}};
  Design design = random_design({70, 0, 2, lags, {9, 40}}, random);
  design.lags[2].weights = design.lags[1].weights;
  check_against_dense(design, random);
}

TEST(windows_may_be_apart_repeated_or_out_of_order) {
  for (const Index length : {40, 4000}) {
    Design design = random_design({60, 0, 0, {{11, 4}}}, random);
    design.lags[0].series = normal_vector(length + 11, random);
    for (auto& start : design.lags[0].starts) start = static_cast<Index>(length * random.uniform());
    check_against_dense(design, random);
  }
}

TEST(long_runs_of_rows_skip_the_windows_between_them) {
  Design design = random_design({200, 0, 0, {{11, 4}}}, random);
  design.lags[0].series = normal_vector(400, random);
  for (Index row = 0; row < 200; ++row) design.lags[0].starts[row] = 3 + row + 20 * (row / 37);
  CHECK(make_window_product(design.lags)->workspace_size() == 0);
  check_against_dense(design, random);
}

TEST(covariates_may_repeat_their_rows) {
  Design design = random_design({240, 3, 4}, random);
  for (const bool in_runs : {true, false}) {
    SparseEntries entries;
    for (Index row = 0; row < design.rows(); ++row) {
      const Index source = 8 * (in_runs ? row % 30 : static_cast<Index>(30 * random.uniform()));
      for (SparseRows::InnerIterator entry(design.covariates, source); entry; ++entry) {
        entries.add(row, entry.col(), entry.value());
      }
    }
    const Design repeated{entries.matrix(design.rows(), design.covariates.cols()), 0, {}};
    CHECK(CovariateProduct(repeated.covariates).workspace_size() <= 30);
    CHECK(CovariateProduct(repeated.covariates).entries() < repeated.covariates.nonZeros() / 2);
    check_against_dense(repeated, random);
  }
}

TEST(series_may_be_functions_of_an_exposure_with_few_values) {
  constexpr Index kValues = 11;
  for (const Index width : {1, 3, 4, 5, 10}) {
    Design design =
        random_design({90, 0, 1, std::vector(5, LagShape{width, 2}), {1, 30, 32}}, random);
    const Matrix functions = normal_matrix(kValues, 5, random);
    for (Index time = 0; time < design.lags[0].series.size(); ++time) {
      const auto value = static_cast<Index>(kValues * random.uniform());
      for (Index k = 0; k < 5; ++k) design.lags[k].series[time] = functions(value, k);
    }
    // A convolution would need room for each window.
    CHECK(make_window_product(design.lags)->workspace_size() < design.rows());
    check_against_dense(design, random);
  }
}

TEST(histories_may_change_seldom_and_be_alike) {
  constexpr Index kRows = 120, kWidth = 15;
  Design design = random_design({kRows, 0, 0, {}, {}, kWidth}, random);
  design.lags[0].basis = normal_matrix(kWidth, 4, random);
  auto histories = design.lags[0].series.reshaped(kWidth, kRows);
  for (Index row = 0; row < kRows; ++row) {
    double level = row % 2;
    for (Index lag = 0; lag < kWidth; ++lag) {
      histories(lag, row) = level = random.uniform() < 0.08 ? random.normal() : level;
    }
  }
  const Index distinct = make_window_product(design.lags)->workspace_size();
  CHECK(distinct > 0 && distinct < kRows);
  check_against_dense(design, random);
}

TEST(exponentials_and_logarithms_match_the_standard_ones) {
  const auto check = [](const Vector& x) {
    Vector found(x.size());
    exponentials(x.data(), x.size(), found.data());
    for (Index k = 0; k < x.size(); ++k) CHECK_CLOSE(found[k] / std::exp(x[k]), 1, 1e-15);
    const Vector positive = found;
    logarithms(found.data(), found.size(), found.data());
    for (Index k = 0; k < x.size(); ++k) CHECK_CLOSE(found[k] / std::log(positive[k]), 1, 1e-15);
  };
  for (const double reach : {1e-9, 1.0, 30.0, 699.0, 705.0})
    check(Vector::LinSpaced(998, -reach, reach));

  Block x(4), out;
  x << 0, 1, 800, -kInfinity;
  exponentials(x, out);
  CHECK(out[0] == 1 && out[2] == kInfinity && out[3] < 1e-300);
  for (const double odd : {0.0, -1.0, kInfinity, std::nan("")}) {
    x << 1, 2, odd, 3;
    logarithms(x, out);
    CHECK(out[0] == 0 && (out[2] == std::log(odd) || (std::isnan(out[2]) && !(odd >= 0))));
  }
  exponentials(x, out);
  CHECK(std::isnan(out[2]));
}

TEST(log_rising_matches_a_sum_of_logarithms) {
  for (const double base : {1e-150, 1e-3, 0.5, 1.0, 7.3, 1e4, 1e15}) {
    const Block counts = Block::LinSpaced(40, 0, 39);
    for (const LogRising& rising :
         {LogRising(Block::Constant(40, base), counts), LogRising(base, counts)}) {
      double value = 0, slope = 0;
      for (Index count = 0; count < 40; ++count) {
        CHECK_CLOSE(rising.value[count], value, 1e-10);
        CHECK_CLOSE(base * rising.slope[count], base * slope, 1e-10);
        value += std::log(base + count);
        slope += 1 / (base + count);
      }
    }
  }
}

TEST(logistic_keeps_its_tails) {
  Block x(9);
  x << -600, -40, -1, -1e-9, 0, 1e-9, 1, 40, 900;
  const Logistic link(x);
  for (Index k = 0; k < x.size(); ++k) {
    CHECK_CLOSE(link.probability[k] * (1 + std::exp(-x[k])), 1, 1e-13);
    CHECK_CLOSE(link.softplus[k] / (x[k] > 500 ? x[k] : std::log1p(std::exp(x[k]))), 1, 1e-13);
  }
}

}  // namespace
}  // namespace lagwise::testing
