#pragma once

#include <optional>
#include <span>

#include "linalg/schur_complement.hpp"
#include "tiers/dense.hpp"

namespace lagwise {

/// Moves the hyperparameters of a DenseTier, reversibly.
///
/// A gradient costs the cube of the number of coefficients. So each independent part of the prior
/// has its own NUTS, on products from which the other parts are integrated out once. Parts are
/// halved recursively, which keeps that work near the cost of one whole gradient.
class HyperparameterSampler {
 public:
  HyperparameterSampler(const Prior& prior, Index warmup);

  /// The report has the parts' total gradients, and the least step size and acceptance.
  NutsReport transition(DenseTier& whole, VectorOut hyperparameters, Random& random);

 private:
  /// A run of parts: one with its sampler, or two halves.
  struct Group {
    Group(std::span<const Prior* const> parts, Index first_coefficient, Index first_hyperparameter,
          Index warmup);

    Index first, size = 0, hyperparameter, dimension = 0;
    std::optional<DenseTier> posterior;
    std::optional<Nuts> nuts;
    std::vector<Group> halves;
    std::vector<SchurComplement> alone;  // for each half, its products without the other
  };

  void move(Group& group, const Matrix& products, const DenseTier& whole, VectorOut hyperparameters,
            Random& random);

  Group all_;
  Matrix ridge_;
  NutsReport report_;
};

}  // namespace lagwise
