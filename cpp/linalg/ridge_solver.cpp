#include "linalg/ridge_solver.hpp"

#include "linalg/elimination.hpp"

namespace lagwise {

using namespace simd;

RidgeSolver::RidgeSolver(Index size, Index bandwidth)
    : size_(size),
      rows_(round_up(size, kBlock)),
      system_(RowMatrix::Identity(rows_, round_up(rows_ + 1, kLanes))),
      upper_(RowMatrix::Zero(rows_, system_.cols())),
      // Shifted loads run past the end of a row, into a part that is never used.
      inverse_(RowMatrix::Zero(rows_ + 2, system_.cols())),
      gram_band_(size, bandwidth + 1),
      inverse_band_(system_.cols(), bandwidth + 1),
      impulse_(Vector::Unit(rows_ + system_.cols(), rows_)),
      pivots_(rows_),
      solution_(system_.cols()) {
  require(bandwidth <= kWidestBand, "the ridge's band is too wide");
}

void RidgeSolver::set_system(const Eigen::Ref<const Matrix>& gram, VectorIn right_side) {
  system_.topLeftCorner(size_, size_) = gram.transpose();
  system_.col(rows_).head(size_) = right_side;
  for (Index offset = 0; offset < std::min(gram_band_.cols(), size_); ++offset) {
    gram_band_.col(offset).head(size_ - offset) = gram.diagonal(offset);
  }
}

bool RidgeSolver::factor_all(const Eigen::Ref<const Matrix>& ridge, bool with_inverse) {
  // Where the data are silent, rounding in a huge ridge can leave the sum indefinite. The margin is
  // a few times that error. Added always, it would spoil the gradient where the data are strong.
  constexpr double kMargin = 4e-15;
  return factor_with(ridge, 0, with_inverse) || factor_with(ridge, kMargin, with_inverse);
}

bool RidgeSolver::factor_with(const Eigen::Ref<const Matrix>& ridge, double margin,
                              bool with_inverse) {
  for (Index offset = 0; offset < gram_band_.cols(); ++offset) {
    const double scale = offset == 0 ? 1 + margin : 1;
    for (Index row = 0; row < size_ - offset; ++row) {
      system_(row, row + offset) = gram_band_(row, offset) + scale * ridge(row, offset);
    }
  }
  for (Index first = 0; first < rows_; first += kBlock) {
    if (!factor_rows(first, with_inverse)) return false;
  }
  explained_ = upper_.col(rows_).squaredNorm();
  return true;
}

bool RidgeSolver::factor(const Eigen::Ref<const Matrix>& ridge) {
  if (!factor_all(ridge, true)) return false;
  constexpr void (RidgeSolver::* kByBandwidth[])() = {
      &RidgeSolver::summarise<0>, &RidgeSolver::summarise<1>, &RidgeSolver::summarise<2>,
      &RidgeSolver::summarise<3>};
  (this->*kByBandwidth[gram_band_.cols() - 1])();
  return true;
}

bool RidgeSolver::factor_rows(Index first, bool with_inverse) {
  const Index upper_begin = first / kLanes * kLanes;
  const Index inverse_end = round_up(first + kBlock, kLanes);
  eliminate<false>(&system_(first, 0), system_.cols(), upper_, first, first, upper_begin,
                   upper_.cols(), upper_);

  const BlockFactor block_factor(upper_, first);
  std::copy_n(block_factor.pivots, kBlock, &pivots_[first]);
  if (with_inverse)
    eliminate<true>(&impulse_[rows_ - first], -1, upper_, first, first, 0, inverse_end, inverse_);
  if (!block_factor.positive) return false;
  block_factor.solve(upper_, first, upper_begin, upper_.cols());
  if (with_inverse) block_factor.solve(inverse_, first, 0, inverse_end);
  return true;
}

template <int Bandwidth>
void RidgeSolver::summarise() {
  for (Index column = 0; column < rows_; column += kLanes) {
    // Alternate rows use separate sums, which halves the chain of dependent additions.
    Packet solution[2] = {broadcast(0), broadcast(0)}, band[2][Bandwidth + 1];
    LAGWISE_UNROLL for (int offset = 0; offset <= Bandwidth; ++offset) {
      band[0][offset] = band[1][offset] = broadcast(0);
    }
    for (Index row = column / 2 * 2; row < rows_; row += 2) {
      LAGWISE_UNROLL for (int half = 0; half < 2; ++half) {
        const double* entries = &inverse_(row + half, column);
        const Packet values = load(entries);
        solution[half] = pmadd(values, broadcast(upper_(row + half, rows_)), solution[half]);
        LAGWISE_UNROLL for (int offset = 0; offset <= Bandwidth; ++offset) {
          band[half][offset] = pmadd(values, load(entries + offset), band[half][offset]);
        }
      }
    }
    store(&solution_[column], padd(solution[0], solution[1]));
    LAGWISE_UNROLL for (int offset = 0; offset <= Bandwidth; ++offset) {
      store(&inverse_band_(column, offset), padd(band[0][offset], band[1][offset]));
    }
  }
  for (Index offset = 1; offset <= Bandwidth; ++offset) {
    inverse_band_.col(offset).head(size_).tail(std::min(offset, size_)).setZero();
  }
}

}  // namespace lagwise
