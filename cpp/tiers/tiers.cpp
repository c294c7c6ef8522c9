#include "tiers/tiers.hpp"

namespace lagwise {

Tiers::Tiers(const Prior& prior, VectorIn start, Index warmup)
    : dense(prior),
      hyperparameters(start),
      prior_(prior),
      sampler_(prior, warmup),
      coefficients_(Vector::Constant(prior.size() + 1, -1)),
      before_proposal_(start),
      noise_(prior.size()),
      leverages_(prior.size()) {}

void Tiers::step(Random& random) {
  integrate();
  move(random);
  draw(random);
}

void Tiers::integrate() {
  for (size_t place = 0; place + 1 < outer_.size(); ++place) outer_[place]->integrate();
  dense.set_products(outer_.back()->integrate());
}

void Tiers::move(Random& random) {
  propose(random);
  condition();
  refresh(random);
  dense.leverages(leverages_);
}

void Tiers::propose(Random& random) {
  before_proposal_ = hyperparameters;
  report = sampler_.transition(dense, hyperparameters, random);
}

void Tiers::reject() {
  hyperparameters = before_proposal_;
  condition();
}

void Tiers::refresh(Random& random) {
  prior_.refresh(random, hyperparameters);
  dense.relabel(hyperparameters);
}

void Tiers::draw(Random& random) {
  random.fill_normal(noise_);
  draw(noise_, true, random);
}

void Tiers::draw(VectorIn noise, bool with_moves, Random& random) {
  Index later = noise.size() + 1;
  dense.colour(noise, coefficients_.tail(later).head(noise.size()));
  for (auto tier = outer_.rbegin(); tier != outer_.rend(); ++tier) {
    if (with_moves) report.diverged |= (*tier)->move(coefficients_.tail(later), random);
    auto point = coefficients_.tail(later += (*tier)->size());
    random.fill_normal(point.head((*tier)->size()));
    point.head((*tier)->size()) *= dense.noise_sd();
    (*tier)->colour(point);
  }
}

void Tiers::colour(VectorOut point) const {
  Index length = prior_.size();
  for (auto tier = outer_.rbegin(); tier != outer_.rend(); ++tier) {
    (*tier)->colour(point.tail(length += (*tier)->size()));
  }
}

void Tiers::pull_back(VectorOut gradient) const {
  for (Index length = gradient.size(); const auto& tier : outer_) {
    tier->pull_back(gradient.tail(length));
    length -= tier->size();
  }
}

void Tiers::keep(VectorIn point) {
  colour(coefficients_.head(point.size()) = point);
  dense.leverages(leverages_);
}

void Tiers::describe(const Prior& prior, Layout& layout) {
  layout.insert(layout.end(), {{"coefficients", prior.size()},
                               {"hyperparameters", prior.dimension()},
                               {"variances", prior.size()},
                               {"leverages", prior.size()}});
  NutsReport::describe(layout);
}

void Tiers::write(Recorder& recorder) const {
  recorder << coefficients().tail(coefficients().size() - outer_.front()->hidden());
  report.record(recorder << hyperparameters << dense.variances() << leverages_);
  for (const auto& tier : outer_) tier->record(recorder);
}

}  // namespace lagwise
