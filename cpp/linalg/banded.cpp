#include "linalg/banded.hpp"

#include <cmath>

namespace lagwise {

double band_quadratic_form(BandIn band, VectorIn x) {
  const Index size = x.size();
  double total = 0;
  for (Index offset = 0; offset < std::min(band.rows(), size); ++offset) {
    const Index length = size - offset;
    total += (offset == 0 ? 1 : 2) *
             band.row(offset).head(length).dot(x.head(length).cwiseProduct(x.tail(length)));
  }
  return total;
}

BandedCholesky::BandedCholesky(Index size, Index bandwidth)
    : lower_(bandwidth + 1, size), inverse_diagonal_(size), no_floors_(Vector::Zero(size)) {}

Index BandedCholesky::factor(BandIn band) { return factor(band, no_floors_); }

Index BandedCholesky::factor(BandIn band, VectorIn pivot_floors) {
  lower_ = band;
  Index rank = 0;
  for (Index column = 0; column < size(); ++column) {
    const Index end = panel_end(column);
    const double pivot = lower_(0, column);
    const bool kept = pivot > pivot_floors[column];
    const Index count = below(column);
    rank += kept;
    inverse_diagonal_[column] = kept ? 1 / std::sqrt(pivot) : 0;
    lower_.col(column).head(count + 1) *= inverse_diagonal_[column];
    for (Index offset = 1; offset <= std::min(count, end - column - 1); ++offset) {
      const Index length = count - offset + 1;
      lower_.col(column + offset).head(length) -=
          lower_(offset, column) * lower_.col(column).segment(offset, length);
    }
    if (column + 1 < end || end == size()) continue;
    subtract_panel(
        end, Matrix::Map(lower_.data(), size(), size(), Eigen::OuterStride<>(size() - 1)), true);
  }
  return rank;
}

/// A band of full width goes in panels, so that most of the work is matrix products.
Index BandedCholesky::panel_end(Index column) const {
  return lower_.rows() == size() ? std::min(column / kPanel * kPanel + kPanel, size()) : size();
}

/// Subtracts the panel of `target` that ends at `end`, times L's, from its later columns. With a
/// stride one shorter, a full band reads as a dense matrix, whose upper triangle falls on the
/// band's ignored entries.
void BandedCholesky::subtract_panel(Index end, Eigen::Ref<Matrix> target, bool is_lower) const {
  constexpr Index kTile = 64;  // keeps Eigen's packing buffers on the stack
  const auto dense = Matrix::Map(lower_.data(), size(), size(), Eigen::OuterStride<>(size() - 1));
  for (Index left = end; left < size(); left += kTile) {
    const Index width = std::min(kTile, size() - left);
    for (Index top = is_lower ? left : 0; top < target.rows(); top += kTile) {
      const Index height = std::min(kTile, target.rows() - top);
      target.block(top, left, height, width).noalias() -=
          target.block(top, end - kPanel, height, kPanel) *
          dense.block(left, end - kPanel, width, kPanel).transpose();
    }
  }
}

double BandedCholesky::log_determinant() const {
  const auto inverse = inverse_diagonal_.array();
  return -2 * (inverse > 0).select(inverse, 1.0).log().sum();
}

void BandedCholesky::solve_lower(VectorOut x) const {
  for (Index column = 0; column < size(); ++column) {
    const Index count = below(column);
    x[column] *= inverse_diagonal_[column];
    x.segment(column + 1, count) -= x[column] * lower_.col(column).segment(1, count);
  }
}

void BandedCholesky::solve_upper(VectorOut x) const {
  for (Index column = size() - 1; column >= 0; --column) {
    const Index count = below(column);
    x[column] -= lower_.col(column).segment(1, count).dot(x.segment(column + 1, count));
    x[column] *= inverse_diagonal_[column];
  }
}

void BandedCholesky::solve(VectorOut x) const {
  solve_lower(x);
  solve_upper(x);
}

void BandedCholesky::solve_lower_rows(Eigen::Ref<Matrix> rows) const {
  for (Index column = 0; column < size(); ++column) {
    const Index end = panel_end(column);
    rows.col(column) *= inverse_diagonal_[column];
    for (Index offset = 1; offset <= std::min(below(column), end - column - 1); ++offset) {
      rows.col(column + offset) -= lower_(offset, column) * rows.col(column);
    }
    if (column + 1 == end && end < size()) subtract_panel(end, rows, false);
  }
}

}  // namespace lagwise
