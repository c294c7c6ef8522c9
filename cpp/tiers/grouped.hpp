#pragma once

#include <vector>

#include "mcmc/nuts.hpp"
#include "priors/prior.hpp"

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
  Index deviations, coefficients;                          // the lengths of u and of m_i
};

/// The posterior of the hyperparameters of the deviations' prior, given the pooled coefficients,
/// with every site's deviations integrated out. Its time is linear in the sites.
class SiteDeviations final : public Target {
 public:
  SiteDeviations(const SiteSummaries& sites, const Prior& prior);

  void set_pooled(VectorIn coefficients);
  double log_density(VectorIn hyperparameters, VectorOut gradient) override;

  /// [S s; s' *] of the pooled coefficients, with the deviations integrated out.
  const Matrix& pooled_products(VectorIn hyperparameters);

  const Vector& variances() const { return variances_; }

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
  Vector variances_, precisions_, slopes_;
  std::vector<Block> scores_;  // c - C m
  std::vector<Lanes> lower_;   // L by rows, with its diagonal inverted
  std::vector<Lanes> solved_, column_;
  Block moments_;
  Matrix whitened_, products_;
};

}  // namespace lagwise
