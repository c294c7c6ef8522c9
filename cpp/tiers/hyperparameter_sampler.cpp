#include "tiers/hyperparameter_sampler.hpp"

namespace lagwise {

HyperparameterSampler::Group::Group(std::span<const Prior* const> parts, Index first_coefficient,
                                    Index first_hyperparameter, Index warmup)
    : first(first_coefficient), hyperparameter(first_hyperparameter) {
  for (const Prior* part : parts) {
    size += part->size();
    dimension += part->dimension();
  }
  if (dimension == 0) return;
  if (parts.size() == 1) {
    nuts.emplace(dimension, warmup, parts[0]->leaps(), Nuts::Paths::kMostlyTimed);
    return;
  }
  const size_t middle = (parts.size() + 1) / 2;
  halves.reserve(2);
  const Group& left = halves.emplace_back(parts.first(middle), first, hyperparameter, warmup);
  halves.emplace_back(parts.subspan(middle), first + left.size, hyperparameter + left.dimension,
                      warmup);
  // A lone part moves on the whole posterior, so only a half needs one of its own.
  if (halves[0].nuts) halves[0].posterior.emplace(*parts.front());
  if (halves[1].nuts) halves[1].posterior.emplace(*parts.back());
  const SchurComplement::Range low{0, left.size}, high{left.size, size - left.size};
  alone = {{high, low}, {low, high}};
}

HyperparameterSampler::HyperparameterSampler(const Prior& prior, Index warmup)
    : all_(prior.parts(), 0, 0, warmup), ridge_(prior.size(), prior.order() + 1) {}

NutsReport HyperparameterSampler::transition(DenseTier& whole, VectorOut hyperparameters,
                                             Random& random) {
  if (all_.dimension == 0) return {};
  if (all_.nuts) return all_.nuts->transition(whole, hyperparameters, random);
  report_ = {.step_size = kInfinity};
  ridge_ = whole.ridge(hyperparameters);
  move(all_, whole.products(), whole, hyperparameters, random);
  return report_;
}

void HyperparameterSampler::move(Group& group, const Matrix& products, const DenseTier& whole,
                                 VectorOut hyperparameters, Random& random) {
  if (group.nuts) {
    auto own = hyperparameters.segment(group.hyperparameter, group.dimension);
    group.posterior->set_part_of(whole, group.first, products);
    const NutsReport part = group.nuts->transition(*group.posterior, own, random);
    const auto ridge = group.posterior->ridge(own);
    ridge_.block(group.first, 0, group.size, ridge.cols()) = ridge;
    report_ = {std::min(report_.acceptance, part.acceptance),
               std::min(report_.step_size, part.step_size), report_.gradients + part.gradients,
               report_.diverged || part.diverged};
    return;
  }
  const bool reversed = random.uniform() < 0.5;  // a fixed order would not be reversible
  for (const bool side : {reversed, !reversed}) {
    Group &half = group.halves[side], &other = group.halves[!side];
    if (half.dimension == 0) continue;
    require_separable(
        group.alone[side].compute(products, ridge_.middleRows(other.first, other.size)));
    move(half, group.alone[side].remainder(), whole, hyperparameters, random);
  }
}

}  // namespace lagwise
