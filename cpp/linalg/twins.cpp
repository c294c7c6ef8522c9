#include "linalg/twins.hpp"

#include <algorithm>
#include <map>

#include "linalg/bordered.hpp"

namespace lagwise {

std::vector<std::vector<int>> Twins::find(const SparseRows& pattern, const Eigen::VectorXi& places,
                                          const std::vector<bool>& allowed) {
  constexpr size_t kFewest = 8;
  std::vector<std::vector<int>> neighbours(pattern.rows());  // each comes out sorted
  for_each_entry(pattern, [&](Index i, Index j, double) {
    if (i == j) return;
    neighbours[i].push_back(static_cast<int>(j));
    neighbours[j].push_back(static_cast<int>(i));
  });
  std::map<std::vector<int>, std::vector<int>> by_neighbours;
  for (int unknown = 0; unknown < pattern.rows(); ++unknown) {
    const auto is_later = [&](int other) { return places[other] > places[unknown]; };
    if (allowed[unknown] && std::ranges::all_of(neighbours[unknown], is_later)) {
      by_neighbours[std::move(neighbours[unknown])].push_back(unknown);
    }
  }
  std::vector<std::vector<int>> sets;
  for (auto& [shared, unknowns] : by_neighbours) {
    if (unknowns.size() >= kFewest && !shared.empty()) sets.push_back(std::move(unknowns));
  }
  return sets;
}

Twins::Twins(Index first, Index count, Eigen::VectorXi neighbours, Index first_slot)
    : first_(first),
      first_slot_(first_slot),
      neighbours_(std::move(neighbours)),
      scaled_(Matrix::Zero(neighbours_.size(), count)),
      explained_(neighbours_.size(), neighbours_.size()),
      gathered_(neighbours_.size()) {}

Index Twins::slot(int node, int neighbour) const {
  const Index row =
      std::lower_bound(neighbours_.begin(), neighbours_.end(), neighbour) - neighbours_.begin();
  return first_slot_ + (node - first_) * scaled_.rows() + row;
}

double Twins::cost() const {
  constexpr double kPerEntry = 4, kSpeedUp = 8;
  return static_cast<double>(scaled_.size()) * (kPerEntry + scaled_.rows() / kSpeedUp);
}

void Twins::eliminate(const Eigen::ArrayXd& entries, double* left) {
  const auto block = Matrix::Map(entries.data() + first_slot_, scaled_.rows(), scaled_.cols());
  for (Index k = 0; k < scaled_.cols(); ++k) {
    scaled_.col(k) = block.col(k) * (1 / std::sqrt(entries[first_ + k]));
  }
  subtract_outer_products(scaled_, explained_.setZero());
  const Index* slot = pair_slots.data();
  for_each_pair([&](Index i, Index j) { left[*slot++] += explained_(i, j); });
}

void Twins::forward(VectorOut x) const {
  gathered_.noalias() = scaled_ * x.segment(first_, scaled_.cols());
  for (Index k = 0; k < gathered_.size(); ++k) x[neighbours_[k]] -= gathered_[k];
}

void Twins::forward_rows(Matrix& rows) const {
  const auto own = rows.middleCols(first_, scaled_.cols());
  for (Index k = 0; k < neighbours_.size(); ++k) {
    rows.col(neighbours_[k]).noalias() -= own * scaled_.row(k).transpose();
  }
}

void Twins::backward(VectorOut x) const {
  for (Index k = 0; k < gathered_.size(); ++k) gathered_[k] = x[neighbours_[k]];
  x.segment(first_, scaled_.cols()).noalias() -= scaled_.transpose() * gathered_;
}

}  // namespace lagwise
