#pragma once

#include <algorithm>

#include "linalg/types.hpp"

namespace lagwise {

/// How many times in each iteration a move is made, which need not be a whole number.
class Pace {
 public:
  /// It is raised, if need be, until the move's parameters have this autocorrelation at most.
  Pace(Index dimension, double rate, double largest_correlation)
      : rate_(rate),
        largest_correlation_(largest_correlation),
        last_(Eigen::ArrayXd::Zero(dimension)),
        sums_(last_),
        squares_(last_),
        jumps_(last_) {}

  /// The number of moves in the next iteration.
  Index take() {
    const auto moves = static_cast<Index>(owed_ += rate_);
    owed_ -= static_cast<double>(moves);
    return moves;
  }

  /// Takes the parameters after each iteration, until `settle`.
  void observe(VectorIn position) {
    if (count_++ > 0) jumps_ += (position.array() - last_).square();
    last_ = position;
    sums_ += last_;
    squares_ += last_.square();
  }

  /// A short run of a chain that sticks in the tails looks better than it is, so a low acceptance
  /// raises the rate too.
  void settle(double acceptance) {
    constexpr double kMostMoves = 4, kGoodAcceptance = 0.85, kSteepness = 10;
    const double given = rate_;
    rate_ =
        std::clamp(given * (1 + kSteepness * (kGoodAcceptance - acceptance)), given, kMostMoves);
    for (Index k = 0; k < last_.size(); ++k) {
      const double correlation = 1 - 0.5 * jumps_[k] / (squares_[k] - square(sums_[k]) / count_);
      if (!(correlation > largest_correlation_ && correlation < 1)) continue;
      const double needed = given * std::log(largest_correlation_) / std::log(correlation);
      rate_ = std::clamp(needed, rate_, kMostMoves);
    }
  }

 private:
  double rate_, largest_correlation_, owed_ = 0, count_ = 0;
  Eigen::ArrayXd last_, sums_, squares_, jumps_;
};

}  // namespace lagwise
