#include "families/strata.hpp"

#include "families/row_family.hpp"

namespace lagwise {
namespace {

class StratifiedLikelihood final : public Likelihood {
 public:
  explicit StratifiedLikelihood(const Observations& observations)
      : outcome_(observations.outcome),
        strata_(observations.strata),
        overdispersed_(make_row_family(observations.family, false)->shape().has_value()),
        rows_{0, observations.rows()},
        count_(strata_.maxCoeff() + 1),
        totals_(count_),
        lengths_(count_),
        sums_(count_),
        stratum_terms_(count_),
        row_totals_(rows_.size),
        row_lengths_(rows_.size),
        centred_(rows_.size),
        shares_(rows_.size),
        row_terms_(rows_.size) {
    sum_by_stratum(outcome_, totals_);
    sum_by_stratum(Vector::Ones(rows_.size), lengths_);
    require(lengths_.minCoeff() > 0, "a stratum has no rows");
    row_totals_ = totals_(strata_);
    row_lengths_ = lengths_(strata_);
  }

  std::vector<Scalar> scalars() const override {
    return std::vector(overdispersed_, overdispersion());
  }

  double log_likelihood(const Predictors& at, Predictors& gradient) override {
    find_shares(at);
    if (overdispersed_) {
      gradient.scalars[0] = dirichlet_terms(size_of(at.scalars[0]), gradient.mean);
      centre_on_shares(gradient.mean);
    } else {
      multinomial_terms();
      gradient.mean = outcome_ - row_totals_.cwiseProduct(shares_);
    }
    return row_terms_.sum() + stratum_terms_.sum();
  }

  void fix_information(const Predictors& at) override {
    find_shares(at);
    weights_ = row_totals_.cwiseProduct(shares_);
    if (!overdispersed_) return;
    const double size = size_of(at.scalars[0]);
    shape_information_ = 0;
    for_each_block(rows_, [&](Span rows) {
      const Values lengths = rows.of(row_lengths_), totals = rows.of(row_totals_);
      const Block means = (totals - 1).max(0) * rows.of(shares_);
      shape_information_ += (overdispersion_information(means, size) * (1 - 1 / lengths)).sum();
      rows.in(weights_) *= (1 + size * lengths) / (totals + size * lengths);
    });
  }

  void apply_information(Predictors& direction, Predictors& product) override {
    product.mean = weights_.cwiseProduct(direction.mean);
    centre_on_shares(product.mean);
    product.scalars = shape_information_ * direction.scalars;
  }

  const Vector& mean_weights() const override { return weights_; }
  void set_mean_weights(VectorIn weights) override {
    sum_by_stratum(weights_ = weights, sums_);
    shares_ = weights_.cwiseQuotient(sums_(strata_).cwiseMax(std::numeric_limits<double>::min()));
  }

  void describe(Quantity quantity, bool, const Predictors& at, Random& random, VectorOut,
                VectorOut out) override {
    find_shares(at);
    const double size = overdispersed_ ? size_of(at.scalars[0]) : kInfinity;
    switch (quantity) {
      case Quantity::kExpected:
        out = row_totals_.cwiseProduct(shares_);
        return;
      case Quantity::kLogLikelihood:
        return stratum_log_likelihoods(size, out);
      case Quantity::kZeroProbability:
        return zero_probabilities(size, out);
      case Quantity::kDraw:
        return draw(size, random, out);
    }
  }

 private:
  void sum_by_stratum(VectorIn values, VectorOut sums) const {
    sums.setZero();
    for (Index row = 0; row < rows_.size; ++row) sums[strata_[row]] += values[row];
  }

  /// Turns derivatives by the log shares into those by the predictor.
  void centre_on_shares(Vector& slopes) {
    sum_by_stratum(slopes, sums_);
    for (Index row = 0; row < rows_.size; ++row) slopes[row] -= shares_[row] * sums_[strata_[row]];
  }

  /// Leaves shares_ = exp(centred_) / sums_.
  void find_shares(const Predictors& at) {
    sums_.setConstant(-kInfinity);
    for (Index row = 0; row < rows_.size; ++row) {
      sums_[strata_[row]] = std::max(sums_[strata_[row]], at.mean[row]);
    }
    for (Index row = 0; row < rows_.size; ++row) centred_[row] = at.mean[row] - sums_[strata_[row]];
    for_each_block(rows_, [&](Span rows) { rows.in(shares_) = exponential_of(rows.of(centred_)); });
    sum_by_stratum(shares_, sums_);
    for (Index row = 0; row < rows_.size; ++row) row_terms_[row] = sums_[strata_[row]];
    shares_.array() /= row_terms_.array();
  }

  void multinomial_terms() {
    row_terms_ = outcome_.cwiseProduct(centred_);
    for_each_block({0, count_}, [&](Span strata) {
      Block logs;
      logarithms(strata.of(sums_), logs);
      strata.in(stratum_terms_) = -strata.of(totals_) * logs;
    });
  }

  /// Returns the derivative by the shape, and gives those by the log shares.
  double dirichlet_terms(double size, VectorOut slopes) {
    double by_log_size = 0;
    for_each_block(rows_, [&](Span rows) {
      const Block concentrations = (size * rows.of(row_lengths_) * rows.of(shares_)).max(1e-200);
      const LogRising rising(concentrations, rows.of(outcome_));
      rows.in(row_terms_) = rising.value;
      rows.in(slopes) = concentrations * rising.slope;
    });
    for_each_block({0, count_}, [&](Span strata) {
      const Block concentrations = size * strata.of(lengths_);
      const LogRising rising(concentrations, strata.of(totals_));
      strata.in(stratum_terms_) = -rising.value;
      by_log_size -= (concentrations * rising.slope).sum();
    });
    return -2 * (by_log_size + slopes.sum());
  }

  void stratum_log_likelihoods(double size, VectorOut out) {
    if (overdispersed_) {
      dirichlet_terms(size, centred_);
    } else {
      multinomial_terms();
    }
    for_each_block(rows_,
                   [&](Span rows) { rows.in(row_terms_) -= log_factorials(rows.of(outcome_)); });
    sum_by_stratum(row_terms_, out);
    for_each_block({0, count_}, [&](Span strata) {
      strata.in(out) += strata.of(stratum_terms_) + log_factorials(strata.of(totals_));
    });
  }

  void zero_probabilities(double size, VectorOut out) const {
    for_each_block(rows_, [&](Span rows) {
      const Block totals = rows.of(row_totals_), rest = (1 - rows.of(shares_)).max(1e-200);
      Block logs;
      if (overdispersed_) {
        const Block whole = size * rows.of(row_lengths_);
        logs = LogRising(whole * rest, totals).value - LogRising(whole, totals).value;
      } else {
        logarithms(rest, logs);
        logs *= totals;
      }
      rows.in(out) = exponential_of(logs);
    });
  }

  /// Each row takes its part of what the rows after it have left.
  void draw(double size, Random& random, VectorOut out) {
    Vector &earlier_shares = row_terms_, &left = stratum_terms_;
    sums_.setZero();
    for (Index row = 0; row < rows_.size; ++row) {
      earlier_shares[row] = sums_[strata_[row]];
      sums_[strata_[row]] += shares_[row];
    }
    left = totals_;
    for (Index row = rows_.size - 1; row >= 0; --row) {
      const double own = shares_[row], others = earlier_shares[row];
      const double whole = size * row_lengths_[row];
      const double part = !(others > 0)    ? 1
                          : !(own > 0)     ? 0
                          : overdispersed_ ? random.beta(whole * own, whole * others)
                                           : own / (own + others);
      const auto available = static_cast<std::int64_t>(left[strata_[row]]);
      out[row] = static_cast<double>(random.binomial(available, part));
      left[strata_[row]] -= out[row];
    }
  }

  const Vector& outcome_;
  const IndexVector& strata_;
  bool overdispersed_;
  Span rows_;
  Index count_;
  Vector totals_, lengths_, sums_, stratum_terms_;
  Vector row_totals_, row_lengths_, centred_, shares_, row_terms_, weights_;
  double shape_information_ = 0;
};

}  // namespace

std::unique_ptr<Likelihood> make_stratified_likelihood(const Observations& observations) {
  require(make_row_family(observations.family, false)->takes_strata(),
          "this family has no likelihood by stratum");
  require(observations.order == 0, "strata take no autoregression");
  require(observations.strata.size() == observations.rows() &&
              observations.strata.minCoeff() >= 0 &&
              observations.strata.maxCoeff() < observations.rows(),
          "each row needs a stratum, numbered from zero");
  return std::make_unique<StratifiedLikelihood>(observations);
}

}  // namespace lagwise
