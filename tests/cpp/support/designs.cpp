#include "support/designs.hpp"

#include "support/check.hpp"
#include "support/dense.hpp"

namespace lagwise::testing {

IndexVector continues(const DesignShape& shape) {
  IndexVector flags = IndexVector::Ones(shape.rows);
  flags[0] = 0;
  for (const Index row : shape.gaps) flags[row] = 0;
  return flags;
}

Design random_design(const DesignShape& shape, Random& random) {
  Design design;
  design.banded_size = shape.banded;
  SparseRows& covariates = design.covariates;
  covariates.resize(shape.rows, shape.banded + shape.dense);
  for (Index row = 0; row < shape.rows; ++row) {
    covariates.startVec(row);
    const Index first = row * shape.banded / shape.rows;
    for (Index column = first; column < std::min(first + 3, shape.banded); ++column) {
      covariates.insertBack(row, column) = random.normal();
    }
    for (Index column = 0; column < shape.dense; ++column) {
      if (column > 0 && (row + column) % 2 == 0) continue;
      covariates.insertBack(row, shape.banded + column) = random.normal();
    }
  }
  covariates.finalize();

  const IndexVector follows = continues(shape);
  IndexVector starts = IndexVector::Zero(shape.rows);
  for (Index row = 1; row < shape.rows; ++row) {
    starts[row] = starts[row - 1] + (follows[row] ? 1 : 3);
  }
  for (const auto [width, columns, is_weighted] : shape.lags) {
    design.lags.push_back({normal_vector(starts[shape.rows - 1] + width, random), starts,
                           normal_matrix(width, columns, random)});
    if (is_weighted) design.lags.back().weights = normal_vector(shape.rows, random);
  }
  if (const Index width = shape.smooth) {
    design.lags.push_back({normal_vector(shape.rows * width, random),
                           width * IndexVector::LinSpaced(shape.rows, 0, shape.rows - 1),
                           Matrix::Identity(width, width)});
  }
  design.validate();
  return design;
}

Matrix dense(const Design& design) {
  Matrix whole = Matrix::Zero(design.rows(), design.covariates.cols() + design.lag_size());
  for (Index row = 0; row < design.rows(); ++row) {
    for (SparseRows::InnerIterator entry(design.covariates, row); entry; ++entry) {
      whole(row, entry.col()) = entry.value();
    }
    Index first = design.covariates.cols();
    for (const LagColumns& block : design.lags) {
      whole.block(row, first, 1, block.basis.cols()) =
          block.weight(row) * cross(block.window(row), block.basis);
      first += block.basis.cols();
    }
  }
  return whole;
}

Matrix dense(const BorderedMatrix& matrix) {
  const Index banded = matrix.banded_size();
  Matrix whole = Matrix::Zero(matrix.size(), matrix.size());
  for (Index column = 0; column < banded; ++column) {
    for (Index row = column; row < std::min(column + matrix.bandwidth() + 1, banded); ++row) {
      whole(row, column) = whole(column, row) = matrix.band()(row - column, column);
    }
  }
  whole.rightCols(matrix.dense_size()) = matrix.border().transpose();
  whole.bottomRows(matrix.dense_size()) = matrix.border();
  return whole;
}

}  // namespace lagwise::testing
