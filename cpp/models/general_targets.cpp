#include "models/general_targets.hpp"

namespace lagwise {

GeneralWorkspace::GeneralWorkspace(const Regression& regression, const Prior& prior,
                                   const StandIn& first, VectorIn hyperparameters, Index warmup,
                                   const Vector& effect_hyperparameters)
    : joint(regression),
      tiers(prior, hyperparameters, warmup),
      stand_in(tiers.add(std::make_unique<StandIn>(first))),
      others(regression.unpenalised()),
      lags(prior.size()),
      parameters(regression.size()),
      gradient(regression.size()),
      slopes(lags) {
  if (effect_hyperparameters.size())
    require_factored(stand_in.effects->condition(effect_hyperparameters));
  tiers.integrate();
  tiers.condition();
}

double GeneralWorkspace::evaluate(bool with_gradient) {
  tiers.colour(parameters);
  double value =
      with_gradient ? joint.evaluate(parameters, gradient) : joint.value(parameters, gradient);
  if (stand_in.effects) value += stand_in.effect_terms(parameters, gradient);
  if (!with_gradient) return value;
  tiers.pull_back(gradient);
  return std::isfinite(gradient.sum()) ? value : -kInfinity;
}

void WhitenedTarget::fit_warps(Random& random) {
  warps_.assign(shared_.joint.regression().scalar_priors.size(), {});
  Vector typical(shared_.parameters.size()), position(typical.size());
  random.fill_normal(typical);
  typical.segment(shared_.others - std::ssize(warps_), std::ssize(warps_)).setZero();
  for (Index place = shared_.others - std::ssize(warps_); Warp& warp : warps_) {
    warp = Warp::to_match([&](double value) {
      double mean = 0;
      for (const double sign : {1, -1}) {  // opposite points cancel the chance in their cross terms
        leave_if_stopped();
        position = sign * typical;
        position[place] = value;
        mean += 0.5 * evaluate(position, false);
      }
      return mean;
    });
    ++place;
  }
}

void WhitenedTarget::colour(VectorIn position) const {
  shared_.parameters.head(shared_.others) = position.head(shared_.others);
  for (Index place = shared_.others - std::ssize(warps_); const Warp& warp : warps_) {
    shared_.parameters[place] = warp(position[place]).value;
    ++place;
  }
  shared_.tiers.dense.colour(position.tail(shared_.lags), shared_.parameters.tail(shared_.lags));
}

double WhitenedTarget::evaluate(VectorIn position, bool with_gradient) {
  const auto coefficients = shared_.parameters.tail(shared_.lags);
  colour(position);
  double total = shared_.evaluate(with_gradient);
  shared_.stand_in.lag_slopes(coefficients, shared_.slopes);
  total -= shared_.stand_in.lag_value(coefficients, shared_.slopes) +
           0.5 * position.tail(shared_.lags).squaredNorm();
  for (Index place = shared_.others - std::ssize(warps_); const Warp& warp : warps_) {
    total += std::log(warp(position[place++]).slope);
  }
  return total;
}

double WhitenedTarget::log_density(VectorIn position, VectorOut gradient) {
  const Index others = shared_.others, lags = shared_.lags;
  const double total = evaluate(position, true);
  gradient.head(others) = shared_.gradient.head(others);
  for (Index place = others - std::ssize(warps_); const Warp& warp : warps_) {
    const Warp::Image image = warp(position[place]);
    gradient[place] = gradient[place] * image.slope + image.curvature / image.slope;
    ++place;
  }
  shared_.slopes = shared_.gradient.tail(lags) - shared_.slopes;
  shared_.tiers.dense.pull_back(shared_.slopes, gradient.tail(lags));
  gradient.tail(lags) -= position.tail(lags);
  return total;
}

void JointTarget::colour(VectorIn position) {
  const Index others = shared_.others, lags = shared_.lags;
  shared_.parameters.head(others) = position.head(others);
  prior_.colour(position.tail(position.size() - others - lags), position.segment(others, lags),
                shared_.parameters.tail(lags));
}

void JointTarget::locate(VectorIn hyperparameters, VectorOut position) {
  constexpr double kLargestNoise = 8;
  position << shared_.parameters, hyperparameters;
  auto noise = position.segment(shared_.others, shared_.lags);
  prior_.whiten(hyperparameters, shared_.parameters.tail(shared_.lags), noise);
  // Where a variance all but vanishes, rounding has replaced the noise.
  for (double& value : noise) value = std::abs(value) < kLargestNoise ? value : 0;
}

double JointTarget::log_density(VectorIn position, VectorOut gradient) {
  const Index others = shared_.others, lags = shared_.lags, rest = position.size() - others - lags;
  colour(position);
  const double value = shared_.evaluate();
  gradient.head(others) = shared_.gradient.head(others);
  return value + prior_.log_density(position.tail(rest), position.segment(others, lags),
                                    shared_.gradient.tail(lags), gradient.tail(rest),
                                    gradient.segment(others, lags));
}

}  // namespace lagwise
