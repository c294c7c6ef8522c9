#include "families/row_family.hpp"

namespace lagwise {
namespace {

class ZeroInflated final : public RowFamily {
 public:
  explicit ZeroInflated(std::unique_ptr<const RowFamily> base) : base_(std::move(base)) {}

  bool has_side() const override { return true; }
  std::optional<ScalarPrior> shape_prior() const override { return base_->shape_prior(); }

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

}  // namespace

std::unique_ptr<const RowFamily> inflate_zeros(std::unique_ptr<const RowFamily> base) {
  return std::make_unique<ZeroInflated>(std::move(base));
}

}  // namespace lagwise
