#include "linalg/constrained_cholesky.hpp"

#include <algorithm>
#include <ranges>

namespace lagwise {

ConstrainedCholesky::Factor& ConstrainedCholesky::Factor::operator=(const Factor& other) {
  m_matrix = other.m_matrix;
  m_diag = other.m_diag;
  m_parent = other.m_parent;
  m_workSpace = other.m_workSpace;
  m_analysisIsOk = other.m_analysisIsOk;
  return *this;
}

bool ConstrainedCholesky::Factor::update(const Columns& upper) {
  factorize_preordered<true, false>(upper);
  return m_info == Eigen::Success;
}

ConstrainedCholesky::ConstrainedCholesky(const SparseRows& pattern, const SparseRows& constraints,
                                         const std::vector<Index>& late)
    : first_multiplier_(pattern.rows() - std::ssize(late)),
      multipliers_(constraints.rows()),
      scales_(pattern.rows() + multipliers_),
      workspace_(scales_.size()) {
  order(pattern, late);
  SparseEntries all;
  const auto add = [&](Index a, Index b, double value) {
    all.add(std::max(a, b), std::min(a, b), value);
  };
  for (Index node = 0; node < scales_.size(); ++node) add(node, node, 0);
  for_each_entry(pattern, [&](Index i, Index j, double) { add(places_[i], places_[j], 0); });
  for_each_entry(constraints, [&](Index i, Index j, double value) {
    add(first_multiplier_ + i, places_[j], value);
  });
  system_ = all.matrix(scales_.size(), scales_.size()).transpose();
  factor_.analyse(system_);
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

Eigen::VectorXi ConstrainedCholesky::slots(const SparseRows& lower) const {
  Eigen::VectorXi found(lower.nonZeros());
  const int *rows = system_.innerIndexPtr(), *starts = system_.outerIndexPtr();
  Index count = 0;
  for_each_entry(lower, [&](Index i, Index j, double) {
    const auto [row, column] = std::minmax(places_[i], places_[j]);
    found[count++] = static_cast<int>(
        std::lower_bound(rows + starts[column], rows + starts[column + 1], row) - rows);
  });
  return found;
}

bool ConstrainedCholesky::factor() {
  constexpr double kRounding = 1e-14;  // a pivot with no more of its diagonal entry is noise
  if (!factor_.update(system_)) return false;
  if (twins_.empty()) study_pattern();
  scales_ = factor_.pivots();
  scales_(multipliers()) *= -1;
  for (Index node = 0; node < nodes(); ++node) {
    const double diagonal = system_.valuePtr()[system_.outerIndexPtr()[node + 1] - 1];
    if (!(scales_[node] > kRounding * std::abs(diagonal))) return false;
  }
  scales_ = scales_.cwiseSqrt().cwiseInverse();
  return true;
}

/// Eigen fills in L's pattern only as it factors.
void ConstrainedCholesky::study_pattern() {
  const int *rows = factor_.lower().innerIndexPtr(), *starts = factor_.lower().outerIndexPtr();
  for (int column = 0; column < nodes(); ++column) {
    if (column == 0 || !std::ranges::equal(rows_of(column), rows_of(column - 1))) {
      twins_.push_back({column, 0});
    }
    ++twins_.back().count;
    for (int slot = starts[column]; slot < starts[column + 1]; ++slot) {
      const Index multiplier = rows[slot] - first_multiplier_;
      if (multiplier >= 0 && multiplier < multipliers_)
        links_.push_back({rows[slot], column, slot});
    }
  }
}

double ConstrainedCholesky::log_determinant() const { return -2 * scales_.array().log().sum(); }

double ConstrainedCholesky::cost() const {
  constexpr double kPerNode = 20, kPerEntry = 8;
  const int* starts = factor_.lower().outerIndexPtr();
  double total = 0;
  for (Index node = 0; node < nodes(); ++node) {
    const double count = starts[node + 1] - starts[node];
    total += kPerNode + count * (kPerEntry + count / 2);
  }
  return total;
}

void ConstrainedCholesky::whiten(VectorOut x) const {
  for (const Twins twins : twins_) {
    const auto rows = rows_of(twins.first);
    const auto values = values_of(twins);
    if (twins.count == 1) {
      const double own = x[twins.first];
      for (Index k = 0; k < rows.size(); ++k) x[rows[k]] -= values(k) * own;
    } else {
      workspace_.head(rows.size()).noalias() = values * x.segment(twins.first, twins.count);
      for (Index k = 0; k < rows.size(); ++k) x[rows[k]] -= workspace_[k];
    }
  }
  x.array() *= scales_.array();
}

void ConstrainedCholesky::whiten_rows(Matrix& rows) const {
  for (Index first = 0; first < rows.rows(); first += kPanel) {
    auto panel = rows.middleRows<kPanel>(first);
    for (Index node = 0; node < nodes(); ++node) {
      const Eigen::Vector<double, kPanel> own = panel.col(node);
      for (Columns::InnerIterator entry(factor_.lower(), node); entry; ++entry) {
        panel.col(entry.row()) -= entry.value() * own;
      }
      panel.col(node) = own * scales_[node];
    }
  }
}

void ConstrainedCholesky::colour(VectorOut x) const {
  x.array() *= scales_.array();
  x(multipliers()) *= -1;
  for (const Twins twins : twins_ | std::views::reverse) {
    const auto rows = rows_of(twins.first);
    const auto values = values_of(twins);
    if (twins.count == 1) {
      double sum = 0;  // the nearest row was the last to be solved, so it comes last
      for (Index k = rows.size() - 1; k >= 0; --k) sum += values(k) * x[rows[k]];
      x[twins.first] -= sum;
    } else {
      for (Index k = 0; k < rows.size(); ++k) workspace_[k] = x[rows[k]];
      x.segment(twins.first, twins.count).noalias() -=
          values.transpose() * workspace_.head(rows.size());
    }
  }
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
