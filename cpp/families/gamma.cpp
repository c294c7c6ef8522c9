#include <numbers>

#include "families/row_family.hpp"

namespace lagwise {
namespace {

/// c(k) = k log k - k - log Gamma(k) and its derivatives. Written so, it would lose its digits at
/// large shapes, so it comes from Stirling's series and the recurrence.
struct Normaliser {
  explicit Normaliser(double k) {
    constexpr double kLeastForSeries = 12;  // it is then good to 1e-12
    for (; k < kLeastForSeries; ++k) {
      const double log_growth = std::log1p(1 / k);
      value += 1 - (k + 1) * log_growth;
      slope += 1 / k - log_growth;
      curvature -= 1 / (k * k * (k + 1));
    }
    const double r = 1 / k, s = r * r;
    value += 0.5 * std::log(k / (2 * std::numbers::pi)) -
             r * (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s / 1680)));
    slope += 0.5 * r + s * (1. / 12 - s * (1. / 120 - s * (1. / 252 - s / 240)));
    curvature -= s * (0.5 + r * (1. / 6 - s * (1. / 30 - s * (1. / 42 - s / 30))));
  }

  double value = 0, slope = 0, curvature = 0;
};

/// y / mean is as precise in one row as in any other, so each moves the level by the same share:
///   level_(t+1) = 1 - phi + phi (level_t + share (y_t / mean_t - level_t))
struct RatioUpdate final : LevelUpdate {
  double inertia(double) const override { return 0; }
};

/// A positive outcome with a log link. The variance is mean^2 / size.
class Gamma final : public RowFamily {
 public:
  std::optional<Scalar> shape() const override { return overdispersion(); }
  std::unique_ptr<Dependence> dependence(const Observations& observations) const override {
    return make_level_filter(observations, std::make_unique<RatioUpdate>());
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    const double size = size_of(rows.shape);
    const Normaliser normaliser(size);
    const Block log_ratio = log_outcome(rows) - rows.mean, excess = exponential_of(log_ratio) - 1;
    out.value = normaliser.value + size * (log_ratio - excess);
    out.by[kMean] = size * excess;
    out.by[kShape] = -2 * size * (normaliser.slope + (log_ratio - excess));
  }
  Block constants(const RowBlock& rows) const override { return -log_outcome(rows); }
  void information(const RowBlock& rows, RowInformation& out) const override {
    const double size = size_of(rows.shape);
    out.of[kMean][kMean].setConstant(rows.size(), size);
    out.of[kShape][kShape].setConstant(rows.size(), -square(2 * size) * Normaliser(size).curvature);
  }
  Block expected(const RowBlock& rows) const override { return exponential_of(rows.mean); }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    const double size = size_of(rows.shape);
    // At a tiny shape a draw can round to zero, which the family does not allow.
    return std::max(std::exp(rows.mean[row]) * (random.gamma(size) / size),
                    std::numeric_limits<double>::min());
  }

 private:
  static Block log_outcome(const RowBlock& rows) {
    Block logs;
    logarithms(rows.outcome, logs);
    return logs;
  }
};

const FamilyKind gamma_kind("gamma", make_family<Gamma>);

}  // namespace
}  // namespace lagwise
