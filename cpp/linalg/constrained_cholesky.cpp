#include "linalg/constrained_cholesky.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace lagwise {

ConstrainedCholesky::ConstrainedCholesky(const SparseRows& pattern, const SparseRows& constraints,
                                         const std::vector<Index>& late)
    : first_multiplier_(pattern.rows() - std::ssize(late)),
      multipliers_(constraints.rows()),
      scales_(pattern.rows() + multipliers_),
      workspace_(scales_.size()) {
  order(pattern, late);
  const std::vector<Index> counts = bring_twins_forward(pattern, constraints);
  SparseEntries all;
  std::vector<std::vector<int>> neighbours(twin_nodes_);
  const auto add = [&](Index a, Index b, double value) {
    if (a > b) std::swap(a, b);
    a < twin_nodes_&& a != b ? neighbours[a].push_back(static_cast<int>(b)) : all.add(b, a, value);
  };
  for (Index node = 0; node < scales_.size(); ++node) add(node, node, 0);
  for_each_entry(pattern, [&](Index i, Index j, double) { add(places_[i], places_[j], 0); });
  for_each_entry(constraints, [&](Index i, Index j, double value) {
    add(first_multiplier_ + i, places_[j], value);
  });
  for (Index first = 0; const Index count : counts) {
    std::ranges::sort(neighbours[first]);
    for (const int a : neighbours[first]) {
      for (const int b : neighbours[first]) add(a, b, 0);
    }
    first += count;
  }
  system_ = all.matrix(scales_.size(), scales_.size()).transpose();
  factor_ = SparseFactor(system_, multipliers_ > 0 ? first_multiplier_ : nodes());
  find_links();

  Index slots = system_.nonZeros();
  for (Index first = 0; const Index count : counts) {
    const std::vector<int>& shared = neighbours[first];
    Twins& twins = twins_.emplace_back(
        first, count, Eigen::VectorXi::Map(shared.data(), std::ssize(shared)), slots);
    twins.for_each_pair(
        [&](Index i, Index j) { twins.pair_slots.push_back(slot(shared[i], shared[j])); });
    first = twins.end();
    slots = twins.end_slot();
  }
  entries_.setZero(slots);
  entries_.head(system_.nonZeros()) = system_.coeffs();
}

std::vector<Index> ConstrainedCholesky::bring_twins_forward(const SparseRows& pattern,
                                                            const SparseRows& constraints) {
  std::vector<bool> allowed(places_.size());
  std::vector<int> unknowns(first_multiplier_);  // by node
  for (int unknown = 0; unknown < places_.size(); ++unknown) {
    allowed[unknown] = places_[unknown] < first_multiplier_;
    if (allowed[unknown]) unknowns[places_[unknown]] = unknown;
  }
  for_each_entry(constraints, [&](Index, Index j, double) { allowed[j] = false; });

  std::vector<Index> counts;
  int node = 0;
  for (const std::vector<int>& set : Twins::find(pattern, places_, allowed)) {
    counts.push_back(std::ssize(set));
    for (const int unknown : set) unknowns[std::exchange(places_[unknown], node++)] = -1;
  }
  twin_nodes_ = node;
  for (const int unknown : unknowns) {
    if (unknown >= 0) places_[unknown] = node++;
  }
  return counts;
}

void ConstrainedCholesky::order(const SparseRows& pattern, const std::vector<Index>& late) {
  places_.setConstant(pattern.rows(), -1);
  for (Index node = first_multiplier_ + multipliers_; const Index unknown : late) {
    places_[unknown] = static_cast<int>(node++);
  }
  SparseEntries early;
  for (Index i = 0; i < pattern.rows(); ++i) early.add(i, i, 1);
  for_each_entry(pattern, [&](Index i, Index j, double) {
    if (places_[i] < 0 && places_[j] < 0) early.add(i, j, 1);
  });
  const Columns upper = early.matrix(pattern.rows(), pattern.rows()).transpose();
  Eigen::AMDOrdering<int>::PermutationType unknowns;
  Eigen::AMDOrdering<int>()(upper.selfadjointView<Eigen::Upper>(), unknowns);
  for (int node = 0; const int unknown : unknowns.indices()) {
    if (places_[unknown] < 0) places_[unknown] = node++;
  }
}

Index ConstrainedCholesky::slot(int a, int b) const {
  const auto [row, column] = std::minmax(a, b);
  if (row < twin_nodes_ && row != column) {
    return std::ranges::upper_bound(twins_, row, {}, &Twins::end)->slot(row, column);
  }
  const int *rows = system_.innerIndexPtr(), *starts = system_.outerIndexPtr();
  return std::lower_bound(rows + starts[column], rows + starts[column + 1], row) - rows;
}

Eigen::VectorXi ConstrainedCholesky::slots(const SparseRows& lower) const {
  Eigen::VectorXi found(lower.nonZeros());
  Index count = 0;
  for_each_entry(lower, [&](Index i, Index j, double) {
    found[count++] = static_cast<int>(slot(places_[i], places_[j]));
  });
  return found;
}

bool ConstrainedCholesky::factor() {
  constexpr double kRounding = 1e-14;  // a pivot with no more of its diagonal entry is noise
  system_.coeffs() = entries_.head(system_.nonZeros());
  for (Twins& twins : twins_) twins.eliminate(entries_, system_.valuePtr());
  if (!factor_.update(system_)) return false;
  scales_ = factor_.pivots();
  scales_(multipliers()) *= -1;
  for (Index node = 0; node < nodes(); ++node) {
    const double diagonal = entries_[system_.outerIndexPtr()[node + 1] - 1];
    if (!(scales_[node] > kRounding * std::abs(diagonal))) return false;
  }
  scales_ = scales_.cwiseSqrt().cwiseInverse();
  return true;
}

void ConstrainedCholesky::find_links() {
  const int *rows = factor_.lower().innerIndexPtr(), *starts = factor_.lower().outerIndexPtr();
  for (int column = 0; column < nodes(); ++column) {
    for (int slot = starts[column]; slot < starts[column + 1]; ++slot) {
      const Index multiplier = rows[slot] - first_multiplier_;
      if (multiplier >= 0 && multiplier < multipliers_)
        links_.push_back({rows[slot], column, slot});
    }
  }
}

double ConstrainedCholesky::log_determinant() const { return -2 * scales_.array().log().sum(); }

double ConstrainedCholesky::cost() const {
  double total = factor_.cost();
  for (const Twins& twins : twins_) total += twins.cost();
  return total;
}

void ConstrainedCholesky::whiten(VectorOut x) const {
  x.head(twin_nodes_).array() *= scales_.head(twin_nodes_).array();
  for (const Twins& twins : twins_) twins.forward(x);
  for (Index node = twin_nodes_; node < nodes(); ++node) {
    const double own = x[node];
    for (Columns::InnerIterator entry(factor_.lower(), node); entry; ++entry) {
      x[entry.row()] -= entry.value() * own;
    }
    x[node] = own * scales_[node];
  }
}

void ConstrainedCholesky::whiten_rows(Matrix& rows) const {
  for (Index node = 0; node < twin_nodes_; ++node) rows.col(node) *= scales_[node];
  for (const Twins& twins : twins_) twins.forward_rows(rows);
  for (Index first = 0; first < rows.rows(); first += kPanel) {
    auto panel = rows.middleRows<kPanel>(first);
    for (Index node = twin_nodes_; node < nodes(); ++node) {
      const Eigen::Vector<double, kPanel> own = panel.col(node);
      for (Columns::InnerIterator entry(factor_.lower(), node); entry; ++entry) {
        panel.col(entry.row()) -= entry.value() * own;
      }
      panel.col(node) = own * scales_[node];
    }
  }
}

void ConstrainedCholesky::colour(VectorOut x) const {
  x(multipliers()) *= -1;
  for (Index node = nodes() - 1; node >= twin_nodes_; --node) {
    double sum = x[node] * scales_[node];  // the nearest row was solved last, so it comes last
    for (Columns::ReverseInnerIterator entry(factor_.lower(), node); entry; --entry) {
      sum -= entry.value() * x[entry.row()];
    }
    x[node] = sum;
  }
  for (const Twins& twins : twins_) twins.backward(x);
  x.head(twin_nodes_).array() *= scales_.head(twin_nodes_).array();
}

void ConstrainedCholesky::constrain(VectorOut noise) const {
  if (multipliers_ == 0) return;
  workspace_ = noise.cwiseQuotient(scales_);
  workspace_(multipliers()).setZero();
  for (const auto [row, column, slot] : links_) {
    workspace_[row] -= factor_.lower().valuePtr()[slot] * workspace_[column];
  }
  noise(multipliers()) = workspace_(multipliers()).cwiseProduct(scales_(multipliers()));
}

void ConstrainedCholesky::pull_back_constraint(VectorOut gradient) const {
  if (multipliers_ == 0) return;
  workspace_.setZero();
  workspace_(multipliers()) = gradient(multipliers()).cwiseProduct(scales_(multipliers()));
  for (const auto [row, column, slot] : links_ | std::views::reverse) {
    workspace_[column] -= factor_.lower().valuePtr()[slot] * workspace_[row];
  }
  gradient += workspace_.cwiseQuotient(scales_);
  gradient(multipliers()).setZero();
}

}  // namespace lagwise
