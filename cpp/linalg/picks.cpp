#include "linalg/picks.hpp"

namespace lagwise {

Picks::Picks(Eigen::VectorXi numbers) : numbers_(std::move(numbers)) {
  constexpr Index kShortestMean = 8;
  const Index rows = numbers_.size();
  for (int row = 0, end; row < rows; row = end) {
    const bool counts_up = row + 1 < rows && numbers_[row + 1] > numbers_[row];
    for (end = row + 1; end < rows && numbers_[end] == numbers_[end - 1] + counts_up;) ++end;
    runs_.push_back({row, end - row, numbers_[row], counts_up});
  }
  if (kShortestMean * std::ssize(runs_) > rows) runs_ = std::vector<Run>();
}

void Picks::add_to(VectorIn values, VectorOut out) const {
  if (runs_.empty()) {
    for (Index row = 0; row < out.size(); ++row) out[row] += values[numbers_[row]];
  }
  for (const auto [row, length, number, counts_up] : runs_) {
    if (counts_up) {
      out.segment(row, length) += values.segment(number, length);
    } else {
      out.segment(row, length).array() += values[number];
    }
  }
}

void Picks::add_weighted(VectorIn values, VectorIn weights, VectorOut out) const {
  if (runs_.empty()) {
    for (Index row = 0; row < out.size(); ++row) out[row] += weights[row] * values[numbers_[row]];
  }
  for (const auto [row, length, number, counts_up] : runs_) {
    const auto own = weights.segment(row, length);
    if (counts_up) {
      out.segment(row, length) += own.cwiseProduct(values.segment(number, length));
    } else {
      out.segment(row, length) += values[number] * own;
    }
  }
}

void Picks::pull_back(VectorIn scores, VectorOut sums) const {
  if (runs_.empty()) {
    for (Index row = 0; row < scores.size(); ++row) sums[numbers_[row]] += scores[row];
  }
  for (const auto [row, length, number, counts_up] : runs_) {
    if (counts_up) {
      sums.segment(number, length) += scores.segment(row, length);
    } else {
      sums[number] += scores.segment(row, length).sum();
    }
  }
}

}  // namespace lagwise
