#include "tiers/sparse.hpp"

#include <algorithm>

namespace lagwise {
namespace {

constexpr double kSmallestVariance = 1e-60;  // so that nothing overflows in the factor
constexpr double kHugeVariance = 1e6;

}  // namespace

SparseTier::SparseTier(const EffectPrior& prior, SparseProducts given, Index last)
    : products(std::move(given)),
      structure(prior.structure()),
      prior_(&prior),
      wide_(WideCovariates::among(products, prior.size(), size() - last)),
      remainder_(own().corner),
      scores_(Vector::Zero(own_size())),
      no_slopes_(Vector::Zero(prior.variances().size())),
      unused_gradient_(prior.variances().dimension()),
      idle_(Vector::Zero(prior.anchors())) {
  constexpr Index kPanel = ConstrainedCholesky::kPanel;
  states_.assign(2, {Vector::Zero(unused_gradient_.size()), no_slopes_, no_slopes_,
                     prior.factorisation(own().inner, last)});
  ConstrainedCholesky& cholesky = states_[0].cholesky;
  product_slots_ = cholesky.slots(own().inner);
  structure_slots_ = cholesky.slots(prior.structure());
  loaded_ = cholesky.entries();
  coupling_.resize((remainder_.rows() + kPanel - 1) / kPanel * kPanel, cholesky.nodes());
  nodes_.resize(cholesky.nodes());
}

bool SparseTier::load_products() {
  states_[!kept_].is_factored = false;
  if (wide_ && !wide_->integrate(products)) return false;
  for (Index k = 0; k < product_slots_.size(); ++k) {
    loaded_[product_slots_[k]] = own().inner.valuePtr()[k];
  }
  return true;
}

bool SparseTier::condition(VectorIn hyperparameters) {
  return load_products() && factor(states_[kept_], hyperparameters);
}

bool SparseTier::condition_loosely() {
  states_[kept_].variances.setConstant(kHugeVariance);
  return load_products() && factor(states_[kept_]);
}

bool SparseTier::factor(State& state, VectorIn hyperparameters) {
  const Prior& prior = prior_->variances();
  state.hyperparameters = hyperparameters;
  prior.variances(hyperparameters, state.variances);
  state.is_factored = state.variances.allFinite() && factor(state);
  if (!state.is_factored) return false;
  state.log_volume +=
      prior.log_density(hyperparameters, state.variances, no_slopes_, unused_gradient_);
  return true;
}

bool SparseTier::factor(State& state) {
  state.precisions = noise_variance / (state.variances.array() + kSmallestVariance);
  Eigen::ArrayXd& entries = state.cholesky.entries();
  entries = loaded_;
  const int* slot = structure_slots_.data();
  for_each_entry(structure, [&](Index row, Index, double value) {
    entries[*slot++] += value * state.precisions[prior_->owners()[row]];
  });
  if (!state.cholesky.factor()) return false;
  state.log_volume = 0.5 * ((prior_->ranks().array() * state.precisions.array().log()).sum() -
                            state.cholesky.log_determinant());
  return true;
}

double SparseTier::log_density(VectorIn later) {
  scores_ = own().border.bottomRows<1>().transpose();
  scores_.noalias() -= own().border.topRows(later.size()).transpose() * later;
  return log_density(kept());
}

double SparseTier::try_out(VectorIn hyperparameters) {
  leave_if_stopped();
  State& trial = states_[!kept_];
  return factor(trial, hyperparameters) ? log_density(trial) : -kInfinity;
}

void SparseTier::return_to(VectorIn hyperparameters) {
  State& other = states_[kept_ = !kept_];
  if (other.is_factored && other.hyperparameters == hyperparameters) return;
  require_factored(factor(other, hyperparameters));
}

double SparseTier::log_density(const State& state) {
  const ConstrainedCholesky& cholesky = state.cholesky;
  nodes_.setZero();
  for (Index k = 0; k < own_size(); ++k) nodes_[cholesky.places()[k]] = scores_[k];
  cholesky.whiten(nodes_);
  const double explained = nodes_.squaredNorm() - 2 * nodes_(cholesky.multipliers()).squaredNorm();
  return state.log_volume + 0.5 * explained / noise_variance;
}

const Matrix& SparseTier::integrate() {
  const ConstrainedCholesky& cholesky = kept().cholesky;
  auto coupling = coupling_.topRows(remainder_.rows());
  coupling_.setZero();
  for (Index k = 0; k < own_size(); ++k) coupling.col(cholesky.places()[k]) = own().border.col(k);
  cholesky.whiten_rows(coupling_);
  remainder_ = own().corner;
  subtract_outer_products(coupling, remainder_);
  const auto negative = coupling(Eigen::placeholders::all, cholesky.multipliers());
  remainder_ += 2 * negative.lazyProduct(negative.transpose());
  return remainder_;
}

void SparseTier::colour(VectorOut point) const {
  if (!wide_) return colour_own(point);
  wide_->colour(point, [this](VectorOut rest) { colour_own(rest); });
}

void SparseTier::pull_back(VectorOut gradient) const {
  if (!wide_) return pull_back_own(gradient);
  wide_->pull_back(gradient, [this](VectorOut rest) { pull_back_own(rest); });
}

void SparseTier::colour_own(VectorOut point) const {
  const ConstrainedCholesky& cholesky = kept().cholesky;
  const Index later = remainder_.rows() - 1;
  for (Index k = 0; k < own_size(); ++k) nodes_[cholesky.places()[k]] = point[k];
  cholesky.constrain(nodes_);
  idle_ = nodes_(cholesky.multipliers());
  nodes_ += coupling_.row(later).transpose();
  nodes_.noalias() -= coupling_.topRows(later).transpose() * point.segment(own_size(), later);
  cholesky.colour(nodes_);
  for (Index k = 0; k < own_size(); ++k) point[k] = nodes_[cholesky.places()[k]];
}

void SparseTier::pull_back_own(VectorOut gradient) const {
  const ConstrainedCholesky& cholesky = kept().cholesky;
  const Index later = remainder_.rows() - 1;
  nodes_.setZero();
  for (Index k = 0; k < own_size(); ++k) nodes_[cholesky.places()[k]] = gradient[k];
  cholesky.whiten(nodes_);
  nodes_(cholesky.multipliers()) *= -1;
  gradient.tail(later).noalias() -= coupling_.topRows(later) * nodes_;
  nodes_(cholesky.multipliers()) -= idle_;
  cholesky.pull_back_constraint(nodes_);
  for (Index k = 0; k < own_size(); ++k) gradient[k] = nodes_[cholesky.places()[k]];
}

double SparseTier::log_kernel(VectorIn coefficients, VectorOut gradient) const {
  return prior_->log_kernel(structure, kept().precisions, coefficients, gradient);
}

void SparseTier::describe(const EffectPrior& prior, Layout& layout) {
  layout.insert(std::ranges::find(layout, "covariates", &Field::name),
                {"effects", prior.size() - prior.anchors()});
  layout.insert(layout.end(), {{"effect_hyperparameters", prior.variances().dimension()},
                               {"effect_variances", prior.variances().size()}});
}

}  // namespace lagwise
