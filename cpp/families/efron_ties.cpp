#include <algorithm>

#include "families/ties.hpp"

namespace lagwise {
namespace {

/// Before the k-th of d events, each case is taken to have left the risk set with the chance k / d.
/// The normaliser is over d!, so that the likelihood is that of the cases in any order. Its cost is
/// that of the cases alone.
class EfronTies final : public Ties {
 public:
  Normaliser normalise(const TiedSet& set, const Vector& rates, double sum,
                       Vector* residuals) override {
    double own = 0, by_share = 0, spared = 0;
    for (Index k = 0; k < set.cases; ++k) own += rates[set.rows[k]];
    LogProduct product;
    for (Index k = 0; k < set.cases; ++k) {
      const double gone = static_cast<double>(k) / set.cases, left = 1 - gone * (own / sum);
      product *= left / (k + 1);
      by_share += 1 / left;
      spared += gone / left;
    }
    for (Index k = 0; residuals && k < set.cases; ++k) {
      (*residuals)[set.rows[k]] += spared * rates[set.rows[k]] / sum;
    }
    return {product.value(), by_share};
  }

  /// The first to have their events.
  void draw(const TiedSet& set, const Vector& rates, double sum, Random& random,
            VectorOut out) override {
    times_.clear();
    for (const Index row : set.rows) {
      times_.emplace_back(random.exponential() * sum / rates[row], row);
    }
    std::ranges::nth_element(times_, times_.begin() + set.cases - 1);
    for (Index k = 0; const auto& [time, row] : times_) out[row] = k++ < set.cases;
  }

 private:
  std::vector<std::pair<double, Index>> times_;
};

}  // namespace

std::unique_ptr<Ties> make_efron_ties() { return std::make_unique<EfronTies>(); }

}  // namespace lagwise
