#include "mcmc/leave_one_out.hpp"

#include <algorithm>
#include <vector>

#include "linalg/elementary.hpp"

namespace lagwise {
namespace {

using Array = Eigen::ArrayXd;

Array exp_of(Array values) {
  exponentials(values.data(), values.size(), values.data());
  return values;
}

Array log_of(Array values) {
  logarithms(values.data(), values.size(), values.data());
  return values;
}

/// The `count` lowest values, from the highest of them down.
Array lowest(const Array& values, Index count) {
  // A bound from a part of the values leaves few to be ordered.
  constexpr Index kStride = 16;
  Array kept = values(Eigen::seq(0, values.size() - 1, kStride));
  const Index rank = std::min(3 * count / (2 * kStride) + 2, kept.size() - 1);
  std::nth_element(kept.data(), kept.data() + rank, kept.data() + kept.size());
  const double bound = kept[rank];
  kept.resize(values.size());
  Index found = 0;
  for (const double value : values) {
    kept[found] = value;
    found += value <= bound;
  }
  if (found < count) found = (kept = values).size();
  std::nth_element(kept.data(), kept.data() + count - 1, kept.data() + found);
  std::sort(kept.data(), kept.data() + count);
  return kept.head(count).reverse();
}

/// For each rate, the mean of log(1 - rate * value), with one logarithm for several values.
Array mean_logs(const Array& rates, const Array& values) {
  constexpr Index kFactors = 8;
  Array total = Array::Zero(rates.size()), product(rates.size());
  for (Index first = 0; first < values.size(); first += kFactors) {
    product.setOnes();
    for (Index k = first; k < std::min(first + kFactors, values.size()); ++k) {
      product *= 1 - rates * values[k];
    }
    logarithms(product.data(), product.size(), product.data());
    total += product;
  }
  return total / values.size();
}

/// Fits a generalised Pareto distribution to sorted excesses, as Zhang and Stephens (2009) do.
/// Returns its shape, and where there is a fit, replaces them by its expected order statistics.
double smooth_tail(Array& excess, const Array& log_survivals) {
  constexpr double kPriorShape = 0.5, kPriorWeight = 10, kRounding = 1e-9;
  constexpr double kSmallestQuartile = 1e-30;  // which keeps products of eight factors finite
  const Index length = excess.size(), points = 30 + static_cast<Index>(std::sqrt(length));
  const double largest = excess[length - 1];
  if (largest < kRounding) return -kInfinity;
  const Array values = excess / largest;
  const double quartile = values[(length + 2) / 4 - 1];
  if (quartile <= kSmallestQuartile) return kInfinity;

  const Array grid =
      1 + (1 - (points / Array::LinSpaced(points, 0.5, points - 0.5)).sqrt()) / (3 * quartile);
  const Array shapes = mean_logs(grid, values);
  Array profile = length * (log_of(-grid / shapes) - shapes);
  for (double& height : profile) height = std::isfinite(height) ? height : -1e300;
  const Array weights = exp_of(profile - profile.maxCoeff());
  const double rate = (grid * weights).sum() / weights.sum();
  const double fitted = log_of(1 - rate * values).mean();
  const double shape = (length * fitted + kPriorWeight * kPriorShape) / (length + kPriorWeight);
  const Array quantiles = -largest * fitted / rate * (exp_of(-shape * log_survivals) - 1) / shape;
  if (!std::isfinite(quantiles[0])) return kInfinity;
  excess = quantiles;
  return shape;
}

Eigen::RowVector3d leave_row_out(const Array& logs, const Array& log_survivals) {
  constexpr double kWidestInvertible = 600;
  if (!std::isfinite(logs.sum())) return {NAN, NAN, kInfinity};
  const Index count = logs.size(), length = log_survivals.size();
  // A weight is 1 / likelihood, so the lowest likelihoods are the tail.
  const Array low = lowest(logs, length + 1);
  const double least = low[length], most = logs.maxCoeff(), cutoff = std::exp(least - low[0]);
  const Array log_tail = least - low.tail(length);
  const Array weights = exp_of(least - logs);
  // The tail counts as the cutoff here, and is then taken out.
  const double body = weights.min(cutoff).sum() - length * cutoff;
  const double within = most - least < kWidestInvertible
                            ? least + std::log(weights.inverse().mean())
                            : most + std::log(exp_of(logs - most).mean());

  // Repeated draws tie with the cutoff, and rounding must not give them an excess.
  Array smoothed = (low.tail(length) == low[0]).select(0, exp_of(log_tail) - cutoff);
  const double shape = smooth_tail(smoothed, log_survivals);
  smoothed = (smoothed + cutoff).max(0).min(1);
  const Array log_changes = log_of(smoothed) - log_tail;
  // Outside the tail, weight times likelihood is the same in every draw.
  const double top = std::max(log_changes.maxCoeff(), 0.0);
  const double weighted = exp_of(log_changes - top).sum() + (count - length) * std::exp(-top);
  return {least + top + std::log(weighted / (body + smoothed.sum())), within, shape};
}

}  // namespace

Matrix leave_one_out(const Eigen::Ref<const Matrix>& log_likelihoods) {
  const Index rows = log_likelihoods.rows(), count = log_likelihoods.cols();
  require(count >= 10, "too few draws to have a tail");
  const auto length = static_cast<Index>(std::min(count / 5.0, 3 * std::sqrt(count)));
  const Array log_survivals = log_of(1 - Array::LinSpaced(length, 0.5, length - 0.5) / length);
  Matrix result(rows, 3);
  // A row's draws lie far apart, so those of neighbouring rows are gathered together.
  constexpr Index kTogether = 8;
  std::vector<Array> gathered(kTogether, Array(count));
  for (Index first = 0; first < rows; first += kTogether) {
    const Index size = std::min(kTogether, rows - first);
    for (Index draw = 0; draw < count; ++draw) {
      for (Index k = 0; k < size; ++k) gathered[k][draw] = log_likelihoods(first + k, draw);
    }
    for (Index k = 0; k < size; ++k)
      result.row(first + k) = leave_row_out(gathered[k], log_survivals);
  }
  return result;
}

}  // namespace lagwise
