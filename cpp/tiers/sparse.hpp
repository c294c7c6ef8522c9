#pragma once

#include "priors/effect_prior.hpp"
#include "tiers/tier.hpp"
#include "tiers/wide_covariates.hpp"

namespace lagwise {

inline void require_factored(bool factored) {
  if (factored) return;
  throw std::runtime_error("the covariates are collinear, with each other or with the effects");
}

/// Effects, and after them the unpenalised coefficients, at the cost of one sparse factor. It takes
/// the place of the fixed tier, so that a variance moves with the intercept integrated out.
///
/// A constraint makes one direction of the noise idle: `colour` drops it.
class SparseTier final : public Tier {
 public:
  /// The products' inner block is this tier's. The noise of its `last` final coefficients is theirs
  /// alone. `condition` must follow.
  SparseTier(const EffectPrior& prior, SparseProducts products, Index last = 0);

  /// The owner may change these, but not the patterns. `condition` must follow.
  SparseProducts products;
  SparseRows structure;  // at first the prior's
  double noise_variance = 1;

  /// Factors at these hyperparameters. Returns false if that fails.
  bool condition(VectorIn hyperparameters);
  /// The same with each variance made huge, so that success means success at any other.
  bool condition_loosely();
  const Vector& hyperparameters() const { return kept().hyperparameters; }
  const Vector& variances() const { return kept().variances; }

  /// The hyperparameters' log posterior given the later coefficients, with this tier's integrated
  /// out. The second is at other hyperparameters, which `keep_trial` then conditions on.
  double log_density(VectorIn later);
  double try_out(VectorIn hyperparameters);
  const Vector& trial_variances() const { return states_[!kept_].variances; }
  void keep_trial() { kept_ = !kept_; }
  /// Goes back to earlier hyperparameters, under the same products.
  void return_to(VectorIn hyperparameters);
  double cost() const { return kept().cholesky.cost(); }

  Index size() const override { return products.inner.rows(); }
  Index hidden() const override { return prior_->anchors(); }
  const Matrix& integrate() override;
  void colour(VectorOut point) const override;
  /// Also adds the gradient of `log_idle`.
  void pull_back(VectorOut gradient) const override;
  void record(Recorder& recorder) const override { recorder << hyperparameters() << variances(); }
  /// Puts the effects before the covariates, and appends the fields of `record`.
  static void describe(const EffectPrior& prior, Layout& layout);

  /// The effects' log prior without its normaliser. Adds its gradient.
  double log_kernel(VectorIn coefficients, VectorOut gradient) const;
  /// The standard normal log density of the noise that `colour` last dropped.
  double log_idle() const { return -0.5 * idle_.squaredNorm(); }
  /// What turns the joint density at this tier's peak into the hyperparameters' marginal one.
  double log_volume() const {
    return kept().log_volume - (wide_ ? 0.5 * wide_->log_determinant() : 0);
  }

 private:
  struct State {
    Vector hyperparameters, variances, precisions;  // the last are in units of the noise's
    ConstrainedCholesky cholesky;
    double log_volume = 0;
    bool is_factored = false;  // under the present products
  };

  const State& kept() const { return states_[kept_]; }
  /// The products that it factors.
  const SparseProducts& own() const { return wide_ ? wide_->rest : products; }
  Index own_size() const { return own().inner.rows(); }
  void colour_own(VectorOut point) const;
  void pull_back_own(VectorOut gradient) const;
  bool load_products();
  bool factor(State& state, VectorIn hyperparameters);
  bool factor(State& state);
  double log_density(const State& state);

  const EffectPrior* prior_;
  std::optional<WideCovariates> wide_;
  std::vector<State> states_;  // the one conditioned on, and a trial
  bool kept_ = false;
  Eigen::VectorXi product_slots_, structure_slots_;
  Eigen::ArrayXd loaded_;  // the system's entries without the prior
  Matrix coupling_;        // the border, whitened
  Matrix remainder_;
  Vector scores_, no_slopes_, unused_gradient_;
  mutable Vector nodes_, idle_;
};

}  // namespace lagwise
