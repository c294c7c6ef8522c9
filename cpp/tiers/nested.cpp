#include "tiers/nested.hpp"

#include <algorithm>

namespace lagwise {
namespace {

Index count_units(const SiteSummaries& sites, const std::vector<Index>& units) {
  require(std::ssize(units) == sites.count && std::ranges::min(units) >= 0 &&
              std::ranges::max(units) < sites.count,
          "each site needs one unit");
  return std::ranges::max(units) + 1;
}

/// Of units that have said nothing yet. Their coefficients are all the pooled ones.
SiteSummaries empty_summaries(const SiteSummaries& sites, Index count) {
  return {sites.products, RowMatrix::Ones(count, 1),
          RowMatrix::Zero(count, sites.deviations * sites.deviations),
          RowMatrix::Zero(count, sites.deviations * sites.products.cols())};
}

template <class Blocks>
auto row_of(Blocks& blocks, Index site) {
  return blocks[site / SiteSummaries::kLanes].row(site % SiteSummaries::kLanes);
}

}  // namespace

NestedTier::NestedTier(const SiteSummaries& sites, std::vector<Index> units, const Prior& prior,
                       VectorIn start_of_sites, VectorIn start_of_units, Index warmup)
    : sites_(sites),
      unit_of_(std::move(units)),
      deviations_(Matrix::Zero(sites.deviations, count_units(sites, unit_of_))),
      units_(empty_summaries(sites, deviations_.cols())),
      of_sites_(sites, prior, start_of_sites, warmup),
      of_units_(units_, prior, start_of_units, warmup),
      square_(sites.deviations, sites.deviations),
      sides_(sites.deviations, sites.deviations + sites.coefficients + 1),
      factor_(sites.deviations),
      noise_(sites.deviations) {}

const Matrix& NestedTier::integrate() {
  units_.products = of_sites_.integrate();
  summarise_units();
  return of_units_.integrate();
}

/// With P the prior precision of a site's own deviations, integrating them out turns its
/// [A C c] into P (A + P)^-1 [A C c].
void NestedTier::summarise_units() {
  const Index size = sites_.deviations, count = sites_.coefficients;
  for (auto& block : units_.informations) block.setZero();
  for (auto& block : units_.couplings) block.setZero();
  for (Index site = 0; site < sites_.count; ++site) {
    sides_.leftCols(size) = row_of(sites_.informations, site).reshaped(size, size);
    sides_.rightCols(count + 1) = row_of(sites_.couplings, site).reshaped(size, count + 1);
    square_ = sides_.leftCols(size);
    square_.diagonal() += of_sites_.precisions();
    factor_.compute(square_).solveInPlace(sides_);
    sides_.array().colwise() *= of_sites_.precisions().array();

    const auto columns = [&](Index first, Index width) {
      return Eigen::Map<const Eigen::ArrayXd>(&sides_(0, first), size * width).transpose();
    };
    const auto predictors = row_of(sites_.predictors, site);
    auto coupling = row_of(units_.couplings, unit_of_[site]);
    row_of(units_.informations, unit_of_[site]) += columns(0, size);
    for (Index p = 0; p < predictors.size(); ++p) {
      coupling.segment(p * size * count, size * count) += predictors[p] * columns(size, count);
    }
    coupling.tail(size) += columns(size + count, 1);
  }
}

bool NestedTier::move(VectorIn later, Random& random) {
  const bool diverged = of_units_.move(later, random);
  draw_units(random);
  of_sites_.set_pooled(later);
  for (Index site = 0; site < sites_.count; ++site) {
    of_sites_.add_to_mean(site, deviations_.col(unit_of_[site]));
  }
  return of_sites_.move_variances(random) || diverged;
}

void NestedTier::draw_units(Random& random) {
  const Index size = sites_.deviations;
  for (Index unit = 0; unit < deviations_.cols(); ++unit) {
    square_ = row_of(units_.informations, unit).reshaped(size, size);
    square_.diagonal() += of_units_.precisions();
    factor_.compute(square_);
    auto drawn = deviations_.col(unit);
    drawn = row_of(of_units_.scores(), unit).transpose();
    factor_.matrixL().solveInPlace(drawn);
    random.fill_normal(noise_);
    drawn += noise_;
    factor_.matrixU().solveInPlace(drawn);
  }
}

void NestedTier::record(Recorder& recorder) const {
  of_sites_.record(recorder);
  of_units_.record(recorder);
  recorder << Eigen::Map<const Vector>(deviations_.data(), deviations_.size());
}

}  // namespace lagwise
