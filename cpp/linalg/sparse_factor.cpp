#include "linalg/sparse_factor.hpp"

#include <algorithm>

#include "linalg/bordered.hpp"

namespace lagwise {

SparseFactor::Simplicial& SparseFactor::Simplicial::operator=(const Simplicial& other) {
  m_matrix = other.m_matrix;
  m_diag = other.m_diag;
  m_parent = other.m_parent;
  m_workSpace = other.m_workSpace;
  m_analysisIsOk = other.m_analysisIsOk;
  return *this;
}

bool SparseFactor::Simplicial::update(const Columns& upper) {
  factorize_preordered<true, false>(upper);
  return m_info == Eigen::Success;
}

SparseFactor::SparseFactor(const Columns& upper, Index first_negative) : pivots_(upper.rows()) {
  constexpr Index kLongestTail = 1024;
  // Eigen fills in L's pattern only as it factors, so it is given the identity.
  const Index nodes = upper.rows();
  head_system_ = upper;
  head_system_.coeffs().setZero();
  for (Index node = 1; node <= nodes; ++node) {
    head_system_.valuePtr()[upper.outerIndexPtr()[node] - 1] = 1;
  }
  head_.analyse(head_system_);
  head_.update(head_system_);
  lower_ = head_.lower();

  Index tail = 0;
  double least = cost_with_tail(0);
  for (Index tried = 4; tried < std::min(nodes, kLongestTail); tried += 4 * (1 + tried / 32)) {
    if (tried < nodes - first_negative) continue;
    if (const double cost = cost_with_tail(tried); cost < least) {
      least = cost;
      tail = tried;
    }
  }
  const Index head = nodes - tail;
  head_system_.conservativeResize(head, head);
  head_system_.makeCompressed();
  head_.analyse(head_system_);
  head_.update(head_system_);
  border_.resize(tail, head);
  corner_.resize(tail, tail);
  workspace_.resize(tail);
}

double SparseFactor::cost_with_tail(Index tail) const {
  constexpr double kPerNode = 20, kPerEntry = 8, kPerDenseEntry = 2, kSpeedUp = 8;
  const int *rows = lower_.innerIndexPtr(), *starts = lower_.outerIndexPtr();
  const Index head = lower_.rows() - tail;
  const auto width = static_cast<double>(tail);
  double total = lower_.rows() * (kPerNode + kPerDenseEntry * width) +
                 (head + width / 2) * square(width) / kSpeedUp;
  for (Index node = 0; node < head; ++node) {
    const double count = std::lower_bound(rows + starts[node], rows + starts[node + 1], head) -
                         (rows + starts[node]);
    total += count * (kPerEntry + count / 2 + 2 * width / kSpeedUp);
  }
  return total;
}

bool SparseFactor::update(const Columns& upper) {
  head_system_.coeffs() = upper.coeffs().head(head_system_.nonZeros());
  if (!head_.update(head_system_)) return false;
  pivots_.head(border_.cols()) = head_.pivots();
  if (corner_.size() == 0) {
    lower_.coeffs() = head_.lower().coeffs();
    return true;
  }
  if (!(head_.pivots().array() > 0).all()) return false;
  eliminate_head(upper);
  if (!factor_corner()) return false;
  gather();
  return true;
}

void SparseFactor::eliminate_head(const Columns& upper) {
  const Index head = border_.cols();
  border_.setZero();
  corner_.setZero();
  for (Index own = 0; own < corner_.rows(); ++own) {
    for (Columns::InnerIterator entry(upper, head + own); entry; ++entry) {
      const Index other = entry.row();
      (other < head ? border_(own, other) : corner_(own, other - head)) = entry.value();
    }
  }
  for (Index node = 0; node < head; ++node) {
    for (Columns::InnerIterator entry(head_.lower(), node); entry; ++entry) {
      border_.col(entry.row()) -= entry.value() * border_.col(node);
    }
    border_.col(node) *= 1 / std::sqrt(pivots_[node]);
  }
  subtract_outer_products(border_, corner_);
}

/// Eigen's dense L D L' would reorder the nodes.
bool SparseFactor::factor_corner() {
  auto pivots = pivots_.tail(corner_.rows());
  for (Index j = 0; j < corner_.rows(); ++j) {
    const Index below = corner_.rows() - j;
    auto column = corner_.col(j).tail(below);
    workspace_.head(j) = corner_.row(j).head(j).transpose().cwiseProduct(pivots.head(j));
    column.noalias() -= corner_.bottomLeftCorner(below, j) * workspace_.head(j);
    if ((pivots[j] = column[0]) == 0) return false;
    column *= 1 / pivots[j];
  }
  return true;
}

void SparseFactor::gather() {
  const Index head = border_.cols();
  const int *rows = lower_.innerIndexPtr(), *starts = lower_.outerIndexPtr();
  const double* from_head = head_.lower().valuePtr();
  for (Index node = 0; node < lower_.cols(); ++node) {
    const double* dense = node < head ? &border_(0, node) : &corner_(0, node - head);
    const double scale = node < head ? 1 / std::sqrt(pivots_[node]) : 1;
    for (int slot = starts[node]; slot < starts[node + 1]; ++slot) {
      lower_.valuePtr()[slot] = rows[slot] < head ? *from_head++ : scale * dense[rows[slot] - head];
    }
  }
}

}  // namespace lagwise
