#pragma once

#include "tiers/hyperparameter_sampler.hpp"
#include "tiers/tier.hpp"

namespace lagwise {

/// All the coefficients of a Gaussian likelihood. The outer tiers are integrated out in turn, which
/// leaves the dense one; they are drawn in the opposite order. Where the likelihood is constant
/// this is a whole chain. Other chains take the parts of its step between moves of their own.
class Tiers final : public Chain {
 public:
  /// The prior and the hyperparameters are the dense tier's.
  Tiers(const Prior& prior, VectorIn start, Index warmup);

  /// Appends an outer tier.
  template <class Kind>
  Kind& add(std::unique_ptr<Kind> tier) {
    coefficients_.setConstant(coefficients_.size() + tier->size(), -1);
    return static_cast<Kind&>(*outer_.emplace_back(std::move(tier)));
  }

  void step(Random& random) override;
  /// Writes the coefficients, the fields of `describe`, and then those of the outer tiers.
  void record(Recorder recorder) const override { write(recorder); }
  /// The same, leaving the recorder after them.
  void write(Recorder& recorder) const;
  /// Appends the dense tier's fields, from its coefficients on.
  static void describe(const Prior& prior, Layout& layout);

  /// Must follow any change in the likelihood or in an outer tier.
  void integrate();
  /// Moves the hyperparameters with all coefficients integrated out, and conditions on them.
  void move(Random& random);
  /// Draws the coefficients. Each outer tier moves its hyperparameters before its turn.
  void draw(Random& random);
  /// The same, with this noise for the dense tier.
  void draw(VectorIn noise, bool with_moves, Random& random);

  /// The parts of `move`, for a likelihood that only stands in for the true one. A proposal is
  /// reversible, and `reject` goes back to where it began.
  void propose(Random& random);
  void reject();
  void condition() { require_separable(dense.condition(hyperparameters)); }
  /// Must follow `condition`.
  void refresh(Random& random);

  /// As a Tier's, through all the outer ones.
  void colour(VectorOut point) const;
  void pull_back(VectorOut gradient) const;
  /// Takes the coefficients from a point that was found elsewhere, and is yet to be coloured.
  void keep(VectorIn point);

  /// Those of each tier in turn, then -1 for the outcome.
  const Vector& combination() const { return coefficients_; }
  auto coefficients() const { return coefficients_.head(coefficients_.size() - 1); }

  DenseTier dense;
  Vector hyperparameters;
  NutsReport report;

 private:
  const Prior& prior_;
  std::vector<std::unique_ptr<Tier>> outer_;
  HyperparameterSampler sampler_;
  Vector coefficients_, before_proposal_, noise_, leverages_;
};

}  // namespace lagwise
