#pragma once

#include <deque>

#include "tiers/hyperparameter_sampler.hpp"
#include "tiers/sparse.hpp"

namespace lagwise {

/// Moves the hyperparameters of the curves among a SparseTier's effects, in time linear in their
/// number. Each curve in turn is integrated out, given a draw of all the other coefficients, and is
/// then drawn again. The order is reversed at random, so a sweep is reversible.
class CurveSampler {
 public:
  /// `start` has each curve's hyperparameters in turn. `attach` must follow.
  CurveSampler(const EffectPrior& prior, VectorIn start, Index warmup);

  /// Gives a new tier the curves' present precisions. Its `condition` must follow, here and below.
  void attach(SparseTier& tier);

  /// `point` is a draw of the tier's coefficients and then the later ones.
  void sweep(SparseTier& tier, VectorIn point, Index sweeps, Random& random);
  /// One sweep from a draw of its own, for a tier that is conditioned and integrated.
  void sweep_given(SparseTier& tier, VectorIn later, Random& random);

  /// For a likelihood that only stands in for the true one. Where whole sweeps would seldom be
  /// accepted, it learns to move only a share of the curves.
  void undo(SparseTier& tier);
  void tune(double acceptance);

  bool diverged() const { return diverged_; }
  void record(Recorder& recorder) const {
    recorder << state_.hyperparameters << state_.variances << state_.leverages;
  }
  /// Appends the fields of `record`.
  static void describe(const EffectPrior& prior, Layout& layout);

 private:
  struct Curve {
    Curve(const Prior& prior, Index first_coefficient, Index first_hyperparameter, Index warmup);

    const Prior& prior;
    Index first, hyperparameter;  // its places in the state
    DenseTier posterior;
    HyperparameterSampler sampler;
    Matrix products;
    Vector noise;
  };
  struct State {
    Vector hyperparameters, variances, leverages;
  };

  void sweep(SparseTier& tier, Random& random);
  void isolate(Curve& curve, const SparseTier& tier);
  void keep(Curve& curve, SparseTier& tier);
  auto hyperparameters_of(const Curve& curve) {
    return state_.hyperparameters.segment(curve.hyperparameter, curve.prior.dimension());
  }

  std::deque<Curve> curves_;
  Index first_;       // of their unknowns
  SparseRows slots_;  // for each of those, where its whole row lies among the tier's inner products
  State state_, before_;
  Eigen::ArrayXd structure_before_;
  Vector point_;
  double share_ = 1;
  Index tuning_left_;
  bool diverged_ = false;
};

}  // namespace lagwise
