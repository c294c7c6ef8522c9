#include "linalg/bordered.hpp"

namespace lagwise {

/// Slices keep Eigen's packing buffers on the stack.
void subtract_outer_products(const Eigen::Ref<const Matrix>& columns, Matrix& target) {
  constexpr Index kSlice = 96;
  if (columns.cols() == 1) {
    target.noalias() -= columns.col(0) * columns.col(0).transpose();
    return;
  }
  for (Index first = 0; first < columns.cols(); first += kSlice) {
    const auto slice = columns.middleCols(first, std::min(kSlice, columns.cols() - first));
    for (Index left = 0; left < target.cols(); left += kSlice) {
      const Index width = std::min(kSlice, target.cols() - left);
      for (Index top = left; top < target.rows(); top += kSlice) {
        const Index height = std::min(kSlice, target.rows() - top);
        target.block(top, left, height, width).noalias() -=
            slice.middleRows(top, height) * slice.middleRows(left, width).transpose();
      }
    }
  }
  for (Index end = kSlice; end < target.cols(); end += kSlice) {
    const Index rest = target.cols() - end;
    target.block(end - kSlice, end, kSlice, rest) =
        target.block(end, end - kSlice, rest, kSlice).transpose();
  }
}

double BorderedMatrix::quadratic_form(VectorIn x, VectorOut workspace) const {
  workspace.noalias() = border().rightCols(dense_size_) * x.tail(dense_size_);
  workspace.noalias() += 2 * border().leftCols(banded_size_) * x.head(banded_size_);
  return band_quadratic_form(band(), x.head(banded_size_)) + workspace.dot(x.tail(dense_size_));
}

Projection::Projection(const BorderedMatrix& shape, Index count)
    : banded_(shape.banded_size(), shape.bandwidth()),
      dense_(count - banded_.size(), std::max<Index>(count - banded_.size() - 1, 0)),
      solved_border_(shape.dense_size(), banded_.size()),
      reduced_(shape.dense_size(), shape.dense_size()),
      dense_band_(Matrix::Zero(std::max<Index>(dense_.size(), 1), dense_.size())),
      coupling_(shape.size() - count, count),
      remainder_(coupling_.rows(), coupling_.rows()),
      pivot_floors_(count) {}

void Projection::compute(const BorderedMatrix& products, double tolerance) {
  const Index banded = banded_.size(), dense = dense_.size(), rest = remainder_.rows();
  reduced_ = products.border().rightCols(products.dense_size());
  pivot_floors_.head(banded) = tolerance * products.band().row(0);
  pivot_floors_.tail(dense) = tolerance * reduced_.diagonal().head(dense);

  banded_.factor(products.band(), pivot_floors_.head(banded));
  solved_border_ = products.border().leftCols(banded);
  banded_.solve_lower_rows(solved_border_);
  subtract_outer_products(solved_border_, reduced_);

  // The dense columns of Z are a band of full width, which gives them the same test of rank.
  for (Index column = 0; column < dense; ++column) {
    dense_band_.col(column).head(dense - column) =
        reduced_.col(column).segment(column, dense - column);
  }
  dense_.factor(dense_band_, pivot_floors_.tail(dense));
  coupling_.leftCols(banded) = solved_border_.bottomRows(rest);
  coupling_.rightCols(dense) = reduced_.bottomLeftCorner(rest, dense);
  dense_.solve_lower_rows(coupling_.rightCols(dense));
  remainder_ = reduced_.bottomRightCorner(rest, rest);
  subtract_outer_products(coupling_.rightCols(dense), remainder_);
}

bool Projection::is_kept(Index column) const {
  return column < banded_.size() ? banded_.is_kept(column)
                                 : dense_.is_kept(column - banded_.size());
}

bool Projection::keeps_all() const {
  for (Index column = 0; column < count(); ++column) {
    if (!is_kept(column)) return false;
  }
  return true;
}

void Projection::colour(VectorOut point) const {
  const Index rest = point.size() - count();
  point.head(count()).noalias() -= coupling_.topRows(rest).transpose() * point.tail(rest);
  solve_upper(point.head(count()));
}

void Projection::pull_back(VectorOut gradient) const {
  const Index banded = banded_.size(), dense = dense_.size(), rest = gradient.size() - count();
  banded_.solve_lower(gradient.head(banded));
  gradient.segment(banded, dense).noalias() -=
      solved_border_.topRows(dense) * gradient.head(banded);
  dense_.solve_lower(gradient.segment(banded, dense));
  gradient.tail(rest).noalias() -= coupling_.topRows(rest) * gradient.head(count());
}

void Projection::solve_upper(VectorOut x) const {
  const Index banded = banded_.size(), dense = dense_.size();
  dense_.solve_upper(x.tail(dense));
  x.head(banded).noalias() -= solved_border_.topRows(dense).transpose() * x.tail(dense);
  banded_.solve_upper(x.head(banded));
}

}  // namespace lagwise
