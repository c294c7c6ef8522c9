#include "models/effects.hpp"

#include <algorithm>

#include "linalg/distinct_rows.hpp"

namespace lagwise {
namespace {

/// Whether it has a slope for each level. Such blocks save nothing by their chance ties, which
/// would give each a numbering of its own.
bool has_slopes(const SparseRows& matrix, const Eigen::VectorXi& numbers) {
  return matrix.nonZeros() <= matrix.rows() && matrix.cols() > 1 &&
         numbers.maxCoeff() > matrix.cols();
}

}  // namespace

Effects::Effects(const std::vector<EffectBlock>& blocks, std::shared_ptr<const Prior> variances,
                 Index rows)
    : prior(blocks, std::move(variances)) {
  std::vector<Eigen::VectorXi> numberings;  // blocks of one factor, as in BYM2, share theirs
  std::vector<int> starts{0};
  SparseEntries entries;
  for (Index first = prior.anchors(); const EffectBlock& block : blocks) {
    require(block.matrix.rows() == rows, "an effect's matrix needs a row for each of the data's");
    Eigen::VectorXi numbers = number_rows(block.matrix, rows);
    if (has_slopes(block.matrix, numbers) &&
        std::ranges::find(numberings, numbers) == numberings.end()) {
      numbers.setLinSpaced(0, static_cast<int>(rows) - 1);
    }
    const Index place = std::ranges::find(numberings, numbers) - numberings.begin();
    if (place == std::ssize(numberings)) {
      numberings.push_back(numbers);
      starts.push_back(starts.back() + numbers.maxCoeff() + 1);
    }
    for (Index row = 0, next = 0; row < rows; ++row) {
      if (numbers[row] != next) continue;
      for (SparseRows::InnerIterator entry(block.matrix, row); entry; ++entry) {
        entries.add(starts[place] + next, first + entry.col(), entry.value());
      }
      ++next;
    }
    first += block.matrix.cols();
  }
  packed_.emplace(distinct_ = entries.matrix(starts.back(), size()));
  for (size_t k = 0; k < numberings.size(); ++k)
    picks_.emplace_back(numberings[k].array() + starts[k]);
}

void Effects::add_to(VectorIn unknowns, VectorOut out, VectorOut workspace) const {
  auto values = workspace.head(distinct_.rows()).setZero();
  packed_->add_to(unknowns, values, workspace.tail(packed_->workspace_size()));
  for (const Picks& picks : picks_) picks.add_to(values, out);
}

void Effects::pull_back(VectorIn scores, VectorOut out, VectorOut workspace) const {
  auto sums = workspace.head(distinct_.rows()).setZero();
  for (const Picks& picks : picks_) picks.pull_back(scores, sums);
  packed_->pull_back(sums, out, workspace.tail(packed_->workspace_size()));
}

Effects::Factors Effects::beside(const SparseRows& covariates) const {
  constexpr Index kWideRow = 64;
  const Index count = covariates.cols(), middle = distinct_.rows() + count;
  SparseRows picks(covariates.rows(), middle);
  picks.reserve(std::ssize(picks_) * picks.rows() + covariates.nonZeros());
  for (Index row = 0; row < picks.rows(); ++row) {
    picks.startVec(row);
    for (const Picks& part : picks_) picks.insertBack(row, part.numbers()[row]) = 1;
    for (SparseRows::InnerIterator entry(covariates, row); entry; ++entry) {
      picks.insertBack(row, distinct_.rows() + entry.col()) = entry.value();
    }
  }
  picks.finalize();
  SparseEntries entries;
  for (Index k = 0; k < count; ++k) entries.add(distinct_.rows() + k, size() + k, 1);
  SparseRows distinct = entries.add(distinct_).matrix(middle, size() + count);
  if (covariates.nonZeros() <= kWideRow * covariates.rows())
    return {std::move(picks), std::move(distinct)};
  // Beside so many covariates picking saves nothing, and hides how full the columns are.
  SparseRows identity(distinct.cols(), distinct.cols());
  identity.setIdentity();
  return {product(picks, distinct), std::move(identity)};
}

}  // namespace lagwise
