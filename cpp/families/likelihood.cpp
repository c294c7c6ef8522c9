#include "families/likelihood.hpp"

#include <algorithm>

#include "families/row_family.hpp"
#include "families/strata.hpp"

namespace lagwise {
namespace {

/// A product over rows, each given those before it if there is serial dependence.
class RowLikelihood final : public Likelihood {
 public:
  explicit RowLikelihood(const Observations& observations)
      : observations_(observations),
        all_{0, observations.rows()},
        family_(make_row_family(observations.family, observations.order > 0)),
        has_side_(family_->side().has_value()),
        has_shape_(family_->shape().has_value()) {
    if (observations.order > 0) {
      dependence_ = family_->dependence(observations);
      conditional_ = zero_predictors(all_.size);
    }
    if (RowTerms unused; family_->count_terms(Block::Ones(1), 0, unused)) tabulate_counts();
  }

  std::optional<Parameter> side() const override { return family_->side(); }
  Index memory() const override { return dependence_ ? dependence_->history_before().size() : 0; }

  std::vector<Scalar> scalars() const override {
    auto all = dependence_ ? dependence_->scalars() : std::vector<Scalar>();
    if (has_shape_) all.insert(all.begin(), *family_->shape());
    return all;
  }

  double log_likelihood(const Predictors& at, Predictors& gradient) override {
    const Predictors& given = condition(at);
    double total = 0, by_shape = 0;
    RowTerms terms;
    for_each_block(all_, [&](Span rows) {
      family_->terms(block(given, rows), terms);
      total += terms.value.sum();
      rows.in(gradient.mean) = terms.by[kMean];
      if (has_side_) rows.in(gradient.side) = terms.by[kSide];
      if (has_shape_) by_shape += terms.by[kShape].sum();
    });
    for_each_block({0, distinct_counts_.size()}, [&](Span counts) {
      family_->count_terms(counts.of(distinct_counts_), at.scalars[0], terms);
      total += (counts.of(frequencies_) * terms.value).sum();
      by_shape += (counts.of(frequencies_) * terms.by[kShape]).sum();
    });
    gradient.scalars.setZero();
    if (has_shape_) gradient.scalars[0] = by_shape;
    if (dependence_) dependence_->pull_back(gradient);
    return total;
  }

  void fix_information(const Predictors& at) override {
    const Predictors& given = condition(at);
    for_each_block(all_, [&](Span rows) {
      RowInformation information;
      family_->information(block(given, rows), information);
      for (int a = 0; a < kChannels; ++a) {
        for (int b = 0; b <= a; ++b) {
          if (!information.of[a][b].size()) continue;
          information_[a][b].resize(all_.size);
          rows.in(information_[a][b]) = information.of[a][b];
        }
      }
    });
  }

  void apply_information(Predictors& direction, Predictors& product) override {
    if (dependence_) dependence_->push_forward(direction);
    product.scalars.setZero();
    for_each_block(all_, [&](Span rows) {
      for (int a = 0; a < kChannels; ++a) {
        if (!information_[a][a].size()) continue;
        Block sum = Block::Zero(rows.size);
        for (int b = 0; b < kChannels; ++b) {
          const Values entry = rows.of(information_[std::max(a, b)][std::min(a, b)]);
          if (entry.size() && b == kShape) {
            sum += entry * direction.scalars[0];
          } else if (entry.size()) {
            sum += entry * rows.of(b == kMean ? direction.mean : direction.side);
          }
        }
        if (a == kShape) {
          product.scalars[0] += sum.sum();
        } else {
          rows.in(a == kMean ? product.mean : product.side) = sum;
        }
      }
    });
    if (dependence_) dependence_->pull_back(product);
  }

  const Vector& mean_weights() const override { return information_[kMean][kMean]; }
  void set_mean_weights(VectorIn weights) override {
    // The correlations with the other channels stay, so that the whole stays positive.
    const auto before = mean_weights().array();
    for (const Channel other : {kSide, kShape}) {
      Vector& entries = information_[other][kMean];
      if (entries.size())
        entries.array() *= (before > 0).select(weights.array() / before, 0).max(0).sqrt();
    }
    information_[kMean][kMean] = weights;
  }

  Vector observed_mean_weights(const Predictors& at) override {
    constexpr double kStep = 1e-5;
    Predictors given = condition(at);
    Vector weights = Vector::Zero(all_.size);
    RowTerms terms;
    for (const double sign : {1, -1}) {
      for_each_block(all_, [&](Span rows) {
        family_->terms(block(given, rows), terms);
        rows.in(weights) += sign / kStep * terms.by[kMean];
      });
      given.mean.array() += kStep;
    }
    return weights;
  }

  void describe(Quantity quantity, bool given_past, const Predictors& at, Random& random,
                VectorOut history, VectorOut out) override {
    if (dependence_) dependence_->history_before() = history;
    if (dependence_ && !given_past && quantity == Quantity::kDraw) {
      draw_series(at, random);
      out = series_;
    } else {
      const Predictors& given = given_past ? condition(at) : at;
      for_each_block(all_, [&](Span rows) {
        rows.in(out) = describe_block(quantity, block(given, rows), random);
      });
      if (quantity == Quantity::kLogLikelihood) add_count_terms(at, out += constants(at));
    }
    if (dependence_) history = dependence_->history_after();
  }

 private:
  /// They cost more than the rest of a log likelihood, and are the same in every draw.
  const Vector& constants(const Predictors& at) {
    if (constants_.size() == 0) {
      constants_.resize(all_.size);
      for_each_block(all_,
                     [&](Span rows) { rows.in(constants_) = family_->constants(block(at, rows)); });
    }
    return constants_;
  }

  void add_count_terms(const Predictors& at, VectorOut out) {
    if (distinct_counts_.size() == 0) return;
    if (count_places_.size() == 0) {
      const double *first = distinct_counts_.data(), *end = first + distinct_counts_.size();
      count_places_.resize(all_.size);
      for (Index row = 0; row < all_.size; ++row) {
        count_places_[row] = std::lower_bound(first, end, observations_.outcome[row]) - first;
      }
    }
    by_count_.resize(distinct_counts_.size());
    RowTerms terms;
    for_each_block({0, distinct_counts_.size()}, [&](Span counts) {
      family_->count_terms(counts.of(distinct_counts_), at.scalars[0], terms);
      counts.in(by_count_) = terms.value;
    });
    for (Index row = 0; row < all_.size; ++row) out[row] += by_count_[count_places_[row]];
  }

  void tabulate_counts() {
    std::map<double, double> table;
    for (const double count : observations_.outcome) ++table[count];
    distinct_counts_.resize(std::ssize(table));
    frequencies_.resize(std::ssize(table));
    for (Index place = 0; const auto& [count, frequency] : table) {
      distinct_counts_[place] = count;
      frequencies_[place++] = frequency;
    }
  }

  RowBlock block(const Predictors& at, Span rows) const {
    return {rows.of(observations_.outcome),
            rows.of(observations_.trials),
            rows.of(at.mean),
            rows.of(at.side),
            has_shape_ ? at.scalars[0] : 0,
            observations_.constant_side};
  }

  const Predictors& condition(const Predictors& at) {
    if (!dependence_) return at;
    conditional_.scalars = at.scalars;
    dependence_->start(at);
    dependence_->observe(at, observations_.outcome, all_);
    dependence_->predict(at, all_, conditional_);
    return conditional_;
  }

  void draw_series(const Predictors& at, Random& random) {
    series_.resize(all_.size);
    conditional_.scalars = at.scalars;
    dependence_->start(at);
    for (Span row{0, 1}; row.first < all_.size; ++row.first) {
      dependence_->predict(at, row, conditional_);
      series_[row.first] = family_->draw(block(conditional_, row), 0, random);
      dependence_->observe(at, series_, row);
    }
  }

  Block describe_block(Quantity quantity, const RowBlock& rows, Random& random) const {
    if (quantity == Quantity::kExpected) return family_->expected(rows);
    Block result = Block::Zero(rows.size());
    RowTerms terms;
    if (quantity == Quantity::kDraw) {
      for (Index row = 0; row < rows.size(); ++row) result[row] = family_->draw(rows, row, random);
    } else if (quantity == Quantity::kZeroProbability) {
      family_->terms({{result.data(), rows.size()},
                      rows.trials,
                      rows.mean,
                      rows.side,
                      rows.shape,
                      rows.constant_side},
                     terms);
      exponentials(terms.value, result);
    } else {
      family_->terms(rows, terms);
      result = terms.value;
    }
    return result;
  }

  const Observations& observations_;
  Span all_;
  std::unique_ptr<const RowFamily> family_;
  bool has_side_, has_shape_;
  std::unique_ptr<Dependence> dependence_;
  Vector distinct_counts_, frequencies_, by_count_;
  IndexVector count_places_;  // of each row among the distinct counts
  Predictors conditional_;
  Vector information_[kChannels][kChannels], series_, constants_;
};

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const Observations& observations) {
  const Index rows = observations.rows();
  require(rows > 0 && observations.trials.size() == rows &&
              observations.predecessors.size() == rows && observations.predecessors.minCoeff() >= 0,
          "each row needs an outcome, its trials and a count of its predecessors");
  require(observations.order >= 0 && observations.order <= 64,
          "the order of the autoregression is out of range");
  if (observations.strata.size()) return make_stratified_likelihood(observations);
  return std::make_unique<RowLikelihood>(observations);
}

}  // namespace lagwise
