#pragma once

#include <array>
#include <optional>

#include "mcmc/chain.hpp"

/// The zero-inflated Poisson model without covariates: a count is zero with probability θ, and
/// otherwise Poisson(λ). Every sampler records the fields `theta` and `lambda`.
namespace lagwise {

/// The sufficient statistics and the priors θ ~ Beta(a, b) and λ ~ Gamma(shape c, rate d).
struct ZipPosterior {
  Index size;    // n
  Index zeros;   // n0
  double total;  // S
  double a, b, c, d;

  void validate() const;
};

struct ZipState {
  double theta, lambda;
};

/// Independent draws: the number m of structural zeros from its marginal posterior, then θ and λ.
class ExactZip : public Model {
 public:
  explicit ExactZip(const ZipPosterior& posterior);
  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

  ZipState draw(Random& random) const;

 private:
  ZipPosterior posterior_;
  Index most_structural_;  // m at the first entry of the table; it falls by one at each entry
  Vector cumulative_;      // ends at 1
};

/// Draws m given θ and λ, then θ and λ given m. `starts` has one state for each chain.
class GibbsZip : public Model {
 public:
  GibbsZip(const ZipPosterior& posterior, std::vector<ZipState> starts);
  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

 private:
  ZipPosterior posterior_;
  std::vector<ZipState> starts_;
};

/// In turn, normal random walks on logit θ and on λ. Also records `accepted`, for each walk.
class MetropolisZip : public Model {
 public:
  using Variances = std::array<double, 2>;

  /// Without `variances`, each chain tunes its own in warm-up.
  MetropolisZip(const ZipPosterior& posterior, std::vector<ZipState> starts,
                std::optional<Variances> variances);
  Layout layout() const override;
  std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const override;

 private:
  ZipPosterior posterior_;
  std::vector<ZipState> starts_;
  std::optional<Variances> variances_;
};

}  // namespace lagwise
