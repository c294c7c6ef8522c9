#include <numbers>

#include "families/row_family.hpp"

namespace lagwise {
namespace {

double draw_poisson(double rate, Random& random) {
  constexpr double kLargestRate = 1e15;  // beyond it the noise is lost in rounding
  return rate < kLargestRate ? static_cast<double>(random.poisson(rate)) : rate;
}

double draw_binomial(double trials, double probability, Random& random) {
  if (std::isnan(probability)) return probability;
  return static_cast<double>(random.binomial(static_cast<std::int64_t>(trials), probability));
}

class Poisson : public RowFamily {
 public:
  bool takes_strata() const override { return true; }
  std::unique_ptr<Dependence> dependence(const Observations& observations) const override {
    return make_level_filter(observations, std::make_unique<LevelUpdate>());
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const Block rate = exponential_of(rows.mean);
    out.value = rows.outcome * rows.mean - rate;
    out.by[kMean] = rows.outcome - rate;
  }
  Block constants(const RowBlock& rows) const override { return -log_factorials(rows.outcome); }
  void information(const RowBlock& rows, RowInformation& out) const override {
    out.of[kMean][kMean] = expected(rows);
  }
  Block expected(const RowBlock& rows) const override { return exponential_of(rows.mean); }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    return draw_poisson(std::exp(rows.mean[row]), random);
  }
};

/// The variance is mean + mean^2 / size.
class NegativeBinomial final : public Poisson {
 public:
  std::optional<Scalar> shape() const override { return overdispersion(); }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const double size = size_of(rows.shape);
    const Block excess = exponential_of(rows.mean + 2 * rows.shape);
    Block log_inflation;
    logarithms_of_one_plus(excess, log_inflation);
    out.value = rows.outcome * rows.mean - (rows.outcome + size) * log_inflation;
    const Block pull = (rows.outcome + size) * excess / (1 + excess);
    out.by[kMean] = rows.outcome - pull;
    out.by[kShape] = 2 * (size * log_inflation - pull);
  }
  bool count_terms(const Block& counts, double shape, RowTerms& out) const override {
    const double size = size_of(shape);
    const LogRising rising(size, counts);
    out.value = rising.value + 2 * shape * counts;
    out.by[kShape] = 2 * (counts - size * rising.slope);
    return true;
  }
  void information(const RowBlock& rows, RowInformation& out) const override {
    const double size = size_of(rows.shape);
    const Block means = expected(rows);
    out.of[kMean][kMean] = means / (1 + means / size);
    out.of[kShape][kShape] = overdispersion_information(means, size);
  }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    const double size = size_of(rows.shape);
    return draw_poisson(std::exp(rows.mean[row]) * random.gamma(size) / size, random);
  }
};

/// Cox's partial likelihood is that of Poisson events given each risk set's total, but for ties.
class Cox final : public Poisson {
 public:
  std::unique_ptr<Ties> ties() const override { return make_efron_ties(); }
};

/// The level multiplies the odds. This y and e also give the right gain.
struct OddsUpdate final : LevelUpdate {
  void measure(Values trials, Values, Block& y, Block& e) override {
    odds = e;
    failure = (1 + odds).inverse();
    e = odds * failure * (trials - y);
    y *= failure;
  }
  void pull_back(const Block& gain, const Block& y, Outputs by_mean, Outputs) const override {
    by_mean = failure * (by_mean - odds * gain * y);
  }

  Block odds, failure;
};

class Binomial : public RowFamily {
 public:
  bool takes_strata() const override { return true; }
  std::unique_ptr<Ties> ties() const override { return make_exact_ties(); }
  std::unique_ptr<Dependence> dependence(const Observations& observations) const override {
    return make_level_filter(observations, std::make_unique<OddsUpdate>());
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const Logistic link(rows.mean);
    out.value = rows.outcome * rows.mean - rows.trials * link.softplus;
    out.by[kMean] = rows.outcome - rows.trials * link.probability;
  }
  Block constants(const RowBlock& rows) const override {
    return log_factorials(rows.trials) - log_factorials(rows.outcome) -
           log_factorials(rows.trials - rows.outcome);
  }
  void information(const RowBlock& rows, RowInformation& out) const override {
    out.of[kMean][kMean] = expected(rows) * Logistic(-rows.mean).probability;
  }
  Block expected(const RowBlock& rows) const override {
    return rows.trials * Logistic(rows.mean).probability;
  }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    return draw_binomial(rows.trials[row], logistic(rows.mean[row]), random);
  }
};

/// The probability is Beta(size (1 + odds), size (1 + 1 / odds)), so that its log odds have a
/// variance of about 1 / size, like a negative binomial's log rate.
class BetaBinomial final : public Binomial {
 public:
  std::optional<Scalar> shape() const override { return overdispersion(); }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const double size = size_of(rows.shape);
    const Block odds = exponential_of(rows.mean);
    const Block a = size * (1 + odds), b = a / odds;
    const LogRising hits(a, rows.outcome), misses(b, rows.trials - rows.outcome);
    const LogRising all(a + b, rows.trials);
    const Block by_a = hits.slope - all.slope, by_b = misses.slope - all.slope;
    out.value = hits.value + misses.value - all.value;
    out.by[kMean] = size * (by_a * odds - by_b / odds);
    out.by[kShape] = -2 * (by_a * a + by_b * b);
  }
  void information(const RowBlock& rows, RowInformation& out) const override {
    const double size = size_of(rows.shape);
    Binomial::information(rows, out);
    Block& variance = out.of[kMean][kMean];
    const Block shared = variance * (rows.trials - 1) / rows.trials;
    out.of[kShape][kShape] = overdispersion_information(shared, size);
    variance /= 1 + shared / (size + variance / rows.trials);
  }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    const double odds = std::exp(rows.mean[row]), a = size_of(rows.shape) * (1 + odds);
    return draw_binomial(rows.trials[row], random.beta(a, a / odds), random);
  }
};

/// The side predictor is the log of the scale.
class Normal : public RowFamily {
 public:
  std::optional<Parameter> side() const override { return Parameter{"sigma"}; }
  std::unique_ptr<Dependence> dependence(const Observations& observations) const override {
    return make_autoregressive_errors(observations);
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const Block inverse_scale = exponential_of(-rows.side);
    const Block residual = (rows.outcome - rows.mean) * inverse_scale;
    out.value = -0.5 * residual.square() - rows.side;
    out.by[kMean] = residual * inverse_scale;
    out.by[kSide] = residual.square() - 1;
  }
  Block constants(const RowBlock& rows) const override {
    return Block::Constant(rows.size(), -0.5 * std::log(2 * std::numbers::pi));
  }
  void information(const RowBlock& rows, RowInformation& out) const override {
    out.of[kMean][kMean] = exponential_of(-2 * rows.side);
    out.of[kSide][kSide].setConstant(rows.size(), 2);
  }
  Block expected(const RowBlock& rows) const override { return rows.mean; }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    return rows.mean[row] + std::exp(rows.side[row]) * random.normal();
  }
};

/// The degrees of freedom nu are above 1, so that the mean exists.
class Student final : public Normal {
 public:
  std::optional<Scalar> shape() const override {
    return Scalar{{.name = "nu", .shift = 1}, ScalarPrior::log_gamma(2, 0.1)};
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const double nu = 1 + std::exp(rows.shape);
    if (nu != last_nu_) rising_.emplace(Block::Constant(1, nu / 2), Block::Constant(1, 0.5));
    last_nu_ = nu;
    const Block inverse_scale = exponential_of(-rows.side);
    const Block residual = (rows.outcome - rows.mean) * inverse_scale;
    const Block pull = (nu + 1) * residual / (nu + residual.square());
    Block log_kernel;
    logarithms_of_one_plus(residual.square() * (1 / nu), log_kernel);
    out.value =
        rising_->value[0] - 0.5 * std::log(nu / 2) - 0.5 * (nu + 1) * log_kernel - rows.side;
    out.by[kMean] = pull * inverse_scale;
    out.by[kSide] = pull * residual - 1;
    out.by[kShape] = 0.5 * (nu - 1) * (rising_->slope[0] + out.by[kSide] * (1 / nu) - log_kernel);
  }
  void information(const RowBlock& rows, RowInformation& out) const override {
    const double nu = 1 + std::exp(rows.shape);
    Normal::information(rows, out);
    out.of[kMean][kMean] *= (nu + 1) / (nu + 3);
    out.of[kSide][kSide] *= nu / (nu + 3);
    out.of[kShape][kSide].setConstant(rows.size(), -2 * (nu - 1) / ((nu + 1) * (nu + 3)));
    // A rational fit to a difference of trigamma functions.
    out.of[kShape][kShape].setConstant(rows.size(), 3.5 * square((nu - 1) / (nu * (nu + 1.8))));
  }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    const double half = 0.5 * (1 + std::exp(rows.shape));
    const double widening = std::sqrt(half / random.gamma(half));
    return rows.mean[row] + std::exp(rows.side[row]) * widening * random.normal();
  }

 private:
  // The normalising constant costs as much as a block of rows. Each chain has its own family.
  mutable double last_nu_ = 0;
  mutable std::optional<LogRising> rising_;
};

const FamilyKind gaussian("gaussian", make_family<Normal>);
const FamilyKind student("student", make_family<Student>);
const FamilyKind poisson("poisson", make_family<Poisson, NegativeBinomial>);
const FamilyKind negbin("negbin", make_family<NegativeBinomial>);
const FamilyKind cox("cox", make_family<Cox>);
const FamilyKind binomial("binomial", make_family<Binomial, BetaBinomial>);

}  // namespace

Block overdispersion_information(const Block& means, double size) {
  // Fisher's series, whose tail falls like a geometric series or like a power, whichever is faster.
  constexpr int kTerms = 24;
  const Block share = means / (means + size);
  Block term = 2 * size / (size + 1) * share.square(), total = term;
  for (int j = 3; j <= kTerms; ++j) {
    term *= share * (square(j - 1) / (j * (size + j - 1)));
    total += term;
  }
  return total + term * share / (1 - share + size / kTerms);
}

}  // namespace lagwise
