#include "families/strata.hpp"

#include "families/row_family.hpp"
#include "linalg/picks.hpp"

namespace lagwise {
namespace {

class StratifiedLikelihood final : public Likelihood {
 public:
  explicit StratifiedLikelihood(const Observations& observations)
      : outcome_(observations.outcome),
        strata_(observations.strata),
        picks_(strata_.cast<int>()),
        overdispersed_(make_row_family(observations.family, false)->shape().has_value()),
        ties_(make_row_family(observations.family, false)->ties()),
        rows_{0, observations.rows()},
        count_(strata_.maxCoeff() + 1),
        totals_(count_),
        lengths_(count_),
        sums_(count_),
        stratum_terms_(count_),
        slopes_(count_),
        row_totals_(rows_.size),
        row_lengths_(rows_.size),
        centred_(rows_.size),
        rates_(rows_.size),
        shares_(rows_.size),
        row_terms_(rows_.size) {
    sum_by_stratum(outcome_, totals_);
    sum_by_stratum(Vector::Ones(rows_.size), lengths_);
    require(lengths_.minCoeff() > 0, "a stratum has no rows");
    row_totals_ = totals_(strata_);
    row_lengths_ = lengths_(strata_);
    for (Index row = 0; row < rows_.size; ++row) {
      if (outcome_[row] != 0) events_.emplace_back(row, outcome_[row]);
    }
    if (ties_) find_tied_sets();
  }

  std::vector<Scalar> scalars() const override {
    return std::vector(overdispersed_, overdispersion());
  }

  double log_likelihood(const Predictors& at, Predictors& gradient) override {
    if (overdispersed_) {
      find_shares(at);
      gradient.scalars[0] = dirichlet_terms(size_of(at.scalars[0]), gradient.mean);
      centre_on_shares(gradient.mean);
      return row_terms_.sum() + stratum_terms_.sum();
    }
    const Vector& log_rates = find_rates(at);
    multinomial_normalisers(&(gradient.mean = outcome_));
    picks_.add_weighted(slopes_, rates_, gradient.mean);
    return multinomial_total(log_rates);
  }

  double value(const Predictors& at, Predictors& scratch) override {
    if (overdispersed_) return log_likelihood(at, scratch);
    const Vector& log_rates = find_rates(at);
    multinomial_normalisers();
    return multinomial_total(log_rates);
  }

  void fix_information(const Predictors& at) override {
    find_shares(at);
    find_expected(weights_);
    for (const TiedSet& set : tied_) ties_->weigh(set, weights_);
    if (!tied_.empty()) set_mean_weights(weights_);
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
    const Vector& log_rates = find_shares(at);
    const double size = overdispersed_ ? size_of(at.scalars[0]) : kInfinity;
    switch (quantity) {
      case Quantity::kExpected:
        find_expected(row_terms_);
        out = row_terms_;
        return;
      case Quantity::kLogLikelihood:
        return stratum_log_likelihoods(log_rates, size, out);
      case Quantity::kZeroProbability:
        if (!ties_) return zero_probabilities(size, out);
        find_expected(row_terms_);
        out = (1 - row_terms_.array()).max(0);
        return;
      case Quantity::kDraw:
        draw(size, random, out);
        for (const TiedSet& set : tied_) ties_->draw(set, rates_, sums_[set.stratum], random, out);
    }
  }

 private:
  void find_tied_sets() {
    require((outcome_.array() == 0 || outcome_.array() == 1).all(), "the outcome must be 0 or 1");
    std::vector<Index> places(count_, -1);
    for (Index stratum = 0; stratum < count_; ++stratum) {
      if (totals_[stratum] < 2) continue;
      places[stratum] = std::ssize(tied_);
      tied_.push_back({stratum, static_cast<Index>(totals_[stratum])});
    }
    for (const double outcome : {1, 0}) {
      for (Index row = 0; row < rows_.size; ++row) {
        const Index place = places[strata_[row]];
        if (place >= 0 && outcome_[row] == outcome) tied_[place].rows.push_back(row);
      }
    }
    for (const TiedSet& set : tied_) ties_->prepare(set);
  }

  void sum_by_stratum(VectorIn values, VectorOut sums) const {
    picks_.pull_back(values, sums.setZero());
  }

  /// Turns derivatives by the log shares into those by the predictor.
  void centre_on_shares(Vector& slopes) {
    sum_by_stratum(slopes, sums_);
    picks_.add_weighted(sums_ *= -1, shares_, slopes);
  }

  /// Leaves rates_ in proportion to the shares, and their sums_. Returns their logarithms, which
  /// are the predictors unless those would overflow.
  const Vector& find_rates(const Predictors& at) {
    constexpr double kLargestSum = 1e100;
    exponentiate(at.mean);
    if (sums_.minCoeff() > 1 / kLargestSum && sums_.maxCoeff() < kLargestSum) return at.mean;
    sums_.setConstant(kInfinity);
    for (Index row = 0; row < rows_.size; ++row) {
      sums_[strata_[row]] = std::min(sums_[strata_[row]], -at.mean[row]);
    }
    picks_.add_to(sums_, centred_ = at.mean);
    exponentiate(centred_);
    return centred_;
  }

  void exponentiate(const Vector& log_rates) {
    for_each_block(rows_, [&](Span rows) {
      exponentials(&log_rates[rows.first], rows.size, &rates_[rows.first]);
    });
    sum_by_stratum(rates_, sums_);
  }

  /// Also does all that find_rates does.
  const Vector& find_shares(const Predictors& at) {
    const Vector& log_rates = find_rates(at);
    picks_.add_weighted(stratum_terms_ = sums_.cwiseInverse(), rates_, shares_.setZero());
    return log_rates;
  }

  /// With `residuals`, the outcome less its expectation is what is left in them, plus each row's
  /// rate times its stratum's entry of slopes_.
  void multinomial_normalisers(Vector* residuals = nullptr) {
    for_each_block({0, count_}, [&](Span strata) {
      Block logs;
      logarithms(strata.of(sums_), logs);
      strata.in(stratum_terms_) = -strata.of(totals_) * logs;
    });
    if (residuals) slopes_ = -totals_.cwiseQuotient(sums_);
    for (const TiedSet& set : tied_) {
      const double sum = sums_[set.stratum];
      const auto [logarithm, by_share] = ties_->normalise(set, rates_, sum, residuals);
      stratum_terms_[set.stratum] -= logarithm;
      slopes_[set.stratum] = -by_share / sum;
    }
  }

  double multinomial_total(const Vector& log_rates) const {
    double total = stratum_terms_.sum();
    for (const auto& [row, count] : events_) total += count * log_rates[row];
    return total;
  }

  /// After find_shares.
  void find_expected(Vector& out) {
    if (tied_.empty()) {
      out = row_totals_.cwiseProduct(shares_);
      return;
    }
    multinomial_normalisers(&out.setZero(rows_.size));
    picks_.add_weighted(slopes_, rates_, out);
    out = -out;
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

  void stratum_log_likelihoods(const Vector& log_rates, double size, VectorOut out) {
    if (overdispersed_) {
      dirichlet_terms(size, centred_);
    } else {
      row_terms_ = outcome_.cwiseProduct(log_rates);
      multinomial_normalisers();
    }
    const Index counted = ties_ ? 0 : rows_.size;  // only counts have factorials
    for_each_block({0, counted},
                   [&](Span rows) { rows.in(row_terms_) -= log_factorials(rows.of(outcome_)); });
    sum_by_stratum(row_terms_, out);
    out += stratum_terms_;
    for_each_block({0, std::min(counted, count_)},
                   [&](Span strata) { strata.in(out) += log_factorials(strata.of(totals_)); });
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
    left.setZero();
    for (Index row = 0; row < rows_.size; ++row) {
      earlier_shares[row] = left[strata_[row]];
      left[strata_[row]] += shares_[row];
    }
    left = totals_;
    for (const TiedSet& set : tied_) left[set.stratum] = 0;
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
  Picks picks_;  // of each row's stratum
  bool overdispersed_;
  std::unique_ptr<Ties> ties_;  // if the outcome is 0 or 1
  std::vector<TiedSet> tied_;
  Span rows_;
  Index count_;
  Vector totals_, lengths_, sums_, stratum_terms_, slopes_;
  Vector row_totals_, row_lengths_, centred_, rates_, shares_, row_terms_, weights_;
  std::vector<std::pair<Index, double>> events_;  // the rows whose counts are not zero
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
