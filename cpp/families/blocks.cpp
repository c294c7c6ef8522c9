#include "families/blocks.hpp"

#include <numeric>

namespace lagwise {

void logarithms_of_one_plus(const Block& x, Block& out) {
  const Block sum = 1 + x;
  const Block lost = (x - (sum - 1)) / sum;  // what rounding the sum took from its logarithm
  logarithms(sum, out);
  out += lost;
}

Logistic::Logistic(const Block& x) : probability(-x.abs()) {
  exponentials(probability, probability);
  logarithms_of_one_plus(probability, softplus);
  softplus += x.max(0);
  // The numerator is 1 where x is positive, without a branch.
  probability = probability.max((x * 1e300).min(1)) / (1 + probability);
}

LogRising::LogRising(const Block& base, const Block& count) {
  // Stirling's series, at arguments raised by the recurrence until it is good to 1e-11.
  constexpr int kShift = 8;
  Block ratio = Block::Ones(base.size());
  slope.setZero(base.size());
  for (int step = 0; step < kShift; step += 2) {
    const Block low = base + step, high = low + count;
    const Block below = (low * (low + 1)).inverse(), above = high * (high + 1);
    ratio *= above * below;
    slope += (2 * low + 1) * below - (2 * high + 1) / above;
  }
  const Block low = base + kShift, high = low + count;
  Block log_growth = count / low, log_high;
  logarithms_of_one_plus(log_growth, log_growth);
  logarithms(high, log_high);
  logarithms(ratio, ratio);
  value = (low - 0.5) * log_growth + count * (log_high - 1) - ratio;
  slope += log_growth;
  for (const double sign : {1.0, -1.0}) {
    const Block r = (sign > 0 ? high : low).inverse(), s = r.square();
    value += sign * r * (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s * (1. / 1680))));
    slope -= sign * (0.5 * r + s * (1. / 12 - s * (1. / 120 - s * (1. / 252 - s * (1. / 240)))));
  }
}

LogRising::LogRising(double base, const Block& count) {
  constexpr Index kFactorsPerCount = 8;  // that cost as much as Stirling's series
  const double largest = count.maxCoeff();
  if (!(largest < std::min(kBlockRows, kFactorsPerCount * count.size()) && count.minCoeff() >= 0 &&
        std::isfinite(count.sum()))) {
    *this = LogRising(Block::Constant(count.size(), base), count);
    return;
  }
  // Entry k is first that of the k-th factor, and then the sum up to it.
  Block logs(static_cast<Index>(largest) + 1);
  logs[0] = 1;
  for (Index k = 1; k < logs.size(); ++k) logs[k] = base + (k - 1);
  Block inverses = logs.inverse();
  inverses[0] = 0;
  logarithms(logs, logs);
  std::partial_sum(logs.data(), logs.data() + logs.size(), logs.data());
  std::partial_sum(inverses.data(), inverses.data() + logs.size(), inverses.data());
  value = count.unaryExpr([&](double each) { return logs[static_cast<Index>(each)]; });
  slope = count.unaryExpr([&](double each) { return inverses[static_cast<Index>(each)]; });
}

}  // namespace lagwise
