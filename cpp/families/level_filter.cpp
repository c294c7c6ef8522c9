#include "families/row_family.hpp"

namespace lagwise {
namespace {

// Nearer to 1, the level can trade places with the intercept, which gives a second mode.
constexpr double kLargestPhi = 0.98;

/// The forecast of a latent level with mean 1 and autocorrelation phi, by the gamma-Poisson update:
///
///   gain_t = share / (inertia + e_t)
///   level_(t+1) = 1 - phi + phi (level_t + gain_t (y_t - level_t e_t))
///
/// The family's LevelUpdate gives y, e and the inertia. `share` is the part of the dispersion that
/// belongs to the level. It is 1 unless the family has a shape even for independent rows. The
/// recursion is linear in the level, so all else is vectorised.
class LevelFilter final : public Dependence {
 public:
  LevelFilter(const Observations& observations, std::unique_ptr<LevelUpdate> update)
      : observations_(observations),
        rows_(observations.rows()),
        update_(std::move(update)),
        has_share_(make_row_family(observations.family, false)->shape().has_value()),
        links_(Vector::Ones(rows_)),
        levels_(Vector::Ones(rows_ + 1)),
        carries_(rows_),
        by_mean_(rows_),
        by_side_(rows_),
        changes_(rows_),
        by_scalars_(rows_, 2 + has_share_) {
    links_.head(rows_ - 1) = observations.predecessors.tail(rows_ - 1).cwiseMin(1).cast<double>();
  }

  std::vector<Scalar> scalars() const override {
    // Weak data under a uniform prior understate the persistence, and with it the intervals.
    const Scalar phi{{"ar", 1, Parameter::kLogistic, kLargestPhi}, ScalarPrior::logit_beta(3, 1)};
    if (!has_share_) return {phi};
    return {phi, {{"ar_share", 1, Parameter::kLogistic}, ScalarPrior::uniform_probability()}};
  }

  void start(const Predictors& at) override {
    inertia_ = update_->inertia(size_of(at.scalars[0]));
    phi_ = kLargestPhi * logistic(at.scalars[1]);
    share_ = has_share_ ? logistic(at.scalars[2]) : 1;
    if (observations_.predecessors[0] == 0) levels_[0] = 1;
  }

  void observe(const Predictors& at, const Vector& outcome, Span all) override {
    for_each_block(all, [&](Span rows) {
      Block y = rows.of(outcome), e = exponential_of(rows.of(at.mean));
      update_->measure(rows.of(observations_.trials), rows.of(at.side), y, e);
      const Block phi = phi_ * rows.of(links_), inverse = (inertia_ + e).inverse();
      const Block gain = share_ * phi * inverse, inflow = 1 - phi + gain * y;
      rows.in(carries_) = phi * (1 - share_ + share_ * inertia_ * inverse);
      double level = levels_[rows.first];
      for (Index k = 0, t = rows.first; k < rows.size; ++k, ++t) {
        levels_[t + 1] = level = carries_[t] * level + inflow[k];
      }

      const Values before = rows.of(levels_);
      const Block step = gain * (y - before * e);
      rows.in(by_mean_) = -e * (gain * before + step * inverse);
      update_->pull_back(gain, y, rows.in(by_mean_), rows.in(by_side_));
      rows.in(by_scalars_.col(0)) = 2 * inertia_ * inverse * step;
      rows.in(by_scalars_.col(1)) = (1 - phi_ / kLargestPhi) * (phi * (before - 1) + step);
      if (has_share_) rows.in(by_scalars_.col(2)) = (1 - share_) * step;
    });
  }

  void predict(const Predictors& at, Span all, Predictors& conditional) override {
    for_each_block(all, [&](Span rows) {
      Block logs;
      logarithms(rows.of(levels_), logs);
      rows.in(conditional.mean) = rows.of(at.mean) + logs;
      if (at.side.size()) rows.in(conditional.side) = rows.of(at.side);
    });
  }

  void push_forward(Predictors& direction) override {
    changes_ = by_mean_.cwiseProduct(direction.mean);
    changes_.noalias() += by_scalars_ * direction.scalars;
    if (direction.side.size()) changes_ += by_side_.cwiseProduct(direction.side);
    double change = 0;
    for (Index t = 0; t < rows_; ++t) {
      direction.mean[t] += change / levels_[t];
      change = carries_[t] * change + changes_[t];
    }
  }

  void pull_back(Predictors& gradient) override {
    changes_ = gradient.mean.cwiseQuotient(levels_.head(rows_));
    double by_next_level = 0;
    for (Index t = rows_ - 1; t >= 0; --t) {
      const double direct = changes_[t];
      changes_[t] = by_next_level;
      by_next_level = carries_[t] * by_next_level + direct;
    }
    gradient.mean += by_mean_.cwiseProduct(changes_);
    if (gradient.side.size()) gradient.side += by_side_.cwiseProduct(changes_);
    gradient.scalars.noalias() += by_scalars_.transpose() * changes_;
  }

  VectorOut history_before() override { return levels_.head(1); }
  VectorOut history_after() override { return levels_.tail(1); }

 private:
  const Observations& observations_;
  Index rows_;
  std::unique_ptr<LevelUpdate> update_;
  bool has_share_;
  double inertia_ = 1, phi_ = 0, share_ = 1;
  Vector links_;  // 0 before a gap, else 1
  Vector levels_;
  // Entry t is a derivative of level t + 1: by level t, by row t's predictors, by the scalars.
  Vector carries_, by_mean_, by_side_, changes_;
  Matrix by_scalars_;
};

}  // namespace

std::unique_ptr<Dependence> make_level_filter(const Observations& observations,
                                              std::unique_ptr<LevelUpdate> update) {
  require(observations.order == 1, "this family takes an autoregression of order 1 at most");
  return std::make_unique<LevelFilter>(observations, std::move(update));
}

}  // namespace lagwise
