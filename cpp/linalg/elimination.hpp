#pragma once

#include <cmath>

#include "linalg/packet.hpp"

/// The steps of a Cholesky factorisation that takes a few rows at a time, each held in registers.
/// At the sizes of lag models it is several times as fast as a general library's.
namespace lagwise::simd {

inline constexpr int kBlock = 4;  // rows eliminated together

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

/// Subtracts the first `count` rows from the block that starts at row `first`, in columns
/// [begin, end). `source` is the block's first row. A lower triangular target has nothing to
/// subtract from rows above the column.
template <bool LowerTriangular>
inline void eliminate(const double* source, Index source_stride, const RowMatrix& upper,
                      Index count, Index first, Index begin, Index end, RowMatrix& target) {
  const Index stride = target.cols();
  while (begin < end) {
    const Index top = LowerTriangular ? std::min(begin, count) : 0;
    const Index left = (end - begin) / kLanes;
    // Two or three packets keep enough sums in flight to hide the latency of a multiply-add.
    const Index packets = left == 1 ? 1 : left == 2 || left == 4 ? 2 : 3;
    const auto tile = [&]<int Packets>() {
      eliminate_tile<Packets>(source + begin, source_stride, &upper(top, first),
                              &target(top, begin), count - top, stride, &target(first, begin));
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
  double scales[kBlock], pivots[kBlock];
  bool positive = true;

  EIGEN_ALWAYS_INLINE BlockFactor(const RowMatrix& upper, Index first) {
    double block[kBlock][kBlock];
    LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
      LAGWISE_UNROLL for (int column = row; column < kBlock; ++column) {
        block[row][column] = upper(first + row, first + column);
      }
    }
    LAGWISE_UNROLL for (int row = 0; row < kBlock; ++row) {
      const double reciprocal = 1 / block[row][row];
      positive &= reciprocal > 0;
      pivots[row] = block[row][row];
      scales[row] = std::sqrt(reciprocal);
      LAGWISE_UNROLL for (int below = row + 1; below < kBlock; ++below) {
        const double multiplier = block[row][below] * reciprocal;
        unit_lower[below][row] = multiplier;
        LAGWISE_UNROLL for (int column = below; column < kBlock; ++column) {
          block[below][column] -= multiplier * block[row][column];
        }
      }
    }
  }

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

}  // namespace lagwise::simd
