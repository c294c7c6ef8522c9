#include <algorithm>

#include "families/ties.hpp"

namespace lagwise {
namespace {

/// Gives the rows independent chances whose odds are their shares times a tilt, and conditions on
/// the number of cases. Any tilt gives the same result, and one that makes that number likely keeps
/// every term in range. The cost is the rows times the cases.
class ExactTies final : public Ties {
 public:
  void prepare(const TiedSet& set) override {
    const auto reserve = [](std::vector<double>& room, size_t size) {
      room.resize(std::max(room.size(), size));
    };
    reserve(chances_, set.rows.size());
    reserve(misses_, set.rows.size());
    reserve(before_, set.cases);
    reserve(table_, (set.rows.size() + 1) * (set.cases + 1));
  }

  Normaliser normalise(const TiedSet& set, const Vector& rates, double sum,
                       Vector* residuals) override {
    const Index rows = std::ssize(set.rows), cases = set.cases;
    const double tilt = find_chances(set, rates, sum);
    LogProduct all_miss;
    std::fill_n(counts_from(set, rows), cases + 1, 0.0);
    *counts_from(set, rows) = 1;
    for (Index k = rows - 1; k >= 0; --k) {
      const double chance = chances_[k], miss = misses_[k], *after = counts_from(set, k + 1);
      double* own = counts_from(set, k);
      own[0] = or_zero(miss * after[0]);
      for (Index n = 1; n <= cases; ++n) own[n] = or_zero(miss * after[n] + chance * after[n - 1]);
      all_miss *= miss;
    }
    const double whole = counts_from(set, 0)[cases];
    if (!(whole > 0)) return {kInfinity, 0};
    if (residuals) subtract_expected(set, whole, *residuals);
    return {std::log(whole) - cases * std::log(tilt) - all_miss.value(), 0};
  }

  void draw(const TiedSet& set, const Vector& rates, double sum, Random& random,
            VectorOut out) override {
    normalise(set, rates, sum, nullptr);
    for (Index k = 0, left = set.cases; const Index row : set.rows) {
      const bool is_case = left > 0 && random.uniform() * counts_from(set, k)[left] <
                                           chances_[k] * counts_from(set, k + 1)[left - 1];
      out[row] = is_case;
      left -= is_case;
      ++k;
    }
  }

  /// Hajek's approximation, scaled to be exact where the rates are equal.
  void weigh(const TiedSet& set, Vector& expected) const override {
    const double rows = std::ssize(set.rows);
    for (const Index row : set.rows) {
      expected[row] = std::max(expected[row] * (1 - expected[row]), 0.0) * rows / (rows - 1);
    }
  }

 private:
  /// Arithmetic on subnormal numbers is slow.
  static double or_zero(double chance) { return chance < 1e-280 ? 0 : chance; }

  /// The chance of each number of cases among the rows from the k-th on.
  double* counts_from(const TiedSet& set, Index k) { return &table_[k * (set.cases + 1)]; }

  /// A row is a case with any number before it, and the rest after it.
  void subtract_expected(const TiedSet& set, double whole, Vector& residuals) {
    const Index others = set.cases - 1;
    double* before = before_.data();  // by how many are left for the rows after
    std::fill_n(before, others, 0.0);
    before[others] = 1;
    for (Index k = 0; const Index row : set.rows) {
      const double chance = chances_[k], miss = misses_[k];
      const auto after = Vector::Map(counts_from(set, ++k), set.cases);
      residuals[row] -= chance * after.dot(Vector::Map(before, set.cases)) / whole;
      for (Index n = 0; n < others; ++n) {
        before[n] = or_zero(miss * before[n] + chance * before[n + 1]);
      }
      before[others] = or_zero(miss * before[others]);
    }
  }

  /// Returns the tilt.
  double find_chances(const TiedSet& set, const Vector& rates, double sum) {
    constexpr int kMostRounds = 100;
    const Index rows = std::ssize(set.rows);
    const double others = std::max<double>(rows - set.cases, 0.5);
    double tilt = set.cases * rows / others;
    for (int round = 1;; ++round) {
      double hits = 0, misses = 0;
      for (Index k = 0; k < rows; ++k) {
        const double odds = tilt / sum * rates[set.rows[k]];
        misses += misses_[k] = 1 / (1 + odds);
        hits += chances_[k] = odds * misses_[k];
      }
      if (!(square(hits - set.cases) > set.cases) || round == kMostRounds) return tilt;
      tilt *= set.cases / hits * misses / others;
    }
  }

  std::vector<double> chances_, misses_, before_, table_;
};

}  // namespace

std::unique_ptr<Ties> make_exact_ties() { return std::make_unique<ExactTies>(); }

}  // namespace lagwise
