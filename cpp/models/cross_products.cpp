#include "models/cross_products.hpp"

#include <algorithm>
#include <numeric>

namespace lagwise {
namespace {

struct ShiftedWindows {
  const LagColumns& columns;
  Index shift;

  Index start(Index row) const { return columns.starts[row - shift]; }
  Index width() const { return columns.width(); }
};

/// The sum of left window * right window' over the rows.
///
/// Along a run of rows in which both windows slide by one, entry (i + 1, j + 1) has the same terms
/// as entry (i, j) except at the run's two ends. So only the first row and column need full sums.
Matrix window_products(ShiftedWindows left, ShiftedWindows right, std::span<const Index> rows) {
  const Index height = left.width(), width = right.width(), count = std::ssize(rows);
  const Vector &a = left.columns.series, &b = right.columns.series;
  Matrix products = Matrix::Zero(height, width);
  auto changes = products.bottomRightCorner(height - 1, width - 1);
  constexpr Index kCachedRows = 2048;

  for (Index first = 0, length; first < count; first += length) {
    const Index i = left.start(rows[first]), j = right.start(rows[first]);
    for (length = 1; first + length < count; ++length) {
      const Index row = rows[first + length];
      if (left.start(row) != i + length || right.start(row) != j + length) break;
    }
    for (Index done = 0; done < length; done += kCachedRows) {
      const Index part = std::min(kCachedRows, length - done);
      for (Index k = 0; k < height; ++k) {
        products(k, 0) += a.segment(i + done + k, part).dot(b.segment(j + done, part));
      }
      for (Index k = 1; k < width; ++k) {
        products(0, k) += a.segment(i + done, part).dot(b.segment(j + done + k, part));
      }
    }
    for (Index k = 0; k < width - 1; ++k) {
      changes.col(k) += b[j + length + k] * a.segment(i + length, height - 1) -
                        b[j + k] * a.segment(i, height - 1);
    }
  }
  for (Index k = 1; k < width; ++k) {
    products.col(k).tail(height - 1) += products.col(k - 1).head(height - 1);
  }
  return products;
}

/// Weights spoil the sliding, so the columns are written out, a block of rows at a time.
Matrix weighted_lags_by_lags(const Design& design, std::span<const Index> rows, Index left_shift,
                             Index right_shift) {
  constexpr Index kBlock = 256;
  Matrix products = Matrix::Zero(design.lag_size(), design.lag_size());
  Matrix left(design.lag_size(), kBlock), right = left, windows;
  for (Index first = 0; first < std::ssize(rows); first += kBlock) {
    const auto write_out = [&](Index shift, Matrix& out) {
      for (Index top = 0; const LagColumns& block : design.lags) {
        windows.setZero(block.width(), kBlock);
        for (Index k = 0; k < std::min<Index>(kBlock, std::ssize(rows) - first); ++k) {
          const Index row = rows[first + k] - shift;
          windows.col(k) = block.weight(row) * block.window(row);
        }
        out.middleRows(top, block.basis.cols()).noalias() = block.basis.transpose() * windows;
        top += block.basis.cols();
      }
    };
    write_out(left_shift, left);
    if (right_shift != left_shift) write_out(right_shift, right);
    products.noalias() += left * (right_shift == left_shift ? left : right).transpose();
  }
  return products;
}

Matrix lags_by_lags(const Design& design, std::span<const Index> rows, Index left_shift,
                    Index right_shift) {
  if (std::ranges::any_of(design.lags, [](const auto& block) { return block.weights.size(); })) {
    return weighted_lags_by_lags(design, rows, left_shift, right_shift);
  }
  Matrix products(design.lag_size(), design.lag_size());
  Index top = 0;
  for (const LagColumns& left : design.lags) {
    Index side = 0;
    for (const LagColumns& right : design.lags) {
      products.block(top, side, left.basis.cols(), right.basis.cols()) =
          left.basis.transpose() * window_products({left, left_shift}, {right, right_shift}, rows) *
          right.basis;
      side += right.basis.cols();
    }
    top += left.basis.cols();
  }
  return products;
}

/// Adds the products of the covariates outside the band, by blocks of rows written out whole.
void add_dense_corner(const SparseRows& covariates, std::span<const Index> rows, Index left_shift,
                      Index right_shift, BorderedMatrix& products) {
  constexpr Index kBlock = 256;
  const Index banded = products.banded_size(), dense = covariates.cols() - banded;
  Matrix left(dense, kBlock), right(dense, kBlock);
  for (Index first = 0; first < std::ssize(rows); first += kBlock) {
    const auto write_out = [&](Index shift, Matrix& block) {
      block.setZero();
      for (Index k = 0; k < std::min<Index>(kBlock, std::ssize(rows) - first); ++k) {
        for (SparseRows::InnerIterator z(covariates, rows[first + k] - shift); z; ++z) {
          if (z.col() >= banded) block(z.col() - banded, k) = z.value();
        }
      }
    };
    write_out(left_shift, left);
    write_out(right_shift, right);
    products.border().block(0, banded, dense, dense).noalias() += right * left.transpose();
  }
}

/// Adds the covariates' products. The dense corner is left for the caller to make symmetric.
void add_covariate_products(const SparseRows& covariates, std::span<const Index> rows,
                            Index left_shift, Index right_shift, BorderedMatrix& products) {
  const Index banded = products.banded_size();
  auto band = products.band();
  auto border = products.border();
  const Index dense = covariates.cols() - banded;
  const bool is_full = dense > 16 && covariates.nonZeros() > covariates.rows() * dense / 4;
  if (is_full) add_dense_corner(covariates, rows, left_shift, right_shift, products);
  for (const Index row : rows) {
    for (SparseRows::InnerIterator left(covariates, row - left_shift); left; ++left) {
      for (SparseRows::InnerIterator right(covariates, row - right_shift); right; ++right) {
        const Index i = left.col(), j = right.col(), low = std::min(i, j), high = std::max(i, j);
        const double product = left.value() * right.value();
        if (low >= banded) {
          if (is_full) break;
          border(j - banded, i) += product;
        } else if (high >= banded) {
          border(high - banded, low) += 0.5 * product;
        } else {
          band(high - low, low) += i == j ? product : 0.5 * product;
        }
      }
    }
  }
}

}  // namespace

Matrix lags_by_covariates(const Design& design, std::span<const Index> rows, Index lag_shift,
                          Index covariate_shift) {
  Matrix products(design.lag_size(), design.covariates.cols());
  Index top = 0;
  for (const LagColumns& block : design.lags) {
    Matrix sums = Matrix::Zero(block.width(), products.cols());
    for (const Index row : rows) {
      const double weight = block.weight(row - lag_shift);
      for (SparseRows::InnerIterator z(design.covariates, row - covariate_shift); z; ++z) {
        sums.col(z.col()) += weight * z.value() * block.window(row - lag_shift);
      }
    }
    products.middleRows(top, block.basis.cols()) = block.basis.transpose() * sums;
    top += block.basis.cols();
  }
  return products;
}

BorderedMatrix cross_products(const Design& design, Index bandwidth, std::span<const Index> rows,
                              Index left_shift, Index right_shift) {
  const Index covariates = design.covariates.cols(), lags = design.lag_size();
  const Index banded = design.banded_size, dense = covariates - banded;
  BorderedMatrix products(banded, bandwidth, dense + lags);
  add_covariate_products(design.covariates, rows, left_shift, right_shift, products);

  Matrix mixed = lags_by_covariates(design, rows, left_shift, right_shift);
  if (left_shift != right_shift) {
    mixed = 0.5 * (mixed + lags_by_covariates(design, rows, right_shift, left_shift));
  }
  auto border = products.border();
  border.bottomLeftCorner(lags, covariates) = mixed;
  border.topRightCorner(dense, lags) = mixed.rightCols(dense).transpose();
  border.bottomRightCorner(lags, lags) = lags_by_lags(design, rows, left_shift, right_shift);
  auto corner = border.rightCols(dense + lags);
  corner = (0.5 * (corner + corner.transpose())).eval();
  return products;
}

BorderedMatrix cross_products(const Design& design) {
  std::vector<Index> rows(design.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return cross_products(design, design.bandwidth(), rows, 0, 0);
}

}  // namespace lagwise
