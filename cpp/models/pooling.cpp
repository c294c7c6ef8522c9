#include "models/pooling.hpp"

namespace lagwise {

PoolingModel::PoolingModel(SiteSummaries summaries, std::shared_ptr<const Prior> of_pooled,
                           std::shared_ptr<const Prior> of_deviations)
    : sites(std::move(summaries)),
      prior(std::move(of_pooled)),
      spread_prior(std::move(of_deviations)) {
  require(prior->size() + 1 == sites.products.rows() && spread_prior->size() == sites.deviations &&
              spread_prior->order() == 0,
          "the priors do not suit the sites' summaries");
}

Layout PoolingModel::layout() const {
  Layout layout = {{"coefficients", prior->size()},
                   {"hyperparameters", prior->dimension()},
                   {"variances", prior->size()},
                   {"leverages", prior->size()},
                   {"spread_hyperparameters", spread_prior->dimension()},
                   {"spread_variances", spread_prior->size()}};
  NutsReport::describe(layout);
  return layout;
}

std::unique_ptr<Chain> PoolingModel::start_chain(Index, Index warmup, Random& random) const {
  Vector hyperparameters(prior->dimension()), spread(spread_prior->dimension());
  prior->initialise(random, hyperparameters);
  spread_prior->initialise(random, spread);
  return std::make_unique<PoolingChain>(*this, hyperparameters, spread, warmup);
}

PoolingChain::PoolingChain(const PoolingModel& model, Vector hyperparameters, Vector spread,
                           Index warmup)
    : model_(model),
      hyperparameters_(std::move(hyperparameters)),
      spread_(std::move(spread)),
      coefficients_(model.prior->size()),
      posterior_(*model.prior),
      deviations_(model.sites, *model.spread_prior),
      sampler_(*model.prior, warmup),
      spread_nuts_(spread_.size(), warmup),
      noise_(coefficients_.size()),
      leverages_(coefficients_.size()),
      spread_variances_(model.sites.deviations) {}

void PoolingChain::step(Random& random) {
  posterior_.set_products(deviations_.pooled_products(spread_));
  report_ = sampler_.transition(posterior_, hyperparameters_, random);
  model_.prior->refresh(random, hyperparameters_);
  if (!posterior_.condition(hyperparameters_)) {
    throw std::runtime_error("the sites' information is too uneven to be pooled");
  }
  posterior_.leverages(leverages_);
  random.fill_normal(noise_);
  posterior_.colour(noise_, coefficients_);

  deviations_.set_pooled(coefficients_);
  report_.diverged |= spread_nuts_.transition(deviations_, spread_, random).diverged;
  model_.spread_prior->variances(spread_, spread_variances_);
}

void PoolingChain::record(Recorder recorder) const {
  recorder << coefficients_ << hyperparameters_ << posterior_.variances() << leverages_ << spread_
           << spread_variances_;
  report_.record(recorder);
}

RowMatrix draw_deviations(const Matrix& information, const Eigen::Ref<const RowMatrix>& scores,
                          const Eigen::Ref<const RowMatrix>& variances, Random& random) {
  const Index size = information.rows();
  require(information.cols() == size && scores.cols() == size && variances.cols() == size &&
              variances.rows() == scores.rows(),
          "the site's summary and the draws do not have matching shapes");
  RowMatrix result(scores.rows(), size);
  RidgeSolver solver(size);
  Vector noise(size), precisions(size);
  for (Index draw = 0; draw < scores.rows(); ++draw) {
    solver.set_system(information, scores.row(draw).transpose());
    precisions = 1 / variances.row(draw).transpose().array().max(1e-100);
    require(solver.factor(precisions), "the site's information is not positive");
    random.fill_normal(noise);
    result.row(draw) = solver.solution() + solver.inverse_factor().transpose().lazyProduct(noise);
  }
  return result;
}

}  // namespace lagwise
