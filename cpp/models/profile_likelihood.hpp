#pragma once

#include "models/gaussian_errors.hpp"

namespace lagwise {

/// log|V|, where V is the errors' covariance in units of the innovation variance.
double log_covariance_determinant(const LaggedProducts& data, VectorIn partial_autocorrelations);

/// The Gaussian log likelihood, less a constant, at the best coefficients and sigma for these
/// partial autocorrelations. The outcome must be standardised.
double profile_log_likelihood(const LaggedProducts& data, VectorIn partial_autocorrelations);

}  // namespace lagwise
