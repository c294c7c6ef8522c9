#include "models/linear_predictor.hpp"

#include "linalg/convolution.hpp"

namespace lagwise {

LinearPredictor::LinearPredictor(const Design& design) {
  constexpr Index kMostWindowsPerRow = 4;  // about how much faster a convolution is
  pack_covariates(design.covariates);
  const Index rows = design.rows();
  for (const LagColumns& block : design.lags) {
    const Index first = block.starts.minCoeff(), span = block.starts.maxCoeff() - first + 1;
    const Index length = span + block.width() - 1;
    LagColumns columns{Vector::Zero(length + kSlidingPadding), block.starts.array() - first,
                       block.basis};
    columns.series.head(length) = block.series.segment(first, length);
    const Windows windows = columns.starts == IndexVector::LinSpaced(rows, 0, rows - 1)
                                ? Windows::kConsecutive
                            : span <= kMostWindowsPerRow * rows ? Windows::kOverlapping
                                                                : Windows::kApart;
    blocks_.push_back({std::move(columns), lag_size_, span, windows});
    lag_size_ += block.basis.cols();
    workspace_size_ =
        std::max(workspace_size_, block.width() + (windows == Windows::kOverlapping ? span : 0));
  }
}

void LinearPredictor::pack_covariates(const SparseRows& covariates) {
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

void LinearPredictor::add_to(VectorIn covariates, VectorIn lags, VectorOut out,
                             VectorOut workspace) const {
  for (const Segment& segment : segments_) {
    const auto weights = covariates.segment(segment.column, segment.columns);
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
  out.noalias() += scattered_ * covariates;

  for (const auto& [columns, first_coefficient, span, windows] : blocks_) {
    const auto coefficients = lags.segment(first_coefficient, columns.basis.cols());
    if (coefficients.isZero(0)) continue;
    auto curve = workspace.head(columns.width());
    curve.noalias() = columns.basis * coefficients;
    if (windows == Windows::kConsecutive) {
      add_sliding_sums(columns.series.data(), curve, out);
    } else if (windows == Windows::kOverlapping) {
      auto sums = workspace.tail(span).setZero();
      add_sliding_sums(columns.series.data(), curve, sums);
      for (Index row = 0; row < out.size(); ++row) out[row] += sums[columns.starts[row]];
    } else {
      for (Index row = 0; row < out.size(); ++row) out[row] += columns.window(row).dot(curve);
    }
  }
}

void LinearPredictor::pull_back(VectorIn scores, VectorOut covariates, VectorOut lags,
                                VectorOut workspace) const {
  covariates.noalias() = scattered_.transpose() * scores;
  for (const Segment& segment : segments_) {
    const auto rows = scores.segment(segment.first_row, segment.rows);
    if (segment.columns == 1) {
      covariates[segment.column] += rows.dot(values_of(segment).col(0));
    } else {
      covariates.segment(segment.column, segment.columns).noalias() +=
          values_of(segment).transpose() * rows;
    }
  }

  for (const auto& [columns, first_coefficient, span, windows] : blocks_) {
    auto by_lag = workspace.head(columns.width()).setZero();
    if (windows == Windows::kConsecutive) {
      add_sliding_sums(columns.series.data(), scores, by_lag);
    } else if (windows == Windows::kOverlapping) {
      auto sums = workspace.tail(span).setZero();
      for (Index row = 0; row < scores.size(); ++row) sums[columns.starts[row]] += scores[row];
      add_sliding_sums(columns.series.data(), sums, by_lag);
    } else {
      for (Index row = 0; row < scores.size(); ++row) by_lag += scores[row] * columns.window(row);
    }
    lags.segment(first_coefficient, columns.basis.cols()).noalias() =
        columns.basis.transpose() * by_lag;
  }
}

}  // namespace lagwise
