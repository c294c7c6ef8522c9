#include "families/row_family.hpp"

namespace lagwise {
namespace {

/// A zero that is probably structural says little about the level.
struct InflatedUpdate final : LevelUpdate {
  void measure(Values, Values side, Block& y, Block& e) override {
    rate = e;
    structural = (1 - y.min(1)) * Logistic(side + rate).probability;
    e *= 1 - structural;
  }
  void pull_back(const Block&, const Block&, Outputs by_mean, Outputs by_side) const override {
    by_side = -structural * by_mean;
    by_mean += rate * by_side;
  }

  Block rate, structural;
};

/// Mixes a count family with structural zeros, whose log odds are the side predictor.
class ZeroInflated final : public RowFamily {
 public:
  explicit ZeroInflated(std::unique_ptr<const RowFamily> base) : base_(std::move(base)) {}

  std::optional<Parameter> side() const override {
    return Parameter{"theta", 1, Parameter::kLogistic};
  }
  std::optional<Scalar> shape() const override { return base_->shape(); }
  std::unique_ptr<Dependence> dependence(const Observations& observations) const override {
    return make_level_filter(observations, std::make_unique<InflatedUpdate>());
  }

  void terms(const RowBlock& rows, RowTerms& out) const override {
    base_->terms(rows, out);
    // A count above zero is never structural, which these log odds say without a branch.
    const Block side = rows.side - 1e200 * rows.outcome.min(1);
    const Block gap = out.value - side;
    Block lesser = (-gap.abs()).max(-600), log_sum;
    exponentials(lesser, lesser);
    logarithms(1 + lesser, log_sum);
    const Block sampled = lesser.max((gap * 1e100).min(1)) / (1 + lesser);
    out.by[kMean] *= sampled;
    if (out.by[kShape].size()) out.by[kShape] *= sampled;
    if (rows.constant_side) {
      out.value = out.value.max(side) + log_sum - softplus(rows.side[0]);
      out.by[kSide] = logistic(-rows.side[0]) - sampled;
    } else {
      const Logistic inflation(rows.side);
      out.value = out.value.max(side) + log_sum - inflation.softplus;
      out.by[kSide] = 1 - inflation.probability - sampled;
    }
  }
  bool count_terms(const Block& counts, double shape, RowTerms& out) const override {
    return base_->count_terms(counts, shape, out);
  }
  Block constants(const RowBlock& rows) const override { return base_->constants(rows); }

  /// The information if each zero's source were known, less what not knowing it loses.
  void information(const RowBlock& rows, RowInformation& out) const override {
    const Block zeros = Block::Zero(rows.size());
    RowTerms at_zero;
    base_->terms(
        {{zeros.data(), rows.size()}, rows.trials, rows.mean, rows.side, rows.shape, false},
        at_zero);
    at_zero.by[kSide].setConstant(rows.size(), -1);
    const Block theta = Logistic(rows.side).probability;
    const Block lost = theta * Logistic(at_zero.value - rows.side).probability;

    base_->information(rows, out);
    out.of[kSide][kSide] = theta;
    for (int a = 0; a < kChannels; ++a) {
      for (int b = 0; b <= a; ++b) {
        if (!at_zero.by[a].size() || !at_zero.by[b].size()) continue;
        Block& entry = out.of[a][b];
        entry = (1 - theta) * (entry.size() ? entry : zeros) - lost * at_zero.by[a] * at_zero.by[b];
      }
    }
  }
  Block expected(const RowBlock& rows) const override {
    return Logistic(-rows.side).probability * base_->expected(rows);
  }
  double draw(const RowBlock& rows, Index row, Random& random) const override {
    return random.uniform() < logistic(rows.side[row]) ? 0 : base_->draw(rows, row, random);
  }

 private:
  std::unique_ptr<const RowFamily> base_;
};

const FamilyKind zip("zip", [](bool serial) -> std::unique_ptr<const RowFamily> {
  return std::make_unique<ZeroInflated>(make_row_family("poisson", serial));
});
const FamilyKind zinb("zinb", [](bool serial) -> std::unique_ptr<const RowFamily> {
  return std::make_unique<ZeroInflated>(make_row_family("negbin", serial));
});

}  // namespace
}  // namespace lagwise
