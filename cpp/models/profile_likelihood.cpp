#include "models/profile_likelihood.hpp"

#include <cmath>

namespace lagwise {

double log_covariance_determinant(const LaggedProducts& data, VectorIn partial_autocorrelations) {
  double total = 0, rows = 0;  // those with too few predecessors to use this partial
  for (Index m = 0; m < data.order; ++m) {
    rows += data.row_counts[m];
    total -= rows * std::log1p(-square(partial_autocorrelations[m]));
  }
  return total;
}

double profile_log_likelihood(const LaggedProducts& data, VectorIn partial_autocorrelations) {
  constexpr double kRounding = 1e-11;  // of a sum of squares, as a share of it
  require(partial_autocorrelations.size() == data.order, "expected a partial for each order");
  GaussianErrors errors(data);
  errors.set(1, partial_autocorrelations);
  BorderedMatrix whitened(data.shape());
  errors.whiten(whitened);
  Projection projection(whitened, whitened.size() - 1);
  projection.compute(whitened, kRounding);
  const double rows = data.row_counts.sum();
  const double variance = std::max(projection.remainder()(0, 0) / rows, kRounding);
  return -0.5 *
         (rows * std::log(variance) + log_covariance_determinant(data, partial_autocorrelations));
}

}  // namespace lagwise
