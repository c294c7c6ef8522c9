#include "linalg/schur_complement.hpp"

#include "linalg/elimination.hpp"

namespace lagwise {

using namespace simd;

SchurComplement::SchurComplement(Range removed, Range kept)
    : removed_(removed),
      kept_(kept),
      first_kept_(round_up(removed.size, kBlock)),
      upper_(first_kept_ + round_up(kept.size, kBlock),
             round_up(first_kept_ + round_up(kept.size + 1, kBlock), kLanes)),
      remainder_(Matrix::Zero(kept.size + 1, kept.size + 1)) {}

bool SchurComplement::compute(const Matrix& products, const Eigen::Ref<const Matrix>& ridge) {
  const Index last = first_kept_ + kept_.size;
  upper_.setIdentity();
  const auto copy = [&](Range rows, Index top, Range columns, Index left) {
    upper_.block(top, left, rows.size, columns.size) =
        products.block(columns.first, rows.first, columns.size, rows.size).transpose();
  };
  copy(removed_, 0, removed_, 0);
  for (const auto& [rows, top] : {std::pair(removed_, Index{0}), std::pair(kept_, first_kept_)}) {
    copy(rows, top, kept_, first_kept_);
    copy(rows, top, {products.cols() - 1, 1}, last);
  }
  for (Index offset = 0; offset < ridge.cols(); ++offset) {
    for (Index row = 0; row < removed_.size - offset; ++row)
      upper_(row, row + offset) += ridge(row, offset);
  }

  for (Index first = 0; first < upper_.rows(); first += kBlock) {
    const Index begin = first / kLanes * kLanes;
    eliminate<false>(&upper_(first, 0), upper_.cols(), upper_, std::min(first, first_kept_), first,
                     begin, upper_.cols(), upper_);
    if (first >= first_kept_) continue;
    const BlockFactor block_factor(upper_, first);
    if (!block_factor.positive) return false;
    block_factor.solve(upper_, first, begin, upper_.cols());
  }

  for (Index row = 0; row < kept_.size; ++row) {
    const Index length = kept_.size + 1 - row;
    remainder_.row(row).tail(length) =
        upper_.row(first_kept_ + row).segment(first_kept_ + row, length);
    remainder_.col(row).tail(length) =
        upper_.row(first_kept_ + row).segment(first_kept_ + row, length);
  }
  return true;
}

}  // namespace lagwise
