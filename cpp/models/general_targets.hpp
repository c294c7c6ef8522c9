#pragma once

#include "mcmc/warp.hpp"
#include "models/stand_in.hpp"
#include "priors/non_centred.hpp"
#include "tiers/tiers.hpp"

/// The true posterior of a regression, in the coordinates that its samplers move in. Each starts
/// with the stand-in's u.
namespace lagwise {

/// What a chain's targets share.
struct GeneralWorkspace {
  GeneralWorkspace(const Regression& regression, const Prior& prior, const StandIn& first,
                   VectorIn hyperparameters, Index warmup,
                   const Vector& effect_hyperparameters = {});

  /// Takes (u, d) in `parameters` and leaves the parameters there. Returns the log joint, and
  /// leaves its gradient by (u, d) if that is wanted.
  double evaluate(bool with_gradient = true);

  LogJoint joint;
  Tiers tiers;  // under the stand-in
  StandIn& stand_in;
  Index others, lags;  // the sizes of u and d
  Vector parameters, gradient, slopes;
};

/// The density of (u, e) given the hyperparameters that the tiers are conditioned on, where
/// d = colour(e). Under the stand-in it is standard normal, and its log ratio to that, log W, is
/// the same function of the parameters at all hyperparameters. The last entries of u belong to the
/// likelihood's scalars, which are often far from normal, so each goes through a warp.
class WhitenedTarget final : public Target {
 public:
  explicit WhitenedTarget(GeneralWorkspace& shared, std::vector<Warp> warps = {})
      : shared_(shared), warps_(std::move(warps)) {}

  /// Fits each warp to its coordinate's density, with the others at typical values.
  void fit_warps(Random& random);

  double log_density(VectorIn position, VectorOut gradient) override;
  double value(VectorIn position, VectorOut) override { return evaluate(position, false); }

  /// Leaves (u, d) in the workspace's `parameters`.
  void colour(VectorIn position) const;

 private:
  double evaluate(VectorIn position, bool with_gradient);

  GeneralWorkspace& shared_;
  std::vector<Warp> warps_;
};

/// The density of (u, the prior's noise, hyperparameters). These coordinates suit data that say
/// little about the curve, which is where a stand-in fails.
class JointTarget final : public Target {
 public:
  JointTarget(GeneralWorkspace& shared, const Prior& prior) : shared_(shared), prior_(prior) {}

  double log_density(VectorIn position, VectorOut gradient) override;

  /// Leaves (u, d) in the workspace's `parameters`.
  void colour(VectorIn position);
  /// The position of the (u, d) that are there, with these hyperparameters.
  void locate(VectorIn hyperparameters, VectorOut position);

 private:
  GeneralWorkspace& shared_;
  NonCentred prior_;
};

}  // namespace lagwise
