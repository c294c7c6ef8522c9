#include "tiers/curve_sampler.hpp"

#include <algorithm>

namespace lagwise {

CurveSampler::Curve::Curve(const Prior& own, Index first_coefficient, Index first_hyperparameter,
                           Index warmup)
    : prior(own),
      first(first_coefficient),
      hyperparameter(first_hyperparameter),
      posterior(own),
      sampler(own, warmup),
      products(own.size() + 1, own.size() + 1),
      noise(own.size()) {}

CurveSampler::CurveSampler(const EffectPrior& prior, VectorIn start, Index warmup)
    : first_(prior.first_curve()), tuning_left_(warmup) {
  Index size = 0, dimension = 0;
  for (const auto& each : prior.curves()) {
    curves_.emplace_back(*each, size, dimension, warmup);
    size += each->size();
    dimension += each->dimension();
  }
  require(start.size() == dimension, "each curve needs its hyperparameters");
  before_ = state_ = {start, Vector(size), Vector(size)};
}

void CurveSampler::attach(SparseTier& tier) {
  const Index count = state_.variances.size();
  SparseEntries entries;
  double slot = 0;
  for_each_entry(tier.products.inner, [&](Index i, Index j, double) {
    if (i >= first_ && i < first_ + count) entries.add(i - first_, j, slot);
    if (j >= first_ && j < first_ + count && i != j) entries.add(j - first_, i, slot);
    ++slot;
  });
  slots_ = entries.matrix(count, tier.size());
  point_.setZero(tier.size() + tier.products.corner.rows() - 1);
  for (Curve& curve : curves_) {
    isolate(curve, tier);
    keep(curve, tier);
  }
  structure_before_ = tier.structure.coeffs();
}

void CurveSampler::sweep(SparseTier& tier, VectorIn point, Index sweeps, Random& random) {
  point_ = point;
  while (sweeps--) sweep(tier, random);
}

void CurveSampler::sweep_given(SparseTier& tier, VectorIn later, Random& random) {
  random.fill_normal(point_.head(tier.size()));
  point_.head(tier.size()) *= std::sqrt(tier.noise_variance);
  point_.tail(later.size()) = later;
  tier.colour(point_);
  sweep(tier, random);
}

void CurveSampler::sweep(SparseTier& tier, Random& random) {
  for (const Curve& curve : curves_) curve.prior.refresh(random, hyperparameters_of(curve));
  before_ = state_;
  structure_before_ = tier.structure.coeffs();
  diverged_ = false;
  const bool is_tuning = tuning_left_ > 0, reversed = random.uniform() < 0.5;
  tuning_left_ -= is_tuning;
  for (size_t count = 0; count < curves_.size(); ++count) {
    Curve& curve = curves_[reversed ? curves_.size() - 1 - count : count];
    const bool is_chosen = random.uniform() < share_;
    if (!is_chosen && !is_tuning) continue;  // each sampler's warm-up must end with the chain's
    isolate(curve, tier);
    auto own = hyperparameters_of(curve);
    diverged_ |= curve.sampler.transition(curve.posterior, own, random).diverged;
    if (!is_chosen) own = before_.hyperparameters.segment(curve.hyperparameter, own.size());
    keep(curve, tier);
    random.fill_normal(curve.noise);
    curve.posterior.colour(curve.noise, point_.segment(first_ + curve.first, curve.noise.size()));
  }
}

/// Gives its posterior the likelihood of its own coefficients, with the others as in `point_`.
void CurveSampler::isolate(Curve& curve, const SparseTier& tier) {
  const auto& [inner, border, corner] = tier.products;
  const Index size = curve.prior.size(), first = first_ + curve.first, later = border.rows() - 1;
  curve.products.setZero();
  for (Index k = 0; k < size; ++k) {
    double score =
        border(later, first + k) - border.col(first + k).head(later).dot(point_.tail(later));
    for (SparseRows::InnerIterator entry(slots_, curve.first + k); entry; ++entry) {
      const double value = inner.valuePtr()[static_cast<Index>(entry.value())];
      if (const Index own = entry.col() - first; own >= 0 && own < size) {
        curve.products(own, k) = value;
      } else {
        score -= value * point_[entry.col()];
      }
    }
    curve.products(k, size) = curve.products(size, k) = score;
  }
  curve.posterior.set_products(curve.products);
  curve.posterior.set_noise_variance(tier.noise_variance);
}

/// Conditions its posterior and the tier's structure on its hyperparameters.
void CurveSampler::keep(Curve& curve, SparseTier& tier) {
  const Index size = curve.prior.size(), first = first_ + curve.first;
  require_separable(curve.posterior.condition(hyperparameters_of(curve)));
  state_.variances.segment(curve.first, size) = curve.posterior.variances();
  curve.posterior.leverages(state_.leverages.segment(curve.first, size));
  const auto band = curve.posterior.ridge();
  for (Index row = first; row < first + size; ++row) {
    for (SparseRows::InnerIterator entry(tier.structure, row); entry; ++entry) {
      entry.valueRef() = band(entry.col() - first, row - entry.col()) / tier.noise_variance;
    }
  }
}

void CurveSampler::undo(SparseTier& tier) {
  state_ = before_;
  tier.structure.coeffs() = structure_before_;
}

void CurveSampler::tune(double acceptance) {
  constexpr double kTargetAcceptance = 0.5, kRate = 0.2;
  share_ = std::clamp(share_ * std::exp(kRate * (acceptance - kTargetAcceptance)),
                      1.0 / curves_.size(), 1.0);
}

void CurveSampler::describe(const EffectPrior& prior, Layout& layout) {
  Index size = 0, dimension = 0;
  for (const auto& each : prior.curves()) {
    size += each->size();
    dimension += each->dimension();
  }
  layout.insert(
      layout.end(),
      {{"curve_hyperparameters", dimension}, {"curve_variances", size}, {"curve_leverages", size}});
}

}  // namespace lagwise
