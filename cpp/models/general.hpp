#pragma once

#include "mcmc/pace.hpp"
#include "mcmc/rotation.hpp"
#include "models/general_targets.hpp"
#include "tiers/curve_sampler.hpp"
#include "tiers/variance_sampler.hpp"

namespace lagwise {

/// How a chain moves. Each kind leaves the true posterior unchanged. Each of the first three copes
/// with a poorer stand-in than the one before, at a greater cost. The last needs the best.
enum class Moves {
  kRotation,    // hyperparameters proposed under the stand-in, then the rest by rotation
  kWhitened,    // the same proposal, then the rest by NUTS
  kJoint,       // NUTS over all the parameters at once
  kIndependent  // the same proposal with the rest drawn afresh, judged in a pass with no gradient
};

/// A lag model with any likelihood, sampled exactly with the help of a Gaussian stand-in.
class GeneralModel final : public Model {
 public:
  /// Without `moves`, each chain chooses its own in warm-up.
  GeneralModel(const Regression& regression, std::shared_ptr<const Prior> prior,
               std::optional<Moves> moves, const Poll& poll);

  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

  const StandIn& first_stand_in() const { return *first_stand_in_; }

 private:
  friend class GeneralChain;

  const Regression& regression_;
  std::shared_ptr<const Prior> prior_;
  std::optional<Moves> moves_;
  std::optional<StandIn> first_stand_in_;
  std::optional<VarianceSampler> first_variances_;  // of the effects, fitted to that stand-in
};

/// Warm-up has three stages. The first uses the stand-in that was made at the mode, and ends by
/// making another from its draws. The second judges that one and ends by choosing the moves, which
/// the third tunes. If the first stand-in is all but exact, the chain keeps it and chooses early.
class GeneralChain final : public Chain {
 public:
  /// `whitened` is (u, e). It is shrunk towards zero only if the density there is not finite.
  GeneralChain(const GeneralModel& model, VectorIn hyperparameters, VectorIn whitened, Index warmup,
               std::vector<Warp> warps = {}, const Vector& effect_hyperparameters = {},
               const Vector& curve_hyperparameters = {});

  void step(Random& random) override;
  void record(Recorder recorder) const override;

  const Tiers& tiers() const { return tiers_; }
  /// Only with effects.
  Tilt& tilt() { return variances_->tilt; }

 private:
  double least_footing();
  bool find_footing(double least);
  void require_footing(double least);
  void approach(Random& random);
  void move_hyperparameters(Random& random);
  void move_variances(Random& random);
  void move_curves(Random& random);
  void condition_effects();
  void learn_tilt(Random& random);
  Eigen::Ref<const Vector> lag_coefficients();
  double weigh_effects_prior();
  void restore_variances();
  double weigh_proposed();
  void move_whitened(Random& random);
  void move_jointly(Random& random);
  void adapt(Random& random);
  void restage(Random& random);
  void fit_variances();
  bool suits_independent_moves(bool is_early) const;
  void review_independent_moves();
  void restart_sums();
  Moves best_moves() const;
  void choose(Moves moves);

  const GeneralModel& model_;
  GeneralWorkspace shared_;
  Tiers& tiers_ = shared_.tiers;
  WhitenedTarget whitened_target_;
  JointTarget joint_target_;

  Vector joint_position_;
  EvaluatedPoint current_, proposed_;

  Moves moves_ = Moves::kRotation;
  RotationSampler rotation_;
  std::optional<Nuts> chosen_nuts_;
  std::optional<VarianceSampler> variances_;
  std::optional<Pace> pace_;  // of their moves
  std::optional<CurveSampler> curves_;

  Index warmup_, iteration_ = 0;
  Index observed_ = 0;  // the draws of this stage that are in the sums below
  Vector parameter_sum_, gradient_sum_, weight_sum_, misfit_sum_;
  double acceptance_sum_ = 0;

  double proposal_acceptance_ = 1;
  double variance_acceptance_ = 1;  // a running mean
  Index passes_ = 0;
};

}  // namespace lagwise
