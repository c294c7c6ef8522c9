#include "linalg/elementary.hpp"

#include <array>
#include <bit>
#include <numbers>

#include "linalg/packet.hpp"

namespace lagwise {
namespace {

// Eigen's exp and log spend half of their time on arguments that are seldom met. These leave out
// such cases, and have no branch, so that the compiler vectorises their loops.

constexpr double kLog2High = 0x1.62e42feep-1, kLog2Low = 0x1.a39ef35793c76p-33;
constexpr int kMantissaBits = 52;
constexpr double kWholeNumbers = 0x1p52;  // from here, a double's last bits hold a whole number
constexpr double kExponentBias = 1023;

/// The even and odd terms are summed apart, which halves the chain of dependent operations.
template <size_t Size>
EIGEN_ALWAYS_INLINE double polynomial(const std::array<double, Size>& weights, double x) {
  static_assert(Size % 2 == 0);
  double even = weights[Size - 2], odd = weights[Size - 1];
  LAGWISE_UNROLL for (int k = Size - 4; k >= 0; k -= 2) {
    even = even * (x * x) + weights[k];
    odd = odd * (x * x) + weights[k + 1];
  }
  return even + x * odd;
}

/// For |x| < 700.
EIGEN_ALWAYS_INLINE double ordinary_exponential(double x) {
  static constexpr auto kSeries = [] {  // of (exp(r) - 1) / r
    std::array<double, 12> terms{1};
    for (size_t k = 1; k < terms.size(); ++k) terms[k] = terms[k - 1] / (k + 1.0);
    return terms;
  }();
  const double biased = x * std::numbers::log2e + (kWholeNumbers + kExponentBias);
  const double twos = biased - (kWholeNumbers + kExponentBias);
  const double rest = x - twos * kLog2High - twos * kLog2Low;
  const auto scale = std::bit_cast<double>(std::bit_cast<std::uint64_t>(biased) << kMantissaBits);
  return scale * (1 + rest * polynomial(kSeries, rest));
}

/// For a positive normal number.
EIGEN_ALWAYS_INLINE double ordinary_logarithm(double x) {
  static constexpr auto kSeries = [] {  // of 2 atanh(s) / s, in s^2
    std::array<double, 10> terms{};
    for (size_t k = 0; k < terms.size(); ++k) terms[k] = 2 / (2 * k + 1.0);
    return terms;
  }();
  constexpr auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  // x = 2^twos * rest, where the rest is within a factor of sqrt(2) of one.
  const auto biased = (bits(x) + bits(1) - bits(std::numbers::sqrt2 / 2)) >> kMantissaBits;
  const double twos =
      std::bit_cast<double>(biased | bits(kWholeNumbers)) - (kWholeNumbers + kExponentBias);
  const auto rest = std::bit_cast<double>(bits(x) + bits(1) - (biased << kMantissaBits));
  const double s = (rest - 1) / (rest + 1);
  return twos * std::numbers::ln2 + s * polynomial(kSeries, s * s);
}

}  // namespace

void exponentials(const double* x, Index size, double* out) {
  const auto values = Eigen::ArrayXd::Map(x, size);
  if (size && values.abs().maxCoeff() < 700) {
    for (Index k = 0; k < size; ++k) out[k] = ordinary_exponential(x[k]);
  } else {
    Eigen::ArrayXd::Map(out, size) = values.exp();
  }
}

void logarithms(const double* x, Index size, double* out) {
  const auto values = Eigen::ArrayXd::Map(x, size);
  if (size && values.minCoeff() >= std::numeric_limits<double>::min() && values.sum() < kInfinity) {
    for (Index k = 0; k < size; ++k) out[k] = ordinary_logarithm(x[k]);
  } else {
    Eigen::ArrayXd::Map(out, size) = values.log();
  }
}

}  // namespace lagwise
