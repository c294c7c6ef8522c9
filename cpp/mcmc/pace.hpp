#pragma once

#include <algorithm>

#include "linalg/types.hpp"

namespace lagwise {

/// How many times in each iteration a move is made, which need not be a whole number.
class Pace {
 public:
  /// It is settled at about the least that gives the move's parameters this autocorrelation.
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
    constexpr double kFewestMoves = 0.3, kMostMoves = 4, kGoodAcceptance = 0.85, kSteepness = 10;
    const double given = rate_, shortfall = kGoodAcceptance - acceptance;
    rate_ = shortfall > 0 ? std::min(given * (1 + kSteepness * shortfall), kMostMoves)
                          : std::min(given, kFewestMoves);
    for (Index k = 0; k < last_.size(); ++k) {
      const double correlation = 1 - 0.5 * jumps_[k] / (squares_[k] - square(sums_[k]) / count_);
      // Extra moves multiply the correlation, and skipped ones dilute what the others gain.
      const double needed = correlation > largest_correlation_
                                ? std::log(largest_correlation_) / std::log(correlation)
                                : (1 - largest_correlation_) / (1 - correlation);
      rate_ = std::clamp(correlation < 1 ? given * needed : given, rate_, kMostMoves);
    }
  }

 private:
  double rate_, largest_correlation_, owed_ = 0, count_ = 0;
  Eigen::ArrayXd last_, sums_, squares_, jumps_;
};

}  // namespace lagwise
