#pragma once

#include <Eigen/Cholesky>

#include "tiers/grouped.hpp"

namespace lagwise {

/// Sites within larger units. A site's deviations are its own plus its unit's, in the same basis
/// and under the same prior, each level with its own hyperparameters. With the sites' integrated
/// out, the units are a GroupedTier's sites in their turn, so the time is linear in both.
class NestedTier final : public Tier {
 public:
  /// `units` has each site's, counted from 0.
  NestedTier(const SiteSummaries& sites, std::vector<Index> units, const Prior& prior,
             VectorIn start_of_sites, VectorIn start_of_units, Index warmup);

  const Matrix& integrate() override;
  bool move(VectorIn later, Random& random) override;
  /// The fields of the sites' GroupedTier, those of the units', and each unit's deviations.
  void record(Recorder& recorder) const override;

 private:
  void summarise_units();
  void draw_units(Random& random);

  const SiteSummaries& sites_;
  std::vector<Index> unit_of_;
  Matrix deviations_;  // a column for each unit
  SiteSummaries units_;
  GroupedTier of_sites_, of_units_;
  Matrix square_, sides_;
  Eigen::LLT<Matrix> factor_;
  Vector noise_;
};

}  // namespace lagwise
