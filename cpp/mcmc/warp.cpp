#include "mcmc/warp.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace lagwise {
namespace {

/// softplus(x)^2, which is flat on the left and a parabola on the right.
Warp::Image tail(double x) {
  const double ramp = softplus(x), slope = logistic(x);
  return {square(ramp), 2 * ramp * slope, 2 * slope * (slope + ramp * (1 - slope))};
}

struct Height {
  double place, log_density;
};

/// Walks out from zero on each side until the density is negligible, in steps that follow its
/// slope.
std::vector<Height> trace(const std::function<double(double)>& log_density) {
  constexpr int kMostSteps = 40;
  constexpr double kNegligible = 8, kLargestChange = 3, kSmallChange = 0.4, kFirstStep = 0.4;
  std::vector<Height> heights{{0, log_density(0)}};
  double highest = heights[0].log_density;
  for (double step : {-kFirstStep, kFirstStep}) {
    Height last = heights[0];
    for (int count = 0; count < kMostSteps && last.log_density > highest - kNegligible; ++count) {
      const Height next{last.place + step, log_density(last.place + step)};
      const double change = std::abs(next.log_density - last.log_density);
      if (!(change < kLargestChange)) {
        step /= 2;
        continue;
      }
      if (change < kSmallChange) step *= 1.3;
      highest = std::max(highest, heights.emplace_back(last = next).log_density);
    }
  }
  std::ranges::sort(heights, {}, &Height::place);
  for (Height& height : heights) height.log_density -= highest;
  return heights;
}

}  // namespace

Warp::Image Warp::operator()(double normal) const {
  const Image left = tail(-normal), right = tail(normal);
  return {weights.dot(Eigen::Vector4d(1, normal, -left.value, right.value)),
          weights[1] + weights[2] * left.slope + weights[3] * right.slope,
          weights[3] * right.curvature - weights[2] * left.curvature};
}

/// Newton's method, inside a bracket that it narrows.
double Warp::inverse(double value) const {
  constexpr int kMostSteps = 200;
  double normal = 0, low = -kInfinity, high = kInfinity;
  for (int step = 0; step < kMostSteps; ++step) {
    const Image image = (*this)(normal);
    const double next = normal + (value - image.value) / image.slope;
    if (std::abs(next - normal) < 1e-8 * (1 + std::abs(normal))) return next;
    (image.value < value ? low : high) = normal;
    normal = next > low && next < high ? next : (low + high) / 2;
  }
  return normal;
}

Warp Warp::to_match(const std::function<double(double)>& log_density) {
  constexpr size_t kFewestHeights = 5;
  constexpr double kWidestQuantile = 2.5, kSettled = 1e-5;
  constexpr int kSweeps = 2000;
  const std::vector<Height> heights = trace(log_density);
  if (heights.size() < kFewestHeights) return {};

  // Between two heights the density is exponential.
  std::vector<double> rates, masses;
  double total = 0;
  for (size_t k = 0; k + 1 < heights.size(); ++k) {
    const double width = heights[k + 1].place - heights[k].place;
    const double rise = heights[k + 1].log_density - heights[k].log_density;
    rates.push_back((rise == 0 ? 1e-12 : rise) / width);
    masses.push_back(std::exp(heights[k].log_density) * std::expm1(rates[k] * width) / rates[k]);
    total += masses[k];
  }

  // Least squares on the quantiles, with each error measured on the normal's scale.
  Eigen::Matrix4d products = Eigen::Matrix4d::Zero();
  Eigen::Vector4d scores = Eigen::Vector4d::Zero();
  double least_slope = kInfinity;
  for (double normal = -kWidestQuantile; normal <= kWidestQuantile; normal += 0.5) {
    double mass = 0.5 * total * std::erfc(-normal / std::numbers::sqrt2);
    size_t k = 0;
    while (k + 1 < masses.size() && mass > masses[k]) mass -= masses[k++];
    const double start = std::exp(heights[k].log_density), density = start + rates[k] * mass;
    const double quantile = heights[k].place + std::log1p(rates[k] * mass / start) / rates[k];
    const double slope =
        total / density * std::exp(-0.5 * square(normal)) / std::sqrt(2 * std::numbers::pi);
    const Eigen::Vector4d row(1, normal, -tail(-normal).value, tail(normal).value);
    products += row * row.transpose() / square(slope);
    scores += row * quantile / square(slope);
    least_slope = std::min(least_slope, slope);
  }
  const Eigen::Vector4d floors(-kInfinity, 0.5 * least_slope, 0, 0);
  Warp warp;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    const Eigen::Vector4d before = warp.weights;
    for (Index j = 0; j < 4; ++j) {
      const double change = (scores[j] - products.col(j).dot(warp.weights)) / products(j, j);
      warp.weights[j] = std::max(warp.weights[j] + change, floors[j]);
    }
    if ((warp.weights - before).norm() < kSettled * least_slope) break;
  }
  return warp.weights.allFinite() ? warp : Warp{};
}

}  // namespace lagwise
