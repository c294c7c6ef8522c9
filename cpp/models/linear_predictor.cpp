#include "models/linear_predictor.hpp"

#include "models/weighted_windows.hpp"

namespace lagwise {

LinearPredictor::LinearPredictor(const Design& design)
    : covariates_(design.covariates), workspace_size_(covariates_.workspace_size()) {
  for (std::span left = design.lags; !left.empty();) {
    const auto blocks = left.first(count_sharing_windows(left.first(count_sharing_weights(left))));
    left = left.subspan(blocks.size());
    LagGroup& group = groups_.emplace_back();
    group.windows = weighted(make_window_product(blocks), blocks[0].weights);
    group.first = lag_size_;
    for (const LagColumns& block : blocks)
      lag_size_ += group.bases.emplace_back(block.basis).cols();
    group.size = lag_size_ - group.first;
    workspace_size_ = std::max(
        workspace_size_, blocks[0].width() * std::ssize(blocks) + group.windows->workspace_size());
  }
}

void LinearPredictor::add_to(VectorIn covariates, VectorIn lags, VectorOut out,
                             VectorOut workspace) const {
  covariates_.add_to(covariates, out, workspace.head(covariates_.workspace_size()));
  for (const LagGroup& group : groups_) {
    if (lags.segment(group.first, group.size).isZero(0)) continue;
    auto curves = group.curves_in(workspace);
    for (Index k = 0, first = group.first; const Matrix& basis : group.bases) {
      curves.col(k++).noalias() = basis * lags.segment(first, basis.cols());
      first += basis.cols();
    }
    group.windows->add_to(curves, out, workspace.tail(group.windows->workspace_size()));
  }
}

void LinearPredictor::pull_back(VectorIn scores, VectorOut covariates, VectorOut lags,
                                VectorOut workspace) const {
  covariates_.pull_back(scores, covariates, workspace.head(covariates_.workspace_size()));
  pull_back_lags(scores, lags, workspace);
}

void LinearPredictor::pull_back_lags(VectorIn scores, VectorOut lags, VectorOut workspace) const {
  for (const LagGroup& group : groups_) {
    auto sums = group.curves_in(workspace).setZero();
    group.windows->pull_back(scores, sums, workspace.tail(group.windows->workspace_size()));
    for (Index k = 0, first = group.first; const Matrix& basis : group.bases) {
      lags.segment(first, basis.cols()).noalias() = basis.transpose() * sums.col(k++);
      first += basis.cols();
    }
  }
}

}  // namespace lagwise
