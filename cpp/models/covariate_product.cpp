#include "models/covariate_product.hpp"

#include "linalg/distinct_rows.hpp"

namespace lagwise {

CovariateProduct::CovariateProduct(const SparseRows& covariates) {
  constexpr Index kLeastRepeats = 4;
  // With one entry in a row, picking the row costs as much as working it out.
  if (covariates.nonZeros() > covariates.rows()) {
    const Eigen::VectorXi numbers = number_rows(covariates, covariates.rows() / kLeastRepeats);
    if (numbers.size()) picks_.emplace(numbers);
  }
  picks_ ? pack(rows_by_number(covariates, picks_->numbers())) : pack(covariates);
}

void CovariateProduct::pack(const SparseRows& covariates) {
  constexpr Index kWidestStep = 4, kFewestEntries = 12;
  const Eigen::SparseMatrix<double> by_column = covariates;
  const int* rows = by_column.innerIndexPtr();
  const double* entries = by_column.valuePtr();
  std::vector<double> values;
  scattered_.resize(covariates.rows(), covariates.cols());
  for (Index column = 0; column < by_column.cols(); ++column) {
    scattered_.startVec(column);
    const Index last = by_column.outerIndexPtr()[column + 1];
    for (Index begin = by_column.outerIndexPtr()[column], end; begin < last; begin = end) {
      for (end = begin + 1; end < last && rows[end] - rows[end - 1] <= kWidestStep;) ++end;
      if (end - begin < kFewestEntries) {
        for (Index k = begin; k < end; ++k) scattered_.insertBack(rows[k], column) = entries[k];
        continue;
      }
      const Segment segment{column, rows[begin], rows[end - 1] - rows[begin] + 1,
                            std::ssize(values)};
      values.resize(segment.place + segment.rows);
      for (Index k = begin; k < end; ++k)
        values[segment.place + rows[k] - rows[begin]] = entries[k];
      Segment* previous = segments_.empty() ? nullptr : &segments_.back();
      if (previous && previous->column + previous->columns == column &&
          previous->first_row == segment.first_row && previous->rows == segment.rows) {
        ++previous->columns;
      } else {
        segments_.push_back(segment);
      }
    }
  }
  scattered_.finalize();
  values_ = Vector::Map(values.data(), std::ssize(values));
}

void CovariateProduct::add_to(VectorIn coefficients, VectorOut out, VectorOut workspace) const {
  if (coefficients.isZero(0)) return;
  if (!picks_) return add_packed(coefficients, out);
  add_packed(coefficients, workspace.setZero());
  picks_->add_to(workspace, out);
}

void CovariateProduct::pull_back(VectorIn scores, VectorOut out, VectorOut workspace) const {
  if (!picks_) return pull_back_packed(scores, out);
  picks_->pull_back(scores, workspace.setZero());
  pull_back_packed(workspace, out);
}

Matrix CovariateProduct::pull_back_each(const Eigen::Ref<const Matrix>& scores) const {
  Matrix result(size(), scores.cols());
  Vector workspace(workspace_size());
  if (picks_ || scores.cols() == 1) {
    for (Index k = 0; k < scores.cols(); ++k) pull_back(scores.col(k), result.col(k), workspace);
    return result;
  }
  for (Index k = 0; k < scores.cols(); ++k) {
    result.col(k).noalias() = scattered_.transpose() * scores.col(k);
  }
  for (const Segment& segment : segments_) {
    result.middleRows(segment.column, segment.columns).noalias() +=
        values_of(segment).transpose() * scores.middleRows(segment.first_row, segment.rows);
  }
  return result;
}

void CovariateProduct::add_packed(VectorIn coefficients, VectorOut out) const {
  for (const Segment& segment : segments_) {
    const auto weights = coefficients.segment(segment.column, segment.columns);
    auto rows = out.segment(segment.first_row, segment.rows);
    // The information is found one column at a time.
    if (2 * (weights.array() != 0).count() > segment.columns + 1) {
      rows.noalias() += values_of(segment) * weights;
      continue;
    }
    for (Index k = 0; k < segment.columns; ++k) {
      if (weights[k] != 0) rows += weights[k] * values_of(segment).col(k);
    }
  }
  out.noalias() += scattered_ * coefficients;
}

void CovariateProduct::pull_back_packed(VectorIn scores, VectorOut out) const {
  out.noalias() = scattered_.transpose() * scores;
  for (const Segment& segment : segments_) {
    const auto rows = scores.segment(segment.first_row, segment.rows);
    if (segment.columns == 1) {
      out[segment.column] += rows.dot(values_of(segment).col(0));
    } else {
      out.segment(segment.column, segment.columns).noalias() +=
          values_of(segment).transpose() * rows;
    }
  }
}

}  // namespace lagwise
