#include "models/gaussian.hpp"

#include <algorithm>

namespace lagwise {
namespace {

// Minus the correlation of successive draws' noise. At this size it makes posterior means more
// precise and leaves the tails as precise as with independent noise.
constexpr double kOverRelaxation = 0.5;

// When, as shares of the warm-up, the proposals of the effects' variances are fitted.
constexpr double kFits[] = {0.01, 0.05, 0.2, 0.6};
constexpr double kVarianceBudget = 6e4;  // for tries of the variances, in multiplications a step
constexpr double kCostOfStep = 6e3;      // of a step's other moves, for a short curve

/// New errors or variances mean integrating the covariates and the effects out again. They mix
/// quickly, so where that is dear a draw every few steps is enough.
Index error_period(const LaggedProducts& data, const SparseTier* effects) {
  if (effects) return std::clamp<Index>(std::lround(effects->cost() / kCostOfStep), 1, 3);
  const Index dense = data.covariates - data.shape().banded_size();
  return data.order == 0 ? 1 : std::clamp<Index>(dense / 50, 1, 4);
}

}  // namespace

GaussianModel::GaussianModel(LaggedProducts data, std::shared_ptr<const Prior> prior,
                             std::optional<InverseGamma> sigma_squared)
    : data_(std::move(data)), prior_(std::move(prior)), sigma_squared_(sigma_squared) {
  require(prior_->size() == data_.lags, "the prior needs one variance for each lag column");
}

Layout GaussianModel::layout() const {
  Layout layout = {{"sigma", 1}, {"ar", data_.order}, {"covariates", data_.covariates}};
  Tiers::describe(*prior_, layout);
  if (data_.effects) {
    SparseTier::describe(data_.effects->prior, layout);
    CurveSampler::describe(data_.effects->prior, layout);
  }
  return layout;
}

std::unique_ptr<Chain> GaussianModel::start_chain(Index, Index warmup, Random& random) const {
  GaussianState start{{}, std::exp(0.3 * random.normal()), Vector(data_.order)};
  start.hyperparameters = prior_->start(random);
  for (double& partial : start.partial_autocorrelations) partial = random.uniform() - 0.5;
  if (data_.effects) {
    start.effect_hyperparameters = data_.effects->prior.variances().start(random);
    start.curve_hyperparameters = data_.effects->prior.start_curves(random);
  }
  return std::make_unique<GaussianChain>(*this, start, warmup);
}

GaussianChain::GaussianChain(const GaussianModel& model, const GaussianState& start, Index warmup)
    : data_(model.data_),
      errors_(data_, model.sigma_squared_),
      whitened_(data_.shape()),
      tiers_(*model.prior_, start.hyperparameters, warmup),
      noise_(model.prior_->size()),
      recorded_noise_(Vector::Zero(noise_.size())),
      warmup_(warmup) {
  errors_.set(start.sigma, start.partial_autocorrelations);
  if (data_.effects) {
    const EffectPrior& prior = data_.effects->prior;
    effects_ = &tiers_.add(std::make_unique<SparseTier>(prior, data_.pieces[0].with_effects));
    variances_.emplace(prior.variances());
  } else {
    tiers_.add(std::make_unique<FixedTier>(whitened_, data_.covariates));
  }
  period_ = error_period(data_, effects_);
  if (effects_) {
    whiten_effects();
    if (!data_.effects->prior.curves().empty()) {
      curves_.emplace(data_.effects->prior, start.curve_hyperparameters,
                      (std::max<Index>(warmup, 1) - 1) / period_ * period_);
      curves_->attach(*effects_);
    }
    require_factored(effects_->condition(start.effect_hyperparameters));
  }
  integrate();
}

void GaussianChain::step(Random& random) {
  if (steps_ > 0 && steps_ % period_ == 0) {
    tiers_.draw(random);  // afresh, because the recorded coefficients must not feed back
    errors_.update(tiers_.combination(), random);
    if (effects_) move_variances(random);
    if (data_.order > 0 || effects_) integrate();
  }
  tiers_.dense.set_noise_variance(errors_.innovation_variance());
  tiers_.move(random);
  if (curves_) tiers_.report.diverged |= curves_->diverged();

  random.fill_normal(noise_);
  const double carried = steps_++ > 0 ? -kOverRelaxation : 0;
  recorded_noise_ = carried * recorded_noise_ + std::sqrt(1 - square(carried)) * noise_;
  tiers_.draw(recorded_noise_, /*with_moves=*/false, random);
}

void GaussianChain::integrate() {
  autoregression_ = errors_.coefficients();
  if (!effects_) errors_.whiten(whitened_);
  tiers_.integrate();
}

void GaussianChain::whiten_effects() {
  errors_.whiten(effects_->products);
  effects_->noise_variance = errors_.innovation_variance();
}

void GaussianChain::move_variances(Random& random) {
  whiten_effects();
  if (curves_) curves_->sweep(*effects_, tiers_.coefficients(), period_, random);
  require_factored(effects_->condition(effects_->hyperparameters()));
  const auto lags = tiers_.coefficients().tail(data_.lags);
  const auto is_due = [&](double share) {
    return steps_ == period_ * std::ceil(share * warmup_ / period_);
  };
  if (std::ranges::any_of(kFits, is_due)) {
    variances_->fit(*effects_, lags, kVarianceBudget * period_);
  }
  variances_->transition(*effects_, lags, steps_ < warmup_, random);
}

void GaussianChain::record(Recorder recorder) const {
  tiers_.write(recorder << errors_.sigma() << autoregression_);
  if (curves_) curves_->record(recorder);
}

}  // namespace lagwise
