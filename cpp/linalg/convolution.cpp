#include "linalg/convolution.hpp"

#include "linalg/packet.hpp"

namespace lagwise {
namespace {

using namespace simd;

constexpr int kMostPackets = 8, kMostTaps = 4;
static_assert(kLanes <= kSlidingPadding);

/// Taps that lie a whole packet apart share their loads of the series, which are mostly unaligned
/// and would otherwise limit the speed.
template <int Packets, int Taps, int Sets>
EIGEN_ALWAYS_INLINE void add_taps(const double* series, const double* taps,
                                  Packet (&sums)[Sets][Packets]) {
  Packet weights[Taps];
  LAGWISE_UNROLL for (int tap = 0; tap < Taps; ++tap) weights[tap] = broadcast(taps[tap * kLanes]);
  LAGWISE_UNROLL for (int place = 0; place < Packets + Taps - 1; ++place) {
    Packet values = load(series + place * kLanes);
#if defined(__GNUC__) && defined(__AVX__)
    asm("" : "+v"(values));  // or the compiler loads it again for each use
#endif
    LAGWISE_UNROLL for (int tap = 0; tap < Taps; ++tap) {
      const int p = place - tap;
      if (p < 0 || p >= Packets) continue;
      sums[tap % Sets][p] = pmadd(weights[tap], values, sums[tap % Sets][p]);
    }
  }
}

template <int Packets>
void add_tile(const double* series, const double* taps, Index tap_count, double* out, Index size) {
  if constexpr (Packets > 1) {
    if (size <= (Packets - 1) * kLanes) {
      return add_tile<Packets - 1>(series, taps, tap_count, out, size);
    }
  }
  // A narrow tile needs several sets of sums to hide the latency of a multiply-add.
  constexpr int kSums = kLanes == 8 ? 14 : 9;
  constexpr int kSets = kMostTaps * Packets <= kSums ? kMostTaps : 2 * Packets <= kSums ? 2 : 1;
  Packet sets[kSets][Packets];
  LAGWISE_UNROLL for (auto& set : sets) {
    LAGWISE_UNROLL for (Packet& sum : set) sum = broadcast(0);
  }
  for (; tap_count >= kMostTaps * kLanes; tap_count -= kMostTaps * kLanes) {
    for (Index phase = 0; phase < kLanes; ++phase) {
      add_taps<Packets, kMostTaps>(series + phase, taps + phase, sets);
    }
    series += kMostTaps * kLanes;
    taps += kMostTaps * kLanes;
  }
  Index phase = 0;
  const auto finish = [&]<int Taps>() {
    for (; phase < std::min(kLanes, tap_count - (Taps - 1) * kLanes); ++phase) {
      add_taps<Packets, Taps>(series + phase, taps + phase, sets);
    }
  };
  finish.template operator()<4>();
  finish.template operator()<3>();
  finish.template operator()<2>();
  finish.template operator()<1>();

  auto& sums = sets[0];
  LAGWISE_UNROLL for (int set = 1; set < kSets; ++set) {
    LAGWISE_UNROLL for (int p = 0; p < Packets; ++p) sums[p] = padd(sums[p], sets[set][p]);
  }
  LAGWISE_UNROLL for (int p = 0; p < Packets - 1; ++p, out += kLanes, size -= kLanes) {
    store(out, padd(load(out), sums[p]));
  }
  if (size == kLanes) return store(out, padd(load(out), sums[Packets - 1]));
  double last[kLanes];
  store(last, sums[Packets - 1]);
  for (Index lane = 0; lane < size; ++lane) out[lane] += last[lane];
}

}  // namespace

void add_sliding_sums(const double* series, VectorIn taps, VectorOut out) {
  constexpr Index kTile = kMostPackets * kLanes;
  for (Index first = 0; first < out.size(); first += kTile) {
    add_tile<kMostPackets>(series + first, taps.data(), taps.size(), out.data() + first,
                           std::min(kTile, out.size() - first));
  }
}

}  // namespace lagwise
