#pragma once

#include "linalg/constrained_cholesky.hpp"
#include "priors/prior.hpp"

namespace lagwise {

/// Effects u that add matrix * u to the mean predictor. They are normal with the precision
/// structure / variance, where constraints * u = 0.
struct EffectBlock {
  /// Lag curves side by side, each with a prior of its own, which a CurveSampler turns into the
  /// structure. They must be the last block, and its variance must be one.
  static EffectBlock of_curves(SparseRows matrix, std::vector<std::shared_ptr<const Prior>> priors);

  SparseRows matrix, structure, constraints;
  std::vector<std::shared_ptr<const Prior>> curves{};
};

/// The prior of several blocks of effects, each with one variance.
///
/// A structure may be singular, and the data need not repair it. So each constraint brings an
/// anchor: an extra unknown that is normal around one effect, and leaves the effects' own
/// distribution as it was. Given the anchors, the precision can be factored before the constraints
/// are applied. The unknowns are all the anchors, and then each block's effects.
class EffectPrior {
 public:
  /// Throws unless each block's prior is proper.
  EffectPrior(const std::vector<EffectBlock>& blocks, std::shared_ptr<const Prior> variances);

  Index size() const { return structure_.rows(); }
  Index anchors() const { return constraints_.rows(); }
  const Prior& variances() const { return *variances_; }

  /// The lower triangle of the unknowns' precision at unit variances.
  const SparseRows& structure() const { return structure_; }
  const SparseRows& constraints() const { return constraints_; }
  /// The block of each unknown.
  const Eigen::VectorXi& owners() const { return owners_; }
  /// Each block's degrees of freedom, with its anchors.
  const Vector& ranks() const { return ranks_; }

  /// The priors of any curves, whose coefficients are the last unknowns.
  const std::vector<std::shared_ptr<const Prior>>& curves() const { return curves_; }
  Index first_curve() const { return first_curve_; }
  /// Dispersed hyperparameters of them all, for a chain to start from.
  Vector start_curves(Random& random) const;

  /// Returns -u'Q u / 2 at these precisions of the blocks, and adds its gradient.
  double log_kernel(const SparseRows& structure, VectorIn precisions, VectorIn unknowns,
                    VectorOut gradient) const;

  /// A factorisation for this prior plus a matrix with the pattern of `lower`, whose first columns
  /// are the unknowns. Its `last` final columns come last.
  ConstrainedCholesky factorisation(const SparseRows& lower, Index last) const;

  /// The unknowns for these effects, with each anchor at its mean.
  Vector with_anchors(VectorIn effects) const;

 private:
  std::shared_ptr<const Prior> variances_;
  SparseRows structure_, constraints_;
  Eigen::VectorXi owners_;
  std::vector<Index> anchored_;  // the unknown that each anchor is tied to
  Vector ranks_;
  std::vector<std::shared_ptr<const Prior>> curves_;
  Index first_curve_;
};

}  // namespace lagwise
