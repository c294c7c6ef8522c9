#include "models/mean_information.hpp"

namespace lagwise {
namespace {

/// Entry (t, k) is that of rows t and t - k, except that column 0 has each row's sum. Rows more
/// than two reaches apart have no neighbour in common, so one product serves them all.
Matrix probe_band(Likelihood& likelihood, const IndexVector& predecessors, Index reach,
                  const std::function<void()>& poll) {
  const Index rows = predecessors.size(), stride = 2 * reach + 1;
  Matrix band = Matrix::Zero(rows, reach + 1);
  Predictors product = likelihood.zero_predictors(rows);
  for (Index first = 0; first < std::min(stride, rows); ++first) {
    poll();
    Predictors direction = likelihood.zero_predictors(rows);
    for (Index row = first; row < rows; row += stride) direction.mean[row] = 1;
    likelihood.apply_information(direction, product);
    band.col(0) += product.mean;
    for (Index row = first; row < rows; row += stride) {
      for (Index k = 1; k <= reach && row + k < rows && predecessors[row + k] > 0; ++k) {
        band(row + k, k) = product.mean[row + k];
      }
    }
  }
  return band;
}

/// Each diagonal that is kept makes the factor dearer.
Index needed_reach(const Matrix& band) {
  constexpr double kNegligible = 0.05;
  Index reach = band.cols() - 1;
  double allowed = kNegligible * band.col(0).sum();
  while (reach > 0 && (allowed -= 2 * band.col(reach).lpNorm<1>()) > 0) --reach;
  return reach;
}

}  // namespace

MeanInformation::MeanInformation(Likelihood& likelihood, const Observations& observations,
                                 Index reach, const std::function<void()>& poll) {
  const Index rows = observations.rows();
  const IndexVector& numbers = observations.strata;
  const Matrix probed = numbers.size()
                            ? Matrix(likelihood.mean_weights())
                            : probe_band(likelihood, observations.predecessors, reach, poll);
  Vector diagonal = probed.col(0);
  SparseEntries entries, shares;
  for (Index k = needed_reach(probed); k > 0; --k) {
    for (Index row = k; row < rows; ++row) {
      if (probed(row, k) == 0) continue;
      entries.add(row, row - k, probed(row, k));
      entries.add(row - k, row, probed(row, k));
      diagonal[row] -= probed(row, k);
      diagonal[row - k] -= probed(row, k);
    }
  }
  for (Index row = 0; row < rows; ++row) entries.add(row, row, diagonal[row]);
  band = entries.matrix(rows, rows);

  Vector sums = Vector::Zero(numbers.size() ? numbers.maxCoeff() + 1 : 0);
  for (Index row = 0; row < numbers.size(); ++row) sums[numbers[row]] += diagonal[row];
  for (Index row = 0; row < numbers.size(); ++row) {
    if (diagonal[row] > 0)
      shares.add(numbers[row], row, diagonal[row] / std::sqrt(sums[numbers[row]]));
  }
  strata = shares.matrix(sums.size(), rows);
}

Vector MeanInformation::operator*(const Vector& direction) const {
  return band * direction - strata.transpose() * (strata * direction);
}

SparseRows MeanInformation::between(const SparseRows& picks, const SparseRows& distinct) const {
  constexpr Index kMostCoupled = 128;
  constexpr double kFewEvents = 20;  // for each column
  const SparseRows products = sandwich(distinct, sandwich(picks, band));
  if (strata.rows() == 0) return products;
  const SparseRows all = product(product(strata, picks), distinct);
  const bool is_thin = band.sum() < kFewEvents * all.cols();
  SparseEntries narrow;
  for (Index stratum = 0; stratum < all.rows(); ++stratum) {
    if (is_thin && all.innerVector(stratum).nonZeros() > kMostCoupled) continue;
    for (SparseRows::InnerIterator entry(all, stratum); entry; ++entry) {
      narrow.add(stratum, entry.col(), entry.value());
    }
  }
  const SparseRows sums = narrow.matrix(all.rows(), all.cols());
  return products - product(transposed(sums), sums);
}

}  // namespace lagwise
