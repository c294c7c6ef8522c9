#pragma once

#include "models/effects.hpp"
#include "support/joint.hpp"

namespace lagwise::testing {

/// Four blocks: a map's intrinsic and independent effects, intercepts crossed with them, and a
/// smooth of time with two dense constraints. The map has an island, and a part with no rows.
class SomeEffects {
 public:
  struct Draw {
    Vector hyperparameters, effects, curve_hyperparameters{};
  };
  /// Curves under the default prior, whose rows alternate. The last kind plants an error: its
  /// draws ignore that prior's smoothness.
  enum class Curves { kNone, kSmooth, kRough };

  /// `miscounted` plants an error: the smooth's normaliser ignores its constraints.
  explicit SomeEffects(Index rows, bool miscounted = false, Curves curves = Curves::kNone);

  /// From the prior, by dense algebra that shares nothing with the core's.
  Draw draw(Random& random) const;
  Statistics& describe(const Draw& draw, Statistics& statistics) const;

  std::vector<EffectBlock> blocks;
  std::shared_ptr<const Effects> core;
  Matrix columns, constraints;  // of all the blocks, written out whole

 private:
  static Vector deviations(const Vector& hyperparameters);

  Matrix curve_root(const Draw& draw, Index curve) const;

  std::vector<Matrix> structures_, roots_;
  Curves curves_;
  Index curve_count_;
};

/// The covariance of a block at unit variance is root * root'.
Matrix constrained_root(const Matrix& structure, const Matrix& constraints);

SparseRows sparse(const Matrix& matrix);
Matrix dense(const SparseRows& matrix);

}  // namespace lagwise::testing
