#pragma once

#include "linalg/picks.hpp"
#include "models/covariate_product.hpp"
#include "priors/effect_prior.hpp"

namespace lagwise {

/// The columns Z and the prior of a model's random, spatial and long smooth effects. Z has a column
/// for each of the prior's unknowns. A block seldom has many distinct rows, so a product with Z
/// works those out once, and each row of the data then picks its own.
class Effects {
 public:
  Effects(const std::vector<EffectBlock>& blocks, std::shared_ptr<const Prior> variances,
          Index rows);

  Index size() const { return prior.size(); }
  Index workspace_size() const { return distinct_.rows() + packed_->workspace_size(); }

  /// How many numbers a product reads.
  Index entries() const { return packed_->entries(); }

  /// out += Z * unknowns.
  void add_to(VectorIn unknowns, VectorOut out, VectorOut workspace) const;
  /// out = Z' * scores.
  void pull_back(VectorIn scores, VectorOut out, VectorOut workspace) const;

  /// [Z, covariates], as the product of these two.
  struct Factors {
    SparseRows picks, distinct;
  };
  Factors beside(const SparseRows& covariates) const;

  EffectPrior prior;

 private:
  SparseRows distinct_;
  std::optional<CovariateProduct> packed_;  // the same
  std::vector<Picks> picks_;  // a row of Z is the sum of the distinct rows that these pick
};

}  // namespace lagwise
