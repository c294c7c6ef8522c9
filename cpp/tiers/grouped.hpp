#pragma once

#include "mcmc/nuts.hpp"
#include "priors/prior.hpp"
#include "tiers/tier.hpp"

namespace lagwise {

/// What the sites' data say. Site i has the coefficients m_i = sum_p predictors(i, p) d_p, which
/// the pooled coefficients d give it, and its own deviations u. Its log likelihood is
///   (a quadratic in m_i) + u'(c_i - C_i m_i) - u'A_i u / 2.
/// Sites are stored side by side, so that each vector instruction works on several.
struct SiteSummaries {
  static constexpr Index kLanes = 16;  // more than one vector, to hide the latency of the sums
  using Lanes = Eigen::Array<double, kLanes, 1>;
  using Block = Eigen::Array<double, kLanes, Eigen::Dynamic>;

  /// `products` is [S s; s' *] of d: the sum of those quadratics. The others have a row for each
  /// site, and hold A_i and [C_i c_i] column by column.
  SiteSummaries(Matrix products, const Eigen::Ref<const RowMatrix>& predictors,
                const Eigen::Ref<const RowMatrix>& informations,
                const Eigen::Ref<const RowMatrix>& couplings);

  Matrix products;
  std::vector<Block> predictors, informations, couplings;  // zero past the last site
  Index count, deviations, coefficients;  // the number of sites, and the lengths of u and of m_i
};

/// The sites' deviations, in time linear in the sites. It keeps none of them: draw_deviations draws
/// those that are asked for. As a target, it is the posterior of their prior's hyperparameters.
class GroupedTier final : public Tier, public Target {
 public:
  GroupedTier(const SiteSummaries& sites, const Prior& prior, VectorIn start, Index warmup);

  const Matrix& integrate() override;
  bool move(VectorIn later, Random& random) override;
  void record(Recorder& recorder) const override { recorder << hyperparameters_ << variances_; }

  /// The parts of `move`, between which a site's m_i can gain some of the deviations.
  void set_pooled(VectorIn coefficients);
  void add_to_mean(Index site, VectorIn deviations);
  bool move_variances(Random& random);

  const Vector& precisions() const { return precisions_; }
  const std::vector<SiteSummaries::Block>& scores() const { return scores_; }
  double log_density(VectorIn hyperparameters, VectorOut gradient) override;

 private:
  using Lanes = SiteSummaries::Lanes;
  using Block = SiteSummaries::Block;

  void set_variances(VectorIn hyperparameters);
  /// Factors A + diag(1 / variances) as L L', and returns log|I + diag(variances) A|.
  Lanes factor(const Block& information);
  /// Overwrites the entries of x from `first` on with L^-1 x, where those before it are zero.
  void solve(Lanes* x, Index first) const;

  const SiteSummaries& sites_;
  const Prior& prior_;
  Nuts nuts_;
  Vector hyperparameters_, variances_, precisions_, slopes_;
  std::vector<Block> scores_;  // c - C m
  std::vector<Lanes> lower_;   // L by rows, with its diagonal inverted
  std::vector<Lanes> solved_, column_;
  Block moments_;
  Matrix whitened_, products_;
};

/// One site's deviations, given its A. The others have a row for each draw: of c - C m, and of the
/// deviations' prior variances.
RowMatrix draw_deviations(const Matrix& information, const Eigen::Ref<const RowMatrix>& scores,
                          const Eigen::Ref<const RowMatrix>& variances, Random& random);

}  // namespace lagwise
