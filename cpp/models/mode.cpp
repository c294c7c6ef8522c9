#include "models/mode.hpp"

#include <algorithm>
#include <utility>

#include "mcmc/peak.hpp"

namespace lagwise {
namespace {

/// Scales a step so that none of `count` entries from `first` is beyond `longest`.
void shorten(Vector& step, Index first, Index count, double longest) {
  for (const double part : step.segment(first, count)) {
    if (std::abs(part) > longest) step *= longest / std::abs(part);
  }
}

double effects_log_kernel(const Regression& regression, VectorIn hyperparameters,
                          VectorIn parameters) {
  const EffectPrior& prior = regression.effects->prior;
  Vector variances(prior.variances().size()), unused = Vector::Zero(prior.size());
  prior.variances().variances(hyperparameters, variances);
  return prior.log_kernel(prior.structure(), variances.cwiseInverse(), parameters, unused);
}

/// Moves the hyperparameters to their peak, unless they are near it. Returns whether it did.
bool move_to_peak(StandIn& stand_in, VectorIn lags, Vector& hyperparameters) {
  constexpr double kSmallestGain = 0.2;
  SparseTier& tier = *stand_in.effects;
  tier.log_density(lags);
  const Peak peak = find_peak([&](const Vector& at) { return tier.try_out(at); }, hyperparameters);
  if (!(peak.gain > kSmallestGain)) return false;
  tier.condition(hyperparameters = peak.position);
  stand_in.integrate();
  return true;
}

/// Over opposite pairs of draws from the stand-in, which have the same noise in every call.
void set_allowance(LogJoint& joint, const StandIn& stand_in, Mode& mode, const Poll& poll) {
  const Regression& regression = joint.regression();
  const Index first = regression.first_side(), count = regression.unpenalised() - first;
  if (count == 0) return;
  const Index pairs = std::clamp<Index>(1000 / first, 1, 16);
  Random random({0});
  Vector origin = Vector::Zero(regression.size()), gradient(origin.size());
  stand_in.colour(origin);
  joint.evaluate(mode.parameters, gradient);
  Vector change = -gradient;
  for (Index pair = 0; pair < pairs; ++pair) {
    Vector spread = Vector::Zero(origin.size());
    random.fill_normal(spread.head(first));
    stand_in.colour(spread);
    spread -= origin;
    for (const double sign : {1, -1}) {
      poll();
      joint.evaluate(mode.parameters + sign * spread, gradient);
      change += gradient / (2 * pairs);
    }
  }
  if (change.allFinite()) mode.allowance.segment(first, count) = change.segment(first, count);
}

/// The log joint with the effects' prior and the allowance. The gradient lacks that prior, which a
/// stand-in brings itself.
double evaluate_at(LogJoint& joint, const Mode& mode, const Vector& at, Vector& gradient) {
  const double value = joint.evaluate(at, gradient);
  if (!joint.regression().effects) return value;
  gradient += mode.allowance;
  return value + mode.allowance.dot(at) +
         effects_log_kernel(joint.regression(), mode.effect_hyperparameters, at);
}

StandIn stand_in_at(LogJoint& joint, const Mode& mode, const Poll& poll) {
  Vector gradient(mode.parameters.size());
  evaluate_at(joint, mode, mode.parameters, gradient);
  return {joint, mode.parameters, gradient, poll, mode.effect_hyperparameters};
}

}  // namespace

Mode Mode::start_of(const Regression& regression) {
  if (!regression.effects) return {regression.start, {}, {}};
  constexpr int kDraws = 32;
  const Prior& prior = regression.effects->prior.variances();
  Random random({0});
  Vector typical = Vector::Zero(prior.dimension());
  for (int draw = 0; draw < kDraws; ++draw) typical += prior.start(random) / kDraws;
  return {regression.start, typical, Vector::Zero(regression.size())};
}

Mode find_mode(LogJoint& joint, Mode mode, VectorIn lag_precisions, const Poll& poll) {
  constexpr int kMostSteps = 100, kMostHalvings = 50, kMostRounds = 25;
  constexpr double kSmallestGain = 1e-3, kSettledGain = 0.05, kLongestScalarStep = 1.5,
                   kLongestScaleStep = 10, kQuickFall = 0.1;
  const Regression& regression = joint.regression();
  const Index lags = lag_precisions.size(), scalars = std::ssize(regression.scalar_priors);
  Vector &point = mode.parameters, &hyperparameters = mode.effect_hyperparameters;
  Vector gradient(point.size());
  const auto evaluate = [&](const Vector& at) {
    poll();
    return evaluate_at(joint, mode, at, gradient) -
           0.5 * at.tail(lags).cwiseAbs2().dot(lag_precisions);
  };

  double height = evaluate(point), gain = kInfinity;
  int rounds_left = regression.effects ? kMostRounds : 0;
  // An information costs many passes over the rows, so it is kept while the gains fall quickly.
  std::optional<BorderedMatrix> information;
  for (int step = 0; step < kMostSteps; ++step) {
    if (!information && !regression.effects) information = joint.information(point, poll);
    StandIn stand_in = information ? StandIn(regression, *information, point, gradient, poll)
                                   : StandIn(joint, point, gradient, poll, hyperparameters);
    // Far from the mode, the stand-in says nothing true about the variances.
    const bool is_round = rounds_left > 0 && gain < 1 + 0.1 * regression.first_covariate();
    if (is_round) {
      const bool moved = move_to_peak(stand_in, point.tail(lags), hyperparameters);
      const bool is_settled = !moved && gain < kSettledGain && rounds_left < kMostRounds;
      rounds_left = is_settled ? 0 : rounds_left - 1;
      height = evaluate(point);
    }
    Vector change = stand_in.peak(lag_precisions) - point;
    // A scalar that overshoots lands where the likelihood is flat, and is slow to come back.
    shorten(change, regression.unpenalised() - scalars, scalars, kLongestScalarStep);
    // So is a log scale, which rises by a squared residual but falls by a half at most.
    if (regression.side_is_scale) {
      shorten(change, regression.first_side(), regression.side.covariates(), kLongestScaleStep);
    }
    double reached = evaluate(point + change);
    for (int halving = 0; !(reached >= height && gradient.allFinite()); ++halving) {
      if (halving == kMostHalvings) return mode;
      reached = evaluate(point + (change *= 0.5));
    }
    point += change;
    const double gain_before = std::exchange(gain, reached - std::exchange(height, reached));
    if (step == 0 || !(gain < kQuickFall * gain_before)) information.reset();
    if (rounds_left == 0 && (regression.effects || gain < kSmallestGain)) break;
    if (is_round) {
      set_allowance(joint, stand_in, mode, poll);
      height = evaluate(point);
    }
  }
  return mode;
}

double height_of(LogJoint& joint, const Mode& mode, const Poll& poll) {
  Vector unused(mode.parameters.size());
  double height = 0;
  if (joint.regression().effects) {
    const StandIn stand_in = stand_in_at(joint, mode, poll);
    height = stand_in.effects->log_volume() +
             effects_log_kernel(joint.regression(), mode.effect_hyperparameters, mode.parameters);
  }
  return height + joint.evaluate(mode.parameters, unused);
}

StandIn stand_in_near_mode(LogJoint& joint, Vector lag_precisions, const Poll& poll) {
  constexpr double kLoosening = 10, kLeastGain = 3;
  Mode mode = Mode::start_of(joint.regression());
  const auto expand = [&] {
    mode = find_mode(joint, mode, lag_precisions, poll);
    return stand_in_at(joint, mode, poll);
  };
  const auto tight = expand();
  bool loosened = false;
  while (tight.evidence(lag_precisions / kLoosening) >
         tight.evidence(lag_precisions) + kLeastGain) {
    lag_precisions /= kLoosening;
    loosened = true;
  }
  return loosened ? expand() : tight;
}

}  // namespace lagwise
