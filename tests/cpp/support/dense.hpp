#pragma once

#include "linalg/types.hpp"

/// Eigen's dense routines for positive definite matrices. They are slow to compile, so only once.
namespace lagwise::testing {

Matrix cholesky(const Matrix& matrix);
Matrix inverse(const Matrix& matrix);
double log_determinant(const Matrix& matrix);

/// left' * right.
Matrix cross(const Matrix& left, const Matrix& right);

/// Of a zero-mean normal vector, without the constant.
double normal_log_density(const Vector& value, const Matrix& covariance);

}  // namespace lagwise::testing
