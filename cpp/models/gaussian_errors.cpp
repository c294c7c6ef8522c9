#include "models/gaussian_errors.hpp"

#include <cmath>
#include <numeric>

#include "mcmc/slice.hpp"
#include "models/cross_products.hpp"

namespace lagwise {
namespace {

// Squares computed from cross-products are mostly rounding below this share of the standardised
// outcome's variance. Adding it keeps a series with no noise from driving sigma to zero.
constexpr double kSmallestNoiseVariance = 1e-10;

constexpr double kMostEntries = 4e8;

struct Run {
  Index begin, end;
};

/// Pairs of rows right - left apart, less `left` pairs at each end of a run. Where the two ends
/// overlap, the pairs between them count negatively.
struct Pairs {
  Pairs(const std::vector<Run>& runs, Index left, Index right) : shift(right - left) {
    for (const auto [begin, end] : runs) {
      for (Index row = begin + right; row < end - left; ++row) added.push_back(row);
      for (Index row = end - left; row < begin + right; ++row) removed.push_back(row);
    }
  }

  Index shift;
  std::vector<Index> added, removed;  // the later row of each
};

BorderedMatrix piece_products(const Design& design, Index bandwidth, const Pairs& pairs) {
  BorderedMatrix products = cross_products(design, bandwidth, pairs.added, 0, pairs.shift);
  if (!pairs.removed.empty()) {
    products.entries() -=
        cross_products(design, bandwidth, pairs.removed, 0, pairs.shift).entries();
  }
  return products;
}

SparseProducts piece_products(const Design& design, const Effects& effects, const Pairs& pairs) {
  const Index rows = design.rows();
  SparseEntries entries;
  for (const double weight : {0.5, -0.5}) {
    for (const Index row : weight > 0 ? pairs.added : pairs.removed) {
      entries.add(row, row - pairs.shift, weight);
      entries.add(row - pairs.shift, row, weight);
    }
  }
  const auto [picks, distinct] = effects.beside(design.covariates);
  const Design paired{product(entries.matrix(rows, rows), picks), 0, design.lags};
  std::vector<Index> all(rows);
  std::iota(all.begin(), all.end(), 0);
  return {lower_triangle(sandwich(distinct, product(transposed(picks), paired.covariates))),
          lags_by_covariates(paired, all, 0, 0) * distinct,
          piece_products({SparseRows(rows, 0), 0, design.lags}, 0, pairs).border()};
}

/// Gives each piece the entries of all.
void share_pattern(std::vector<LaggedProducts::Piece>& pieces) {
  const Index size = pieces.front().with_effects.inner.rows();
  SparseEntries zeros;
  for (const auto& piece : pieces) zeros.add(piece.with_effects.inner, 0, 0, 0);
  const SparseRows pattern = zeros.matrix(size, size);
  for (auto& piece : pieces) {
    SparseRows& inner = piece.with_effects.inner;
    inner = SparseEntries().add(pattern).add(inner).matrix(size, size);
  }
}

}  // namespace

LaggedProducts::LaggedProducts(const Design& design, const IndexVector& continues, Index ar_order,
                               const std::function<void()>& poll,
                               std::shared_ptr<const Effects> mean_effects)
    : order(ar_order),
      covariates(design.covariates.cols()),
      lags(design.lag_size() - 1),
      effects(std::move(mean_effects)) {
  require(order >= 0 && order <= 64, "the order of the autoregression is out of range");
  require(continues.size() == design.rows(), "each row needs one entry in continues");
  IndexVector predecessors(design.rows());
  std::vector<std::vector<Run>> runs(order + 1);  // by the order of their filter
  row_counts.setZero(order + 1);
  for (Index row = 0, first = 0; row < design.rows(); ++row) {
    ++row_counts[predecessors[row] = std::min(row - first, order)];
    if (row + 1 == design.rows() || !continues[row + 1]) {
      runs[predecessors[row]].push_back({first, row + 1});
      first = row + 1;
    }
  }
  const Index bandwidth = design.bandwidth(predecessors, order);
  const Index size = covariates + design.lag_size();
  const double each = size * (size - design.banded_size + bandwidth) +
                      (effects ? effects->size() * (lags + order + 2.) : 0);
  double entries = 0;
  for (Index m = 0; m <= order; ++m) {
    if (!runs[m].empty()) entries += (m + 1.) * (m + 2) / 2 * each;
  }
  require(entries <= kMostEntries, "ar is too large for so many columns and gaps; lower it");

  for (Index m = 0; m <= order; ++m) {
    for (Index left = 0; left <= m && !runs[m].empty(); ++left) {
      for (Index right = left; right <= m; ++right) {
        poll();
        const Pairs pairs(runs[m], left, right);
        if (effects) {
          pieces.push_back({m, left, right, {0, 0, 0}, piece_products(design, *effects, pairs)});
        } else {
          pieces.push_back({m, left, right, piece_products(design, bandwidth, pairs)});
        }
      }
    }
  }
  if (effects) share_pattern(pieces);
}

GaussianErrors::GaussianErrors(const LaggedProducts& data,
                               std::optional<InverseGamma> sigma_squared)
    : data_(data),
      sigma_squared_(sigma_squared),
      partials_(Vector::Zero(data.order)),
      filters_(Matrix::Zero(data.order + 1, data.order + 1)),
      precisions_(data.order + 1),
      piece_weights_(data.pieces.size()),
      piece_squares_(data.pieces.size()),
      workspace_(data.effects ? data.effects->size() + data.covariates + data.lags + 1
                              : data.shape().dense_size()) {
  build_filters();
}

void GaussianErrors::set(double sigma, VectorIn partial_autocorrelations) {
  partials_ = partial_autocorrelations;
  build_filters();
  log_innovation_sd_ = std::log(sigma * std::sqrt(precisions_[0]));
}

double GaussianErrors::sigma() const { return std::sqrt(innovation_variance() / precisions_[0]); }

/// The Durbin-Levinson recursion.
void GaussianErrors::build_filters() {
  const Index order = data_.order;
  filters_.row(0).setOnes();
  for (Index m = 1; m <= order; ++m) {
    for (Index j = 1; j <= m; ++j) {
      filters_(j, m) = filters_(j, m - 1) - partials_[m - 1] * filters_(m - j, m - 1);
    }
  }
  precisions_[order] = 1;
  for (Index m = order; m > 0; --m) {
    precisions_[m - 1] = precisions_[m] * (1 - square(partials_[m - 1]));
  }
  for (Index index = 0; const auto& [m, left, right, products, with_effects] : data_.pieces) {
    piece_weights_[index++] =
        (left == right ? 1 : 2) * precisions_[m] * filters_(left, m) * filters_(right, m);
  }
}

void GaussianErrors::whiten(BorderedMatrix& products) const {
  products.entries() = piece_weights_[0] * data_.pieces[0].products.entries();
  for (Index index = 1; index < piece_weights_.size(); ++index) {
    products.entries() += piece_weights_[index] * data_.pieces[index].products.entries();
  }
}

void GaussianErrors::whiten(SparseProducts& products) const {
  auto& [inner, border, corner] = products;
  inner.coeffs().setZero();
  border.setZero();
  corner.setZero();
  for (Index index = 0; const auto& piece : data_.pieces) {
    const double weight = piece_weights_[index++];
    inner.coeffs() += weight * piece.with_effects.inner.coeffs();
    border += weight * piece.with_effects.border;
    corner += weight * piece.with_effects.corner;
  }
}

double GaussianErrors::sum_of_squares() const {
  return std::max(piece_weights_.dot(piece_squares_), 0.0) +
         kSmallestNoiseVariance * data_.row_counts.sum();
}

/// Of the log innovation scale and the partial autocorrelations. With the scale of the innovations
/// held, rather than sigma, the two are nearly independent.
double GaussianErrors::log_density(double log_innovation_sd, double sum_of_squares) const {
  const double innovation_sd = std::exp(log_innovation_sd);
  const double sigma = innovation_sd / std::sqrt(precisions_[0]);
  const double log_prior = sigma_squared_ ? sigma_squared_->log_density_of_log_sd(log_innovation_sd)
                                          : std::log(sigma) - sigma;
  double total = log_prior - data_.row_counts.sum() * log_innovation_sd -
                 0.5 * sum_of_squares / square(innovation_sd);
  for (Index m = 0; m < data_.order; ++m) {
    total += 0.5 * data_.row_counts[m] * std::log(precisions_[m]);
  }
  return total;
}

void GaussianErrors::update(VectorIn combination, Random& random) {
  for (Index index = 0; const auto& piece : data_.pieces) {
    piece_squares_[index++] = data_.effects
                                  ? piece.with_effects.quadratic_form(combination, workspace_)
                                  : piece.products.quadratic_form(combination, workspace_);
  }
  // Generous, because the slice shrinks in a few steps and the first draws may be far out.
  const double width = std::min(1.0, 20 / std::sqrt(data_.row_counts.sum()));
  for (double& partial : partials_) {
    const auto conditional = [&](double value) {
      if (std::abs(value) >= 1) return -kInfinity;
      partial = value;
      build_filters();
      return log_density(log_innovation_sd_, sum_of_squares());
    };
    partial = slice_sample(conditional, partial, width, random);
  }
  build_filters();
  const double squares = sum_of_squares();
  log_innovation_sd_ = slice_sample([&](double value) { return log_density(value, squares); },
                                    log_innovation_sd_, width, random);
}

}  // namespace lagwise
