#include <algorithm>

#include "families/dependence.hpp"

namespace lagwise {
namespace {

class AutoregressiveErrors final : public Dependence {
 public:
  explicit AutoregressiveErrors(const Observations& observations)
      : order_(observations.order),
        rows_(observations.rows()),
        predecessors_(observations.predecessors),
        table_(Matrix::Zero(order_ + 1, order_ + 1)),
        table_change_(table_),
        jacobian_(Matrix::Zero(table_.size(), order_)),
        scales_(rows_),
        forecasts_(rows_),
        forecast_changes_(rows_),
        errors_(Vector::Zero(order_ + rows_)),
        error_changes_(errors_) {
    for (Index t = 0; t < rows_; ++t) {
      if (predecessors_[t] < order_) early_rows_.push_back(t);
    }
  }

  std::vector<Scalar> scalars() const override {
    return {{{"ar", order_, Parameter::kAutoregression, 0.5}, ScalarPrior::uniform_probability()}};
  }

  /// The Durbin-Levinson recursion, with its derivatives.
  void start(const Predictors& at) override {
    const auto by = [&](Index j, Index m) { return jacobian_.row(j + m * (order_ + 1)); };
    for (Index m = 1; m <= order_; ++m) {
      const double x = at.scalars.tail(order_)[m - 1], partial = std::tanh(x / 2);
      const double log_unexplained = std::log(4) + x - 2 * softplus(x);  // log(1 - partial^2)
      const double slope = 0.5 * std::exp(log_unexplained);
      table_(0, m) = table_(0, m - 1) + 0.5 * log_unexplained;
      by(0, m) = by(0, m - 1);
      by(0, m)[m - 1] = -0.5 * partial;
      for (Index j = 1; j < m; ++j) {
        table_(j, m) = table_(j, m - 1) - partial * table_(m - j, m - 1);
        by(j, m) = by(j, m - 1) - partial * by(m - j, m - 1);
        by(j, m)[m - 1] = -slope * table_(m - j, m - 1);
      }
      table_(m, m) = partial;
      by(m, m)[m - 1] = slope;
    }
    for_each_block({0, rows_},
                   [&](Span rows) { rows.in(scales_) = exponential_of(rows.of(at.side)); });
  }

  void observe(const Predictors& at, const Vector& outcome, Span rows) override {
    rows.in(errors_.tail(rows_)) = (rows.of(outcome) - rows.of(at.mean)) / rows.of(scales_);
  }

  void predict(const Predictors& at, Span rows, Predictors& conditional) override {
    rows.in(forecasts_).setZero();
    rows.in(conditional.side) = rows.of(at.side);
    add_forecasts(table_, errors_, rows, forecasts_);
    add_log_scales(table_, rows, conditional.side);
    rows.in(conditional.mean) = rows.of(at.mean) + rows.of(scales_) * rows.of(forecasts_);
  }

  void push_forward(Predictors& direction) override {
    const Span all{0, rows_};
    flat(table_change_).noalias() = jacobian_ * direction.scalars.tail(order_);
    error_changes_.tail(rows_) =
        -direction.mean.cwiseQuotient(scales_) - errors_.tail(rows_).cwiseProduct(direction.side);
    forecast_changes_ = forecasts_.cwiseProduct(direction.side);
    add_forecasts(table_, error_changes_, all, forecast_changes_);
    add_forecasts(table_change_, errors_, all, forecast_changes_);
    direction.mean += scales_.cwiseProduct(forecast_changes_);
    add_log_scales(table_change_, all, direction.side);
  }

  void pull_back(Predictors& gradient) override {
    Vector& by_forecast = forecast_changes_ = gradient.mean.cwiseProduct(scales_);
    table_change_.setZero();
    error_changes_.setZero();
    for_each_run({0, rows_}, [&](Span run, Index m) {
      table_change_(0, m) += run.of(gradient.side).sum();
      for (Index j = 1; j <= m; ++j) {
        const Span earlier{order_ + run.first - j, run.size};
        earlier.in(error_changes_) += table_(j, m) * run.of(by_forecast);
        table_change_(j, m) += (run.of(by_forecast) * earlier.of(errors_)).sum();
      }
    });
    gradient.side += by_forecast.cwiseProduct(forecasts_);
    gradient.mean -= error_changes_.tail(rows_).cwiseQuotient(scales_);
    gradient.side -= error_changes_.tail(rows_).cwiseProduct(errors_.tail(rows_));
    gradient.scalars.tail(order_).noalias() = jacobian_.transpose() * flat(table_change_);
  }

  VectorOut history_before() override { return errors_.head(order_); }
  VectorOut history_after() override { return errors_.tail(order_); }

 private:
  static Eigen::Map<Vector> flat(Matrix& table) { return {table.data(), table.size()}; }

  /// Cuts the rows into runs that share a number of predecessors, counted up to the order.
  void for_each_run(Span rows, const auto& visit) const {
    const Index end = rows.first + rows.size;
    Index first = rows.first;
    for (auto early = std::ranges::lower_bound(early_rows_, first);
         early != early_rows_.end() && *early < end; first = *early++ + 1) {
      if (*early > first) visit(Span{first, *early - first}, order_);
      visit(Span{*early, 1}, predecessors_[*early]);
    }
    if (end > first) visit(Span{first, end - first}, order_);
  }

  void add_forecasts(const Matrix& table, const Vector& errors, Span rows, Vector& out) const {
    for_each_run(rows, [&](Span run, Index m) {
      for (Index j = 1; j <= m; ++j) {
        run.in(out) += table(j, m) * errors.segment(order_ + run.first - j, run.size).array();
      }
    });
  }

  void add_log_scales(const Matrix& table, Span rows, Vector& out) const {
    for_each_run(rows, [&](Span run, Index m) { run.in(out) += table(0, m); });
  }

  Index order_, rows_;
  const IndexVector& predecessors_;
  std::vector<Index> early_rows_;  // those with fewer predecessors than the order
  // Column m is for a row with m predecessors: the change in its log scale, then their weights.
  Matrix table_, table_change_, jacobian_;
  Vector scales_, forecasts_, forecast_changes_;
  Vector errors_, error_changes_;  // these start with the history
};

}  // namespace

std::unique_ptr<Dependence> make_autoregressive_errors(const Observations& observations) {
  return std::make_unique<AutoregressiveErrors>(observations);
}

}  // namespace lagwise
