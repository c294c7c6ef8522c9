#pragma once

#include "models/hyperparameter_sampler.hpp"
#include "models/site_deviations.hpp"

namespace lagwise {

/// A hierarchical model of many sites' coefficients. No iteration draws or stores the sites'
/// deviations: draw_deviations does that afterwards, for the sites that are asked for.
struct PoolingModel final : Model {
  PoolingModel(SiteSummaries summaries, std::shared_ptr<const Prior> of_pooled,
               std::shared_ptr<const Prior> of_deviations);

  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

  SiteSummaries sites;
  std::shared_ptr<const Prior> prior, spread_prior;
};

/// Each step moves the pooled curves' hyperparameters with all coefficients integrated out, draws
/// the pooled coefficients exactly, and then moves the hyperparameters of the spread.
class PoolingChain final : public Chain {
 public:
  PoolingChain(const PoolingModel& model, Vector hyperparameters, Vector spread, Index warmup);

  void step(Random& random) override;
  void record(Recorder recorder) const override;

 private:
  const PoolingModel& model_;
  Vector hyperparameters_, spread_, coefficients_;

  CollapsedPosterior posterior_;
  SiteDeviations deviations_;
  HyperparameterSampler sampler_;
  Nuts spread_nuts_;
  NutsReport report_;
  Vector noise_, leverages_, spread_variances_;
};

/// One site's deviations, given its A. The others have a row for each draw: of c - C m, and of the
/// deviations' prior variances.
RowMatrix draw_deviations(const Matrix& information, const Eigen::Ref<const RowMatrix>& scores,
                          const Eigen::Ref<const RowMatrix>& variances, Random& random);

}  // namespace lagwise
