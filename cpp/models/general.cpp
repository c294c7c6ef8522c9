#include "models/general.hpp"

#include "models/mode.hpp"

namespace lagwise {
namespace {

// Shares of the warm-up.
constexpr double kApproach = 0.05, kSettled = 0.08, kFirstStageEnd = 0.3, kSecondStageEnd = 0.5,
                 kLastTilt = 0.9;
constexpr Index kShortestStagedWarmup = 50;

// Rotation needs a stand-in whose proposals of hyperparameters are mostly accepted, and for which
// the mean square of the gradient of log W is small in each whitened coordinate.
// With few rows the other moves cost little more, so the limits are stricter.
constexpr double kGoodAcceptance = 0.75, kFairAcceptance = 0.5, kLargestMisfit = 2;
constexpr double kManyRows = 6500;
// Independent moves need that mean square to be small in all coordinates together, the more so
// where a pass is cheap. A chain that chooses them early gives up a better stand-in, so it allows
// only a share of the limits.
constexpr double kHighAcceptance = 0.85, kLastingAcceptance = 0.8, kSmallMisfit = 0.15,
                 kLargestTotalMisfit = 1;
constexpr double kEntriesPerRow = 20, kLagsPerEntry = 2, kManyEntries = 6e5, kEarlyShare = 0.5;
constexpr Index kFewestEarlyDraws = 8;
constexpr double kLeastAcceptance = 0.35;  // below it, the stand-in is no help with hyperparameters
constexpr double kMostRotations = 20;      // in a transition; NUTS takes about as many steps

double log_weight(const EvaluatedPoint& point) {
  return point.log_density + 0.5 * point.position.squaredNorm();
}

/// Each effect that has few events costs a typical draw some of its log W.
double footing_tolerance(const Regression& regression) {
  return 10 + std::sqrt(regression.size()) + 0.25 * regression.first_covariate();
}

/// Tries of the effects' variances may cost about as much as a pass over the rows.
double variance_budget(const Regression& regression) {
  return 1e5 + 15. * regression.observations.rows();
}

/// Where even one try is over that budget, the variances may mix more slowly than the rest.
Pace first_pace(const Regression& regression, const SparseTier& effects) {
  const Index dimension = effects.hyperparameters().size();
  if (effects.cost() > variance_budget(regression)) return {dimension, 0.5, 0.87};
  return {dimension, 1, 0.6};
}

}  // namespace

GeneralModel::GeneralModel(const Regression& regression, std::shared_ptr<const Prior> prior,
                           std::optional<Moves> moves, const Poll& poll)
    : regression_(regression), prior_(std::move(prior)), moves_(moves) {
  require(prior_->size() == regression.mean.lag_size(),
          "the prior needs one variance for each lag column");
  require(!regression.effects || moves != Moves::kJoint,
          "joint NUTS cannot sample random, spatial or long smooth effects");
  LogJoint joint(regression);
  const Vector precisions = typical_precisions(*prior_);
  first_stand_in_ = stand_in_near_mode(joint, precisions, poll);
  if (!regression.effects) return;
  first_variances_.emplace(regression.effects->prior.variances());
  first_variances_->tilt.restart(first_stand_in_->effects->variances());
  first_variances_->fit(*first_stand_in_->effects,
                        first_stand_in_->peak(precisions).tail(prior_->size()),
                        variance_budget(regression));
}

Layout GeneralModel::layout() const {
  Layout layout = {{"proposal_acceptance", 1},
                   {"data_passes", 1},
                   {"moves", 1},
                   {"covariates", regression_.mean.covariates()},
                   {"side", regression_.side.covariates()},
                   {"scalars", regression_.unpenalised() - regression_.first_scalar()}};
  Tiers::describe(*prior_, layout);
  if (regression_.effects) {
    SparseTier::describe(regression_.effects->prior, layout);
    CurveSampler::describe(regression_.effects->prior, layout);
  }
  return layout;
}

std::unique_ptr<Chain> GeneralModel::start_chain(Index, Index warmup, Random& random) const {
  Vector hyperparameters = prior_->start(random), whitened(regression_.size());
  random.fill_normal(whitened);
  const Vector of_effects = first_variances_ ? first_variances_->start(random) : Vector();
  const Vector of_curves =
      regression_.effects ? regression_.effects->prior.start_curves(random) : Vector();
  return std::make_unique<GeneralChain>(*this, hyperparameters, whitened, warmup,
                                        std::vector<Warp>(), of_effects, of_curves);
}

GeneralChain::GeneralChain(const GeneralModel& model, VectorIn hyperparameters, VectorIn whitened,
                           Index warmup, std::vector<Warp> warps,
                           const Vector& effect_hyperparameters,
                           const Vector& curve_hyperparameters)
    : model_(model),
      shared_(model.regression_, *model.prior_, *model.first_stand_in_, hyperparameters, warmup,
              effect_hyperparameters),
      whitened_target_(shared_, std::move(warps)),
      joint_target_(shared_, *model.prior_),
      joint_position_(whitened.size() + hyperparameters.size()),
      current_(whitened.size()),
      proposed_(whitened.size()),
      rotation_(whitened.size()),
      variances_(model.first_variances_),
      warmup_(warmup),
      parameter_sum_(Vector::Zero(whitened.size())),
      gradient_sum_(parameter_sum_),
      weight_sum_(Vector::Zero(model.regression_.observations.rows())),
      misfit_sum_(parameter_sum_) {
  if (variances_) pace_ = first_pace(model.regression_, *shared_.stand_in.effects);
  if (variances_ && !model.regression_.effects->prior.curves().empty()) {
    curves_.emplace(model.regression_.effects->prior, curve_hyperparameters, warmup);
    curves_->attach(*shared_.stand_in.effects);
    condition_effects();
  }
  current_.position = whitened;
  require_footing(warmup ? least_footing() : -kInfinity);
  if (warmup_ < kShortestStagedWarmup) choose(model.moves_.value_or(Moves::kWhitened));
}

/// A log W that is not far below that at the stand-in's peak.
double GeneralChain::least_footing() {
  proposed_.position.setZero();
  proposed_.evaluate(whitened_target_);
  return log_weight(proposed_) - footing_tolerance(model_.regression_);
}

/// A draw from the stand-in can land far up a wall of the true density. This draws the proposed
/// point in until its log W reaches `least`, and moves there. Returns whether it could.
bool GeneralChain::find_footing(double least) {
  constexpr int kMostHalvings = 20;
  for (int halving = 0; halving < kMostHalvings; ++halving, proposed_.position /= 2) {
    proposed_.evaluate(whitened_target_);
    if (std::isfinite(proposed_.log_density) && !(log_weight(proposed_) < least)) {
      std::swap(current_, proposed_);
      return true;
    }
  }
  return false;
}

void GeneralChain::require_footing(double least) {
  proposed_.position = current_.position;
  if (find_footing(least)) return;
  throw std::runtime_error("found no point where the posterior density is finite");
}

void GeneralChain::step(Random& random) {
  passes_ = 0;
  tiers_.refresh(random);
  if (moves_ == Moves::kJoint) {
    move_jointly(random);
    joint_target_.colour(joint_position_);
  } else {
    if (warmup_ >= kShortestStagedWarmup && iteration_ < kApproach * warmup_) {
      approach(random);
    } else if (shared_.lags > 0 || moves_ == Moves::kIndependent) {
      move_hyperparameters(random);
    }
    if (curves_) move_curves(random);
    for (Index left = pace_ ? pace_->take() : 0; left > 0; --left) {
      move_variances(random);
      if (left > 1) move_whitened(random);
    }
    move_whitened(random);
    whitened_target_.colour(current_.position);
  }
  tiers_.keep(shared_.parameters);
  if (iteration_ < warmup_) adapt(random);
}

/// Follows the stand-in unchecked. A chain that starts far from it would otherwise fit the other
/// parameters to its poor curve, and then reject every better one.
void GeneralChain::approach(Random& random) {
  tiers_.propose(random);
  tiers_.condition();
  const double least = least_footing();
  auto& noise = proposed_.position = current_.position;
  // With fresh noise, thousands of effects would lose all that the rotations have gained.
  random.fill_normal(noise.tail(variances_ ? shared_.lags : noise.size()));
  if (!find_footing(least)) tiers_.reject();
}

/// A NUTS transition is reversible under the stand-in, which leaves only W in the acceptance ratio.
void GeneralChain::move_hyperparameters(Random& random) {
  tiers_.propose(random);
  proposed_.position = current_.position;
  // Fresh noise mixes faster, but changes W more.
  if (moves_ == Moves::kIndependent) {
    random.fill_normal(proposed_.position);
  } else if (moves_ == Moves::kRotation && !variances_) {
    random.fill_normal(proposed_.position.tail(shared_.lags));
  }
  const double log_ratio =
      tiers_.dense.condition(tiers_.hyperparameters) ? weigh_proposed() : -kInfinity;
  proposal_acceptance_ = std::exp(std::min(log_ratio, 0.0));
  if (moves_ == Moves::kIndependent && tiers_.hyperparameters.size() == 0) {
    tiers_.report = {proposal_acceptance_};
  }
  if (random.accepts(log_ratio)) {
    std::swap(current_, proposed_);
  } else {
    tiers_.reject();
  }
}

/// Likewise, given the lag coefficients. The effects keep their whitened noise: fresh noise in
/// thousands of them would change W too much to be accepted.
void GeneralChain::move_variances(Random& random) {
  constexpr double kForgetting = 0.03;
  if (!variances_->transition(*shared_.stand_in.effects, lag_coefficients(), iteration_ < warmup_,
                              random))
    return;
  const bool accepted = random.accepts(weigh_effects_prior() + variances_->correction());
  variance_acceptance_ += kForgetting * (accepted - variance_acceptance_);
  accepted ? std::swap(current_, proposed_) : restore_variances();
}

/// Likewise. Until the stand-in has been made again, it follows that unless it is far out.
void GeneralChain::move_curves(Random& random) {
  SparseTier& tier = *shared_.stand_in.effects;
  curves_->sweep_given(tier, lag_coefficients(), random);
  tiers_.report.diverged |= curves_->diverged();
  double log_ratio = tier.condition(tier.hyperparameters()) ? weigh_effects_prior() : -kInfinity;
  if (iteration_ < kFirstStageEnd * warmup_) log_ratio += footing_tolerance(model_.regression_);
  if (iteration_ < warmup_) curves_->tune(std::exp(std::min(log_ratio, 0.0)));
  if (random.accepts(log_ratio)) return std::swap(current_, proposed_);
  curves_->undo(tier);
  condition_effects();
}

void GeneralChain::condition_effects() {
  SparseTier& tier = *shared_.stand_in.effects;
  require_factored(tier.condition(tier.hyperparameters()));
  tiers_.integrate();
  tiers_.condition();
}

/// From a small step that is taken back. Proposals are too long to show the slope.
void GeneralChain::learn_tilt(Random& random) {
  if (!variances_->nudge(*shared_.stand_in.effects, lag_coefficients(), random)) return;
  const double log_ratio = weigh_effects_prior() + variances_->correction();
  restore_variances();
  if (variances_->learn(log_ratio)) fit_variances();
}

/// Those of the current point. They stay in the workspace.
Eigen::Ref<const Vector> GeneralChain::lag_coefficients() {
  whitened_target_.colour(current_.position);
  return shared_.parameters.tail(shared_.lags);
}

/// The change in log W under the prior that the effects are now conditioned on.
double GeneralChain::weigh_effects_prior() {
  tiers_.integrate();
  if (!tiers_.dense.condition(tiers_.hyperparameters)) return -kInfinity;
  proposed_.position = current_.position;
  tiers_.dense.whiten(shared_.parameters.tail(shared_.lags), proposed_.position.tail(shared_.lags));
  return weigh_proposed();
}

void GeneralChain::restore_variances() {
  variances_->undo(*shared_.stand_in.effects);
  tiers_.integrate();
  tiers_.condition();
}

/// The change in log W.
double GeneralChain::weigh_proposed() {
  if (moves_ == Moves::kIndependent) {
    proposed_.log_density = whitened_target_.value(proposed_.position, proposed_.gradient);
  } else {
    proposed_.evaluate(whitened_target_);
  }
  ++passes_;
  if (!std::isfinite(proposed_.log_density)) return -kInfinity;
  return log_weight(proposed_) - log_weight(current_);
}

void GeneralChain::move_whitened(Random& random) {
  if (moves_ == Moves::kIndependent) return;  // they were drawn with the hyperparameters
  NutsReport report;
  if (moves_ == Moves::kRotation) {
    report = rotation_.transition(whitened_target_, current_, random);
    if (iteration_ < warmup_) rotation_.tune(report.acceptance);
  } else {
    report = chosen_nuts_->transition(whitened_target_, current_.position, random);
    current_.evaluate(whitened_target_);
    ++passes_;
  }
  passes_ += report.gradients;
  if (shared_.lags == 0 || tiers_.hyperparameters.size() == 0) tiers_.report = report;
  tiers_.report.diverged |= report.diverged;
}

void GeneralChain::move_jointly(Random& random) {
  auto hyperparameters = joint_position_.tail(tiers_.hyperparameters.size());
  hyperparameters = tiers_.hyperparameters;
  tiers_.report = chosen_nuts_->transition(joint_target_, joint_position_, random);
  tiers_.hyperparameters = hyperparameters;
  passes_ += tiers_.report.gradients;
  proposal_acceptance_ = 1;
  tiers_.condition();
}

void GeneralChain::adapt(Random& random) {
  const auto after = [&](double share) { return std::lround(share * warmup_); };
  if (++iteration_ == warmup_) rotation_.settle();
  if (variances_ && iteration_ < after(kLastTilt) && variance_acceptance_ < kGoodAcceptance) {
    learn_tilt(random);
  }
  if (warmup_ < kShortestStagedWarmup || iteration_ <= after(kApproach) + 1) return;

  if (pace_ && iteration_ > after(kSecondStageEnd)) {
    pace_->observe(shared_.stand_in.effects->hyperparameters());
    if (iteration_ == warmup_) pace_->settle(variance_acceptance_);
  }
  ++observed_;
  acceptance_sum_ += proposal_acceptance_;
  if (moves_ == Moves::kIndependent && !model_.moves_) review_independent_moves();
  if (moves_ == Moves::kIndependent || iteration_ > after(kSecondStageEnd)) return;
  misfit_sum_ += (current_.gradient + current_.position).cwiseAbs2();
  if (iteration_ > after(kSettled) && iteration_ <= after(kFirstStageEnd)) {
    shared_.joint.evaluate(tiers_.coefficients(), shared_.gradient);
    parameter_sum_ += tiers_.coefficients();
    gradient_sum_ += shared_.gradient;
    weight_sum_ += shared_.joint.mean_weights();
  }

  if (iteration_ == after(kSettled)) {
    const bool may_choose = !model_.moves_ && !variances_ && observed_ >= kFewestEarlyDraws;
    if (may_choose && suits_independent_moves(true)) {
      choose(Moves::kIndependent);
    }
    restart_sums();
  } else if (iteration_ == after(kFirstStageEnd)) {
    restage(random);
    restart_sums();
  } else if (iteration_ == after(kSecondStageEnd)) {
    choose(model_.moves_.value_or(best_moves()));
    restart_sums();
  }
}

/// They were chosen from a measure that can miss a long tail, in which they would stick.
void GeneralChain::review_independent_moves() {
  const double acceptance = acceptance_sum_ / observed_;
  if (iteration_ == std::lround(kSecondStageEnd * warmup_) && acceptance < kFairAcceptance) {
    choose(Moves::kWhitened);
  } else if (iteration_ == warmup_ && acceptance < kLastingAcceptance) {
    choose(Moves::kRotation);
    current_.evaluate(whitened_target_);  // for its gradient
  }
}

void GeneralChain::restart_sums() {
  observed_ = 0;
  acceptance_sum_ = 0;
  misfit_sum_.setZero();
}

void GeneralChain::restage(Random& random) {
  StandIn& stand_in = shared_.stand_in;
  // With the mean gradient, the stand-in is centred on the mean of a skewed posterior. The mean of
  // the observed curvature matters where coefficients have few rows or events each. Without
  // effects, cutting it off at zero would do more harm than the expected curvature does.
  const bool is_usable = variances_ || weight_sum_.minCoeff() >= 0;
  stand_in = StandIn(shared_.joint, parameter_sum_ / observed_, gradient_sum_ / observed_,
                     leave_if_stopped, variances_ ? stand_in.effects->hyperparameters() : Vector(),
                     is_usable ? Vector(weight_sum_.cwiseMax(0) / observed_) : Vector());
  tiers_.integrate();
  tiers_.condition();
  if (curves_) {
    curves_->attach(*stand_in.effects);
    condition_effects();
  }
  if (variances_) {
    variances_->tilt.restart(stand_in.effects->variances());
    fit_variances();
  }
  whitened_target_.fit_warps(random);
  require_footing(least_footing());
  rotation_.settle();
}

void GeneralChain::fit_variances() {
  variances_->fit(*shared_.stand_in.effects, tiers_.coefficients().tail(shared_.lags),
                  variance_budget(model_.regression_));
}

/// The variance of log W is at most the mean square of its gradient, and usually under half of it.
/// Much of that in one coordinate is the sign of a long tail, unless a warp has seen to it.
bool GeneralChain::suits_independent_moves(bool is_early) const {
  const Regression& regression = model_.regression_;
  const double entries =
      kEntriesPerRow * regression.observations.rows() +
      regression.mean.covariate_product().entries() +
      (regression.effects ? regression.effects->entries() : 0) +
      regression.observations.rows() * regression.mean.lag_size() / kLagsPerEntry;
  Vector misfits = misfit_sum_ / (observed_ * (is_early ? kEarlyShare : 1));
  const double total = misfits.sum();
  const Index warped = is_early ? 0 : std::ssize(regression.scalar_priors);
  misfits.segment(shared_.others - warped, warped).setZero();
  return acceptance_sum_ > kHighAcceptance * observed_ &&
         total < kLargestTotalMisfit * std::min(entries / kManyEntries, 1.0) &&
         misfits.maxCoeff() < kSmallMisfit;
}

Moves GeneralChain::best_moves() const {
  if (suits_independent_moves(false)) return Moves::kIndependent;
  // Among many effects some always fit badly, so there the rotations are judged by their cost.
  if (variances_) {
    return rotation_.steps_per_transition() < kMostRotations ? Moves::kRotation : Moves::kWhitened;
  }
  const double misfit = misfit_sum_.lpNorm<Eigen::Infinity>() / observed_;
  const double acceptance = acceptance_sum_ / observed_;
  if (acceptance < kLeastAcceptance) return Moves::kJoint;
  const double length = std::min(model_.regression_.observations.rows() / kManyRows, 1.0);
  const bool fits = misfit <= length * kLargestMisfit &&
                    acceptance >= std::lerp(kGoodAcceptance, kFairAcceptance, length);
  return fits ? Moves::kRotation : Moves::kWhitened;
}

void GeneralChain::choose(Moves moves) {
  moves_ = moves;
  const Index left = warmup_ - iteration_;
  if (moves == Moves::kWhitened) {
    chosen_nuts_.emplace(current_.position.size(), left);
  } else if (moves == Moves::kJoint) {
    chosen_nuts_.emplace(joint_position_.size(), left);
    whitened_target_.colour(current_.position);
    joint_target_.locate(tiers_.hyperparameters, joint_position_);
  }
}

void GeneralChain::record(Recorder recorder) const {
  tiers_.write(recorder << proposal_acceptance_ << static_cast<double>(passes_)
                        << static_cast<double>(moves_));
  if (curves_) curves_->record(recorder);
}

}  // namespace lagwise
