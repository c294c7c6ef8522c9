#include "priors/effect_prior.hpp"

#include <numeric>

#include "priors/non_centred.hpp"

namespace lagwise {
namespace {

constexpr const char* kImproper =
    "an effect's structure must be positive definite where its constraints hold";

double largest_entry(const SparseRows& matrix) {
  return matrix.coeffs().matrix().lpNorm<Eigen::Infinity>();
}

void validate(const EffectBlock& block) {
  const auto& [matrix, structure, constraints, curves] = block;
  const Index size = matrix.cols();
  require(structure.rows() == size && structure.cols() == size && constraints.cols() == size,
          "an effect's structure and constraints need a column for each of its matrix's");
  require(constraints.rows() < size, "a block needs more effects than constraints");
  require(matrix.coeffs().allFinite() && structure.coeffs().allFinite() &&
              constraints.coeffs().allFinite(),
          "an effect's matrices must be finite");
  const SparseRows asymmetry =
      SparseEntries().add(structure).add(transposed(structure), 0, 0, -1).matrix(size, size);
  require(largest_entry(asymmetry) <= 1e-10 * largest_entry(structure),
          "an effect's structure must be symmetric, with both triangles stored");
}

/// The rows that elimination with complete pivoting takes, while an entry is above `floor`.
std::vector<Index> pivot_rows(Matrix columns, double floor) {
  std::vector<Index> rows;
  for (Index left = columns.cols(), row, column; left > 0; --left) {
    if (!(columns.leftCols(left).cwiseAbs().maxCoeff(&row, &column) > floor)) break;
    rows.push_back(row);
    columns.col(column).swap(columns.col(left - 1));
    for (Index other = 0; other < left - 1; ++other) {
      const double ratio = columns(row, other) / columns(row, left - 1);
      if (ratio != 0) columns.col(other) -= ratio * columns.col(left - 1);
      columns(row, other) = 0;
    }
  }
  return rows;
}

/// One effect for each constraint, such that no null vector of the structure vanishes on them all.
/// A step of inverse iteration turns the constraints' span into one that holds the null space.
std::vector<Index> effects_to_anchor(const EffectBlock& block) {
  constexpr double kShift = 1e-10, kDependent = 1e-10;
  const Index size = block.structure.rows(), count = block.constraints.rows();
  if (count == 0) return {};
  Matrix span = Matrix::Zero(size, count);
  for_each_entry(block.constraints, [&](Index i, Index j, double value) { span(j, i) = value; });
  for (auto column : span.colwise()) column.normalize();
  require(std::ssize(pivot_rows(span, kDependent)) == count,
          "an effect's constraints must be linearly independent");

  SparseEntries entries;
  const double shift = kShift * largest_entry(block.structure);
  for (Index j = 0; j < size; ++j) entries.add(j, j, shift);
  const SparseRows shifted = entries.add(lower_triangle(block.structure)).matrix(size, size);
  ConstrainedCholesky cholesky(shifted, {}, {});
  cholesky.entries()(cholesky.slots(shifted)) = shifted.coeffs();
  require(cholesky.factor(), kImproper);
  Vector solved(size);
  for (auto column : span.colwise()) {
    solved(cholesky.places()) = column;
    cholesky.whiten(solved);
    cholesky.colour(solved);
    column = solved(cholesky.places());
  }
  const std::vector<Index> chosen = pivot_rows(span, 0);
  require(std::ssize(chosen) == count, kImproper);
  return chosen;
}

}  // namespace

EffectBlock EffectBlock::of_curves(SparseRows matrix,
                                   std::vector<std::shared_ptr<const Prior>> priors) {
  SparseEntries entries;
  Index size = 0;
  for (const auto& prior : priors) {
    const Vector precisions = typical_precisions(*prior);
    for (Index k = 0; k < prior->size(); ++k, ++size) {
      entries.add(size, size, precisions[k]);
      for (Index back = 1; back <= std::min(k, prior->order()); ++back) {
        entries.add(size, size - back, 0);
        entries.add(size - back, size, 0);
      }
    }
  }
  return {std::move(matrix), entries.matrix(size, size), SparseRows(0, size), std::move(priors)};
}

EffectPrior::EffectPrior(const std::vector<EffectBlock>& blocks,
                         std::shared_ptr<const Prior> variances)
    : variances_(std::move(variances)), ranks_(blocks.size()) {
  require(!blocks.empty(), "effects need at least one block");
  require(variances_->size() == std::ssize(blocks) && variances_->order() == 0,
          "the effects' priors must give one variance for each block");
  Index count = 0, size = 0;
  for (const EffectBlock& block : blocks) {
    validate(block);
    require(block.curves.empty() || &block == &blocks.back(), "curves must be the last block");
    count += block.constraints.rows();
    size += block.constraints.rows() + block.structure.rows();
  }

  curves_ = blocks.back().curves;
  first_curve_ = size - (curves_.empty() ? 0 : blocks.back().structure.rows());
  owners_.resize(size);
  SparseEntries structure, constraints;
  Index first = count;
  for (int number = 0; const EffectBlock& block : blocks) {
    structure.add(lower_triangle(block.structure), first, first);
    constraints.add(block.constraints, std::ssize(anchored_), first);
    const double tie = largest_entry(block.structure);
    for (const Index effect : effects_to_anchor(block)) {
      const Index anchor = std::ssize(anchored_), tied = anchored_.emplace_back(first + effect);
      structure.add(anchor, anchor, tie);
      structure.add(tied, tied, tie);
      structure.add(tied, anchor, -tie);
      owners_[anchor] = number;
    }
    owners_.segment(first, block.structure.rows()).setConstant(number);
    ranks_[number++] = static_cast<double>(block.structure.rows());
    first += block.structure.rows();
  }
  structure_ = structure.matrix(size, size);
  constraints_ = constraints.matrix(count, size);

  ConstrainedCholesky alone = factorisation(structure_, 0);
  alone.entries()(alone.slots(structure_)) = structure_.coeffs();
  require(alone.factor(), kImproper);
}

Vector EffectPrior::start_curves(Random& random) const {
  JointPrior all;
  for (const auto& curve : curves_) all.append(curve);
  return all.start(random);
}

double EffectPrior::log_kernel(const SparseRows& structure, VectorIn precisions, VectorIn unknowns,
                               VectorOut gradient) const {
  double total = 0;
  for_each_entry(structure, [&](Index i, Index j, double value) {
    const double weight = (i == j ? 0.5 : 1) * value * precisions[owners_[i]];
    total -= weight * unknowns[i] * unknowns[j];
    gradient[i] -= weight * unknowns[j];
    gradient[j] -= weight * unknowns[i];
  });
  return total;
}

ConstrainedCholesky EffectPrior::factorisation(const SparseRows& lower, Index last) const {
  std::vector<Index> late(anchors() + last);
  std::iota(late.begin(), late.begin() + anchors(), 0);
  std::iota(late.begin() + anchors(), late.end(), lower.rows() - last);
  return {SparseEntries().add(lower).add(structure_).matrix(lower.rows(), lower.rows()),
          constraints_, late};
}

Vector EffectPrior::with_anchors(VectorIn effects) const {
  Vector unknowns(size());
  unknowns.tail(effects.size()) = effects;
  for (Index anchor = 0; anchor < anchors(); ++anchor)
    unknowns[anchor] = unknowns[anchored_[anchor]];
  return unknowns;
}

}  // namespace lagwise
