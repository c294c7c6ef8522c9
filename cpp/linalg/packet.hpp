#pragma once

#include "linalg/types.hpp"

/// Eigen's widest vector of doubles for the instruction set being compiled, so that a hand-tiled
/// kernel is written once.
namespace lagwise::simd {

using Packet = Eigen::internal::packet_traits<double>::type;
inline constexpr Index kLanes = Eigen::internal::packet_traits<double>::size;

inline Packet load(const double* from) { return Eigen::internal::ploadu<Packet>(from); }
inline Packet broadcast(double value) { return Eigen::internal::pset1<Packet>(value); }
inline void store(double* to, const Packet& value) { Eigen::internal::pstoreu(to, value); }

using Eigen::internal::padd;    // a + b
using Eigen::internal::pmadd;   // a * b + c
using Eigen::internal::pmul;    // a * b
using Eigen::internal::pnmadd;  // c - a * b
using Eigen::internal::predux;  // the sum of the lanes

inline Index round_up(Index value, Index multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace lagwise::simd

// Accumulators stay in registers only if the loops over them are unrolled.
#if defined(__GNUC__)
#define LAGWISE_UNROLL _Pragma("GCC unroll 16")
#else
#define LAGWISE_UNROLL
#endif
