#include "linalg/ridge_solver.hpp"

#include <cmath>

#include "linalg/packet.hpp"

namespace lagwise {
namespace {

using namespace simd;

constexpr int kBlock = 4;  // rows eliminated together

/// For kBlock rows and Packets vectors of columns: target = source - multipliers' * earlier, over
/// `count` earlier rows. All arrays but the source have the same row stride.
template <int Packets>
inline void eliminate_tile(const double* source, Index source_stride, const double* multipliers,
                           const double* earlier, Index count, Index stride, double* target) {
  Packet sums[kBlock][Packets];
  LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
    LAGWISE_UNROLL for (int p = 0; p < Packets; ++p) {
      sums[row][p] = load(source + row * source_stride + p * kLanes);
    }
  }
  for (Index j = 0; j < count; ++j, multipliers += stride, earlier += stride) {
    Packet values[Packets];
    LAGWISE_UNROLL for (int p = 0; p < Packets; ++p) values[p] = load(earlier + p * kLanes);
    LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
      const Packet multiplier = broadcast(multipliers[row]);
      LAGWISE_UNROLL for (int p = 0; p < Packets; ++p) {
        sums[row][p] = pnmadd(multiplier, values[p], sums[row][p]);
      }
    }
  }
  LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
    LAGWISE_UNROLL for (int p = 0; p < Packets; ++p) {
      store(target + row * stride + p * kLanes, sums[row][p]);
    }
  }
}

/// Subtracts the rows above `first` from the block that starts there, in columns [begin, end).
/// `source` is the block's first row. A lower triangular target has nothing to subtract from rows
/// above the column.
template <bool LowerTriangular>
inline void eliminate(const double* source, Index source_stride, const RowMatrix& upper,
                      Index first, Index begin, Index end, RowMatrix& target) {
  const Index stride = target.cols();
  while (begin < end) {
    const Index top = LowerTriangular ? std::min(begin, first) : 0;
    const Index left = (end - begin) / kLanes;
    // Two or three packets keep enough sums in flight to hide the latency of a multiply-add.
    const Index packets = left == 1 ? 1 : left == 2 || left == 4 ? 2 : 3;
    const auto tile = [&]<int Packets>() {
      eliminate_tile<Packets>(source + begin, source_stride, &upper(top, first),
                              &target(top, begin), first - top, stride, &target(first, begin));
    };
    if (packets == 3) {
      tile.template operator()<3>();
    } else if (packets == 2) {
      tile.template operator()<2>();
    } else {
      tile.template operator()<1>();
    }
    begin += packets * kLanes;
  }
}

/// The block on the diagonal as (unit lower) * diag(1 / scales^2) * (unit lower)'.
struct BlockFactor {
  double unit_lower[kBlock][kBlock];
  double scales[kBlock];

  void solve(RowMatrix& target, Index first, Index begin, Index end) const {
    const Index stride = target.cols();
    double* block = &target(first, 0);
    for (Index column = begin; column < end; column += kLanes) {
      Packet rows[kBlock];
      LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
        rows[row] = load(block + row * stride + column);
        LAGWISE_UNROLL for (int above = 0; above < row; ++above) {
          rows[row] = pnmadd(broadcast(unit_lower[row][above]), rows[above], rows[row]);
        }
        store(block + row * stride + column, pmul(rows[row], broadcast(scales[row])));
      }
    }
  }
};

}  // namespace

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

bool RidgeSolver::factor(const Eigen::Ref<const Matrix>& ridge) {
  for (Index offset = 0; offset < gram_band_.cols(); ++offset) {
    for (Index row = 0; row < size_ - offset; ++row) {
      system_(row, row + offset) = gram_band_(row, offset) + ridge(row, offset);
    }
  }
  for (Index first = 0; first < rows_; first += kBlock) {
    if (!factor_rows(first)) return false;
  }
  constexpr void (RidgeSolver::* kByBandwidth[])() = {
      &RidgeSolver::summarise<0>, &RidgeSolver::summarise<1>, &RidgeSolver::summarise<2>,
      &RidgeSolver::summarise<3>};
  (this->*kByBandwidth[gram_band_.cols() - 1])();
  return true;
}

bool RidgeSolver::factor_rows(Index first) {
  const Index upper_begin = first / kLanes * kLanes;
  const Index inverse_end = round_up(first + kBlock, kLanes);
  eliminate<false>(&system_(first, 0), system_.cols(), upper_, first, upper_begin, upper_.cols(),
                   upper_);

  double block[kBlock][kBlock];
  LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
    LAGWISE_UNROLL for (int column = row; column < kBlock; ++column) {
      block[row][column] = upper_(first + row, first + column);
    }
  }
  BlockFactor block_factor;
  bool positive = true;
  LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
    const double reciprocal = 1 / block[row][row];
    positive &= reciprocal > 0;
    pivots_[first + row] = block[row][row];
    block_factor.scales[row] = std::sqrt(reciprocal);
    LAGWISE_UNROLL for (int below = row + 1; below < kBlock; ++below) {
      const double multiplier = block[row][below] * reciprocal;
      block_factor.unit_lower[below][row] = multiplier;
      LAGWISE_UNROLL for (int column = below; column < kBlock; ++column) {
        block[below][column] -= multiplier * block[row][column];
      }
    }
  }

  eliminate<true>(&impulse_[rows_ - first], -1, upper_, first, 0, inverse_end, inverse_);
  if (!positive) return false;
  block_factor.solve(upper_, first, upper_begin, upper_.cols());
  block_factor.solve(inverse_, first, 0, inverse_end);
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
  explained_ = upper_.col(rows_).squaredNorm();
}

}  // namespace lagwise
