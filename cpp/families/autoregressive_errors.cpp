#include "families/dependence.hpp"

namespace lagwise {
namespace {

class AutoregressiveErrors final : public Dependence {
 public:
  explicit AutoregressiveErrors(const Observations& observations)
      : order_(observations.order),
        rows_(observations.rows()),
        reach_(observations.predecessors.cwiseMin(order_)),
        table_(Matrix::Zero(order_ + 1, order_ + 1)),
        table_change_(table_),
        jacobian_(Matrix::Zero(table_.size(), order_)),
        scales_(rows_),
        forecasts_(rows_),
        errors_(Vector::Zero(order_ + rows_)),
        error_changes_(errors_) {}

  std::vector<ScalarPrior> scalar_priors() const override {
    return std::vector(order_, ScalarPrior::uniform_probability());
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
    for_each_block({0, rows_}, [&](Span rows) {
      Block scales;
      exponentials(rows.of(at.side), scales);
      rows.in(scales_) = scales;
    });
  }

  void observe(const Predictors& at, const Vector& outcome, Span rows) override {
    rows.in(errors_.tail(rows_)) = (rows.of(outcome) - rows.of(at.mean)) / rows.of(scales_);
  }

  void predict(const Predictors& at, Span rows, Predictors& conditional) override {
    for (Index t = rows.first; t < rows.first + rows.size; ++t) {
      forecasts_[t] = forecast(table_, errors_, t);
      conditional.mean[t] = at.mean[t] + scales_[t] * forecasts_[t];
      conditional.side[t] = at.side[t] + table_(0, reach_[t]);
    }
  }

  void push_forward(Predictors& direction) override {
    flat(table_change_).noalias() = jacobian_ * direction.scalars.tail(order_);
    error_changes_.tail(rows_) =
        -direction.mean.cwiseQuotient(scales_) - errors_.tail(rows_).cwiseProduct(direction.side);
    for (Index t = 0; t < rows_; ++t) {
      direction.mean[t] +=
          scales_[t] * (forecasts_[t] * direction.side[t] + forecast(table_, error_changes_, t) +
                        forecast(table_change_, errors_, t));
      direction.side[t] += table_change_(0, reach_[t]);
    }
  }

  void pull_back(Predictors& gradient) override {
    table_change_.setZero();
    error_changes_.setZero();
    for (Index t = 0; t < rows_; ++t) {
      const Index m = reach_[t];
      const double by_forecast = gradient.mean[t] * scales_[t];
      for (Index j = 1; j <= m; ++j) {
        error_changes_[order_ + t - j] += by_forecast * table_(j, m);
        table_change_(j, m) += by_forecast * errors_[order_ + t - j];
      }
      table_change_(0, m) += gradient.side[t];
      gradient.side[t] += by_forecast * forecasts_[t];
    }
    gradient.mean -= error_changes_.tail(rows_).cwiseQuotient(scales_);
    gradient.side -= error_changes_.tail(rows_).cwiseProduct(errors_.tail(rows_));
    gradient.scalars.tail(order_).noalias() = jacobian_.transpose() * flat(table_change_);
  }

  VectorOut history_before() override { return errors_.head(order_); }
  VectorOut history_after() override { return errors_.tail(order_); }

 private:
  static Eigen::Map<Vector> flat(Matrix& table) { return {table.data(), table.size()}; }

  double forecast(const Matrix& table, const Vector& errors, Index t) const {
    double total = 0;
    for (Index m = reach_[t], j = 1; j <= m; ++j) total += table(j, m) * errors[order_ + t - j];
    return total;
  }

  Index order_, rows_;
  IndexVector reach_;
  // Column m is for a row with m predecessors: the change in its log scale, then their weights.
  Matrix table_, table_change_, jacobian_;
  Vector scales_, forecasts_;
  Vector errors_, error_changes_;  // these start with the history
};

}  // namespace

std::unique_ptr<Dependence> make_autoregressive_errors(const Observations& observations) {
  return std::make_unique<AutoregressiveErrors>(observations);
}

}  // namespace lagwise
