#include "models/gaussian.hpp"

#include <cmath>

namespace lagwise {
namespace {

// Minus the correlation of successive draws' noise. At this size it makes posterior means more
// precise and leaves the tails as precise as with independent noise.
constexpr double kOverRelaxation = 0.5;

/// New errors mean projecting the covariates out again, at the cube of the dense ones' number. The
/// errors' parameters mix at once, so with many covariates a draw every few steps is enough.
Index error_period(const LaggedProducts& data) {
  const Index dense = data.covariates - data.shape().banded_size();
  return data.order == 0 ? 1 : std::clamp<Index>(dense / 50, 1, 4);
}

}  // namespace

GaussianModel::GaussianModel(LaggedProducts data, std::shared_ptr<const Prior> prior,
                             std::optional<InverseGamma> sigma_squared)
    : data_(std::move(data)), prior_(std::move(prior)), sigma_squared_(sigma_squared) {
  require(data_.covariates + prior_->size() + 1 == data_.shape().size(),
          "the prior needs one variance for each lag column");
}

Layout GaussianModel::layout() const {
  Layout layout = {{"covariates", data_.covariates},
                   {"coefficients", prior_->size()},
                   {"hyperparameters", prior_->dimension()},
                   {"variances", prior_->size()},
                   {"leverages", prior_->size()},
                   {"sigma", 1},
                   {"ar", data_.order}};
  NutsReport::describe(layout);
  return layout;
}

std::unique_ptr<Chain> GaussianModel::start_chain(Index, Index warmup, Random& random) const {
  GaussianState start{Vector(prior_->dimension()), std::exp(0.3 * random.normal()),
                      Vector(data_.order)};
  prior_->initialise(random, start.hyperparameters);
  for (double& partial : start.partial_autocorrelations) partial = random.uniform() - 0.5;
  return std::make_unique<GaussianChain>(*this, start, warmup);
}

GaussianChain::GaussianChain(const GaussianModel& model, const GaussianState& start, Index warmup)
    : model_(model),
      hyperparameters_(start.hyperparameters),
      errors_(model.data(), model.sigma_squared()),
      combination_(Vector::Constant(model.data().shape().size(), -1)),
      whitened_(model.data().shape()),
      projection_(whitened_, model.data().covariates),
      posterior_(model.prior()),
      sampler_(model.prior(), warmup),
      noise_(model.prior().size()),
      recorded_noise_(Vector::Zero(model.prior().size())),
      leverages_(model.prior().size()),
      autoregression_(model.data().order),
      error_period_(error_period(model.data())) {
  errors_.set(start.sigma, start.partial_autocorrelations);
  autoregression_ = errors_.coefficients();
  project_covariates();
}

void GaussianChain::step(Random& random) {
  if (steps_ > 0 && steps_ % error_period_ == 0) update_errors(random);
  posterior_.set_noise_variance(errors_.innovation_variance());
  report_ = sampler_.transition(posterior_, hyperparameters_, random);
  model_.prior().refresh(random, hyperparameters_);
  if (!posterior_.condition(hyperparameters_)) {
    throw std::runtime_error("the lag columns are collinear, and the prior cannot separate them");
  }
  posterior_.leverages(leverages_);

  random.fill_normal(noise_);
  const double carried = steps_++ > 0 ? -kOverRelaxation : 0;
  recorded_noise_ = carried * recorded_noise_ + std::sqrt(1 - square(carried)) * noise_;
  draw_coefficients(recorded_noise_, random);
}

/// Given coefficients of their own, because the recorded ones must not feed back.
void GaussianChain::update_errors(Random& random) {
  random.fill_normal(noise_);
  draw_coefficients(noise_, random);
  errors_.update(combination_, random);
  autoregression_ = errors_.coefficients();
  if (model_.data().order > 0) project_covariates();
}

void GaussianChain::project_covariates() {
  errors_.whiten(whitened_);
  projection_.compute(whitened_);
  posterior_.set_products(projection_.remainder());
}

void GaussianChain::draw_coefficients(VectorIn noise, Random& random) {
  const Index count = projection_.count(), lags = noise.size();
  posterior_.colour(noise, combination_.segment(count, lags));

  auto covariates = combination_.head(count);
  random.fill_normal(covariates);
  covariates *= std::sqrt(errors_.innovation_variance());
  covariates.noalias() -= projection_.coupling().transpose() * combination_.tail(lags + 1);
  projection_.solve_upper(covariates);
}

void GaussianChain::record(Recorder recorder) const {
  recorder << combination_.head(combination_.size() - 1) << hyperparameters_
           << posterior_.variances() << leverages_ << errors_.sigma() << autoregression_;
  report_.record(recorder);
}

}  // namespace lagwise
