#pragma once

#include "linalg/elementary.hpp"

/// Likelihoods work through the rows in blocks, whose temporaries stay on the stack and in cache.
namespace lagwise {

inline constexpr Index kBlockRows = 256;
using Block = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kBlockRows, 1>;
using Values = Eigen::Map<const Eigen::ArrayXd>;
using Outputs = Eigen::Map<Eigen::ArrayXd>;

/// Some consecutive rows.
struct Span {
  Index first, size;

  /// An empty vector stands for a column that the model lacks, and stays empty.
  Values of(const Vector& column) const {
    return column.size() ? Values(column.data() + first, size) : Values(nullptr, 0);
  }
  Outputs in(VectorOut column) const { return {column.data() + first, size}; }
};

template <class Visit>
void for_each_block(Span rows, const Visit& visit) {
  for (Index done = 0; done < rows.size; done += kBlockRows) {
    visit(Span{rows.first + done, std::min(kBlockRows, rows.size - done)});
  }
}

/// These may write over their argument.
inline void exponentials(const Block& x, Block& out) {
  out.resize(x.size());
  exponentials(x.data(), x.size(), out.data());
}
inline void logarithms(const Block& x, Block& out) {
  out.resize(x.size());
  logarithms(x.data(), x.size(), out.data());
}
void logarithms_of_one_plus(const Block& x, Block& out);

inline Block exponential_of(const Block& x) {
  Block out;
  exponentials(x, out);
  return out;
}

/// logistic(x) and log(1 + exp(x)).
struct Logistic {
  explicit Logistic(const Block& x);
  Block probability, softplus;
};

/// log(Gamma(base + count) / Gamma(base)) and its derivative by the base. The difference of two
/// log gamma functions would lose every digit at the huge bases of data with no overdispersion.
struct LogRising {
  LogRising(const Block& base, const Block& count);
  /// Quicker, for one base and whole counts.
  LogRising(double base, const Block& count);
  Block value, slope;
};

/// Unlike std::lgamma, it writes to no global variable.
inline Block log_factorials(const Block& counts) {
  return LogRising(Block::Ones(counts.size()), counts).value;
}

}  // namespace lagwise
