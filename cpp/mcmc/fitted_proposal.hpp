#pragma once

#include "mcmc/peak.hpp"
#include "mcmc/random.hpp"
#include "mcmc/warp.hpp"

namespace lagwise {

/// Metropolis proposals for a density of a few dimensions that is dear to evaluate and has no
/// gradient. Most are fresh draws, in all or some coordinates, from a fit to the density:
///
///   position = peak + axes * warps(x),   with independent Student x.
///
/// The rest are long-tailed steps in one coordinate, which reach what the fit has missed.
class FittedProposal {
 public:
  explicit FittedProposal(Index dimension);

  void fit(const LogDensity& log_density, const Vector& start);
  const Vector& centre() const { return peak_.position; }
  const Matrix& axes() const { return peak_.axes; }
  /// A draw from the fit.
  Vector draw(Random& random) const;

  /// Returns log q(from | to) - log q(to | from).
  double propose(VectorIn from, VectorOut to, Random& random);
  /// Learns from the last proposal how many coordinates to draw at once.
  void tune(double acceptance);

 private:
  double redraw(Index axis, Random& random);

  Peak peak_;
  std::vector<Warp> warps_;
  double share_ = 1;  // of the coordinates that a fresh draw replaces
  bool was_fresh_ = false;
  Vector along_;  // the position on each axis
};

}  // namespace lagwise
