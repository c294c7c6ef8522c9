#include "models/general.hpp"

namespace lagwise {
namespace {

// Shares of the warm-up.
constexpr double kApproach = 0.05, kSettled = 0.08, kFirstStageEnd = 0.3, kSecondStageEnd = 0.5;
constexpr Index kShortestStagedWarmup = 50;

// Rotation needs a stand-in whose proposals of hyperparameters are mostly accepted, and for which
// the mean square of the gradient of log W is small in each whitened coordinate.
// With few rows the other moves cost little more, so the limit is stricter.
constexpr double kGoodAcceptance = 0.75, kLargestMisfit = 2, kMisfitPerRow = 3e-4;
constexpr double kLeastAcceptance = 0.35;  // below it, the stand-in is no help with hyperparameters

double log_weight(const EvaluatedPoint& point) {
  return point.log_density + 0.5 * point.position.squaredNorm();
}

double footing_tolerance(Index parameters) { return 10 + std::sqrt(parameters); }

/// A ridge about as loose as the prior is where chains start.
Vector first_precisions(const Prior& prior) {
  constexpr int kDraws = 32;
  Random random({0});
  NonCentred non_centred(prior);
  Vector hyperparameters(prior.dimension()), noise(prior.size()), coefficients(prior.size());
  Vector mean = Vector::Constant(prior.size(), 1 / square(prior.size() + 1.0));
  for (int draw = 0; draw < kDraws; ++draw) {
    prior.initialise(random, hyperparameters);
    random.fill_normal(noise);
    non_centred.colour(hyperparameters, noise, coefficients);
    mean += coefficients.cwiseAbs2() / kDraws;
  }
  return mean.cwiseInverse();
}

}  // namespace

GeneralModel::GeneralModel(const Regression& regression, std::shared_ptr<const Prior> prior,
                           std::optional<Moves> moves, const Poll& poll)
    : regression_(regression), prior_(std::move(prior)), moves_(moves) {
  require(prior_->size() == regression.mean.lag_size(),
          "the prior needs one variance for each lag column");
  LogJoint joint(regression);
  first_stand_in_ = stand_in_near_mode(joint, first_precisions(*prior_), poll);
}

Layout GeneralModel::layout() const {
  Layout layout = {{"proposal_acceptance", 1},
                   {"data_passes", 1},
                   {"moves", 1},
                   {"covariates", regression_.mean.covariates()},
                   {"side", regression_.side.covariates()},
                   {"scalars", regression_.unpenalised() - regression_.first_scalar()}};
  Tiers::describe(*prior_, layout);
  return layout;
}

std::unique_ptr<Chain> GeneralModel::start_chain(Index, Index warmup, Random& random) const {
  Vector hyperparameters = prior_->start(random), whitened(regression_.size());
  random.fill_normal(whitened);
  return std::make_unique<GeneralChain>(*this, hyperparameters, whitened, warmup);
}

GeneralChain::GeneralChain(const GeneralModel& model, VectorIn hyperparameters, VectorIn whitened,
                           Index warmup, std::vector<Warp> warps)
    : model_(model),
      shared_(model.regression_, *model.prior_, *model.first_stand_in_, hyperparameters, warmup),
      whitened_target_(shared_, std::move(warps)),
      joint_target_(shared_, *model.prior_),
      joint_position_(whitened.size() + hyperparameters.size()),
      current_(whitened.size()),
      proposed_(whitened.size()),
      rotation_(whitened.size()),
      warmup_(warmup),
      parameter_sum_(Vector::Zero(whitened.size())),
      gradient_sum_(parameter_sum_),
      misfit_sum_(parameter_sum_) {
  current_.position = whitened;
  find_footing(warmup ? footing_tolerance(whitened.size()) : kInfinity);
  if (warmup_ < kShortestStagedWarmup) choose(model.moves_.value_or(Moves::kWhitened));
}

/// A draw from the stand-in can land far up a wall of the true density. This draws it in until its
/// log W is within `tolerance` of that at the stand-in's peak.
void GeneralChain::find_footing(double tolerance) {
  constexpr int kMostHalvings = 20;
  proposed_.position.setZero();
  proposed_.evaluate(whitened_target_);
  for (int halving = 0; halving < kMostHalvings; ++halving, current_.position /= 2) {
    current_.evaluate(whitened_target_);
    if (std::isfinite(current_.log_density) &&
        !(log_weight(current_) < log_weight(proposed_) - tolerance)) {
      return;
    }
  }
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
    } else if (shared_.lags > 0) {
      move_hyperparameters(random);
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
  random.fill_normal(current_.position);
  find_footing(footing_tolerance(current_.position.size()));
}

/// A NUTS transition is reversible under the stand-in, which leaves only W in the acceptance ratio.
void GeneralChain::move_hyperparameters(Random& random) {
  tiers_.propose(random);
  proposed_.position = current_.position;
  // Fresh noise mixes faster, but changes W more.
  if (moves_ == Moves::kRotation) random.fill_normal(proposed_.position.tail(shared_.lags));
  double log_ratio = -kInfinity;
  if (tiers_.dense.condition(tiers_.hyperparameters)) {
    proposed_.evaluate(whitened_target_);
    ++passes_;
    if (std::isfinite(proposed_.log_density)) {
      log_ratio = log_weight(proposed_) - log_weight(current_);
    }
  }
  proposal_acceptance_ = std::exp(std::min(log_ratio, 0.0));
  if (random.accepts(log_ratio)) {
    std::swap(current_, proposed_);
  } else {
    tiers_.reject();
  }
}

void GeneralChain::move_whitened(Random& random) {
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
  if (warmup_ < kShortestStagedWarmup || iteration_ <= after(kSettled)) return;

  ++observed_;
  if (iteration_ <= after(kFirstStageEnd)) {
    shared_.joint.evaluate(tiers_.coefficients(), shared_.gradient);
    parameter_sum_ += tiers_.coefficients();
    gradient_sum_ += shared_.gradient;
  } else if (iteration_ <= after(kSecondStageEnd)) {
    misfit_sum_ += (current_.gradient + current_.position).cwiseAbs2();
    acceptance_sum_ += proposal_acceptance_;
  }

  if (iteration_ == after(kFirstStageEnd)) {
    // With the mean gradient, the stand-in is centred on the mean of a skewed posterior.
    shared_.stand_in = StandIn(shared_.joint, parameter_sum_ / observed_, gradient_sum_ / observed_,
                               leave_if_stopped);
    tiers_.integrate();
    tiers_.condition();
    whitened_target_.fit_warps(random);
    find_footing(footing_tolerance(current_.position.size()));
    rotation_.settle();
    observed_ = 0;
  } else if (iteration_ == after(kSecondStageEnd)) {
    const double misfit = misfit_sum_.lpNorm<Eigen::Infinity>() / observed_;
    const double acceptance = acceptance_sum_ / observed_;
    Moves best = Moves::kRotation;
    const double allowed =
        std::min(model_.regression_.observations.rows() * kMisfitPerRow, kLargestMisfit);
    if (misfit > allowed || acceptance < kGoodAcceptance) best = Moves::kWhitened;
    if (acceptance < kLeastAcceptance) best = Moves::kJoint;
    choose(model_.moves_.value_or(best));
  }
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
  tiers_.record(recorder << proposal_acceptance_ << static_cast<double>(passes_)
                         << static_cast<double>(moves_));
}

}  // namespace lagwise
