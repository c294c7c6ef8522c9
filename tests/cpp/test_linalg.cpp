#include <numeric>

#include "linalg/ridge_solver.hpp"
#include "linalg/schur_complement.hpp"
#include "models/cross_products.hpp"
#include "support/check.hpp"
#include "support/dense.hpp"
#include "support/designs.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

constexpr double kRounding = 1e-10;

Matrix times(const Matrix& left, const Matrix& right) { return cross(left.transpose(), right); }

/// The entries that lie outside the matrix are not numbers, so reading one spoils the result.
Matrix to_band(const Matrix& matrix, Index bandwidth) {
  Matrix band = Matrix::Constant(bandwidth + 1, matrix.cols(), std::nan(""));
  for (Index column = 0; column < matrix.cols(); ++column) {
    const Index length = std::min(bandwidth + 1, matrix.cols() - column);
    band.col(column).head(length) = matrix.col(column).segment(column, length);
  }
  return band;
}

Matrix random_band_factor(Index size, Index bandwidth, Random& random) {
  Matrix lower = Matrix::Zero(size, size);
  for (Index column = 0; column < size; ++column) {
    lower(column, column) = 1 + random.uniform();
    for (Index row = column + 1; row < std::min(column + bandwidth + 1, size); ++row) {
      lower(row, column) = 0.3 * random.normal();
    }
  }
  return lower;
}

/// What is left of `target` after least squares on `columns`.
Matrix residuals(const Matrix& columns, const Matrix& target) {
  return target - times(columns, times(inverse(cross(columns, columns)), cross(columns, target)));
}

const DesignShape kShapes[] = {
    {.rows = 40, .lags = {{5, 3}}},
    {.rows = 40, .banded = 1, .lags = {{1, 1}}},
    {.rows = 300, .banded = 4, .dense = 20, .lags = {{3, 2}}, .gaps = {9}},
    {.rows = 600, .dense = 2, .lags = {{5, 3}, {5, 3, true}, {2, 2, true}}, .gaps = {9}},
    {.rows = 40, .dense = 3, .lags = {{4, 4}, {1, 1}}, .gaps = {1, 2, 39}},
    {.rows = 60, .banded = 9, .lags = {{70, 5}}, .gaps = {20}},
    {.rows = 60, .banded = 9, .dense = 4, .lags = {{7, 4}, {3, 3}}, .gaps = {5, 6, 8, 31}},
    {.rows = 5000, .banded = 6, .dense = 1, .lags = {{9, 2}}, .gaps = {4500}},
    {.rows = 700, .banded = 101, .dense = 99, .lags = {{8, 5}}},
};

}  // namespace

TEST(banded_cholesky_agrees_with_dense) {
  for (const Index size : {1, 2, 7, 40}) {
    for (const Index bandwidth : {0, 1, 3, 11}) {
      const Matrix upper = random_band_factor(size, bandwidth, random).transpose();
      const Matrix matrix = cross(upper, upper), band = to_band(matrix, bandwidth);
      const Matrix lower = cholesky(matrix);
      const Vector right = normal_vector(size, random);
      BandedCholesky factor(size, bandwidth);
      CHECK(factor.factor(band) == size);
      CHECK_CLOSE(factor.log_determinant(), log_determinant(matrix), kRounding);
      CHECK_CLOSE(band_quadratic_form(band, right), times(upper, right).squaredNorm(), kRounding);

      Vector whole = right, forward = right, backward = right;
      factor.solve(whole);
      factor.solve_lower(forward);
      factor.solve_upper(backward);
      CHECK_CLOSE(whole, times(inverse(matrix), right), kRounding);
      CHECK_CLOSE(times(lower, forward), right, kRounding);
      CHECK_CLOSE(cross(lower, backward), right, kRounding);

      const Matrix rows = normal_matrix(3, size, random);
      Matrix solved = rows;
      factor.solve_lower_rows(solved);
      CHECK_CLOSE(times(solved, lower.transpose()), rows, kRounding);
    }
  }
}

TEST(a_band_of_full_width_is_factored_in_panels) {
  for (const Index size : {32, 33, 64, 171}) {
    const Matrix columns = normal_matrix(2 * size, size, random), matrix = cross(columns, columns);
    const Vector right = normal_vector(size, random);
    BandedCholesky factor(size, size - 1);
    CHECK(factor.factor(to_band(matrix, size - 1)) == size);
    CHECK_CLOSE(factor.log_determinant(), log_determinant(matrix), kRounding);
    Vector solved = right;
    factor.solve(solved);
    CHECK_CLOSE(times(matrix, solved), right, kRounding);
  }
}

TEST(banded_cholesky_leaves_out_dependent_columns) {
  Matrix columns = random_band_factor(8, 1, random);
  columns.col(0).setZero();
  columns.col(4) = columns.col(2) - 2 * columns.col(3);
  const std::vector<Index> kept = {1, 2, 3, 5, 6, 7};
  const Matrix matrix = cross(columns, columns), reduced = matrix(kept, kept);
  BandedCholesky factor(8, 3);
  CHECK(factor.factor(to_band(matrix, 3), Vector::Constant(8, 1e-10)) == 6);
  CHECK(!factor.is_kept(0) && !factor.is_kept(4));
  CHECK_CLOSE(factor.log_determinant(), log_determinant(reduced), kRounding);

  Vector solved = normal_vector(8, random), expected = Vector::Zero(8);
  expected(kept) = times(inverse(reduced), solved(kept));
  factor.solve(solved);
  CHECK_CLOSE(solved, expected, kRounding);
}

TEST(cross_products_agree_with_dense) {
  for (const DesignShape& shape : kShapes) {
    const Design design = random_design(shape, random);
    const Matrix whole = dense(design);
    const BorderedMatrix products = cross_products(design);
    CHECK_CLOSE(dense(products), cross(whole, whole), kRounding);

    const Vector x = normal_vector(whole.cols(), random);
    Vector workspace(products.dense_size());
    CHECK_CLOSE(products.quadratic_form(x, workspace), times(whole, x).squaredNorm(), kRounding);
  }
}

TEST(shifted_cross_products_agree_with_dense) {
  for (const DesignShape& shape : std::span(kShapes).first(6)) {
    const Design design = random_design(shape, random);
    const Matrix whole = dense(design);
    const Index bandwidth =
        design.bandwidth(IndexVector::LinSpaced(shape.rows, 0, shape.rows - 1), 2);
    std::vector<Index> rows;
    for (Index row = 2; row < shape.rows; row += 1 + (random.uniform() < 0.2)) rows.push_back(row);
    for (const auto& [left, right] : {std::pair{0, 1}, {1, 1}, {0, 2}, {2, 1}}) {
      Matrix expected = Matrix::Zero(whole.cols(), whole.cols());
      for (const Index row : rows) expected += cross(whole.row(row - left), whole.row(row - right));
      CHECK_CLOSE(dense(cross_products(design, bandwidth, rows, left, right)),
                  0.5 * (expected + expected.transpose()), kRounding);
    }
  }
}

TEST(projection_agrees_with_least_squares) {
  for (const DesignShape& shape : kShapes) {
    const Design design = random_design(shape, random);
    const Index count = design.covariates.cols();
    const Matrix whole = dense(design), covariates = whole.leftCols(count);
    const Matrix lags = whole.rightCols(design.lag_size()), left = residuals(covariates, lags);
    const BorderedMatrix products = cross_products(design);
    Projection projection(products, count);
    CHECK(allocations_in([&] { projection.compute(products); }) == 0);
    CHECK_CLOSE(projection.remainder(), cross(left, left), 1e-8);

    // Without noise, the covariates' coefficients undo what they can of the first lag column.
    Vector point = -Vector::Unit(whole.cols(), count);
    projection.colour(point);
    CHECK_CLOSE(times(covariates, point.head(count)), lags.col(0) - left.col(0), 1e-8);

    // The gradient of that column's product with the predictor, by the noise and the lags.
    Vector gradient = cross(whole, lags.col(0));
    projection.pull_back(gradient);
    CHECK_CLOSE(gradient.head(count), projection.coupling().row(0).transpose(), 1e-8);
    CHECK_CLOSE(gradient.tail(lags.cols()), cross(left, left.col(0)), 1e-8);
  }
}

TEST(projection_leaves_out_collinear_covariates) {
  Design design = random_design({.rows = 50, .banded = 5, .dense = 3, .lags = {{4, 2}}}, random);
  Matrix covariates = dense(design).leftCols(8);
  covariates.col(2).setZero();
  covariates.col(6) = covariates.col(1) - covariates.col(5);
  design.covariates = covariates.sparseView();
  const BorderedMatrix products = cross_products(design);
  Projection projection(products, 8);
  projection.compute(products, 1e-11);

  std::vector<Index> kept;
  for (Index column = 0; column < 8; ++column) {
    if (projection.is_kept(column)) kept.push_back(column);
  }
  CHECK(kept == std::vector<Index>{0, 1, 3, 4, 5, 7});
  const Matrix left =
      residuals(covariates(Eigen::placeholders::all, kept), dense(design).rightCols(2));
  CHECK_CLOSE(projection.remainder(), cross(left, left), kRounding);
}

TEST(ridge_solver_agrees_with_dense_at_every_tile_boundary) {
  std::vector<Index> sizes(70);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.push_back(131);
  for (const Index size : sizes) {
    const Matrix columns = normal_matrix(size / 2 + 1, size, random);  // collinear
    const Matrix gram = cross(columns, columns);
    const Vector right = normal_vector(size, random);
    RidgeSolver solver(size);
    solver.set_system(gram, right);
    CHECK(!solver.factor(Vector::Constant(size, -1e3)));
    CHECK(!solver.factor(Vector::Constant(size, std::nan(""))));

    const Vector ridge = normal_vector(size, random).array().exp();
    const Matrix matrix = gram + Matrix(ridge.asDiagonal()), inverted = inverse(matrix);
    const Vector solution = times(inverted, right);
    CHECK(solver.factor(ridge));
    CHECK_CLOSE(solver.solution(), solution, kRounding);
    CHECK_CLOSE(solver.inverse_band().col(0), inverted.diagonal(), kRounding);
    CHECK_CLOSE(solver.explained(), right.dot(solution), kRounding);
    CHECK_CLOSE(solver.pivots(), cholesky(matrix).diagonal().cwiseAbs2(), kRounding);
    CHECK_CLOSE(times(solver.inverse_factor(), cholesky(matrix)), Matrix::Identity(size, size),
                kRounding);
  }
}

TEST(the_schur_complement_agrees_with_dense_algebra) {
  for (const Index removed : {1, 4, 7, 30}) {
    for (const Index kept : {1, 3, 8, 29}) {
      const Matrix columns = normal_matrix(70, removed + kept + 1, random),
                   products = cross(columns, columns);
      Matrix ridge = Matrix::Constant(removed, 2, -1);
      ridge.col(0).setConstant(3);
      for (const bool removes_first : {true, false}) {
        const Index gone = removes_first ? 0 : kept, stays = removes_first ? removed : 0;
        Matrix precision = products.block(gone, gone, removed, removed);
        precision.diagonal().array() += 3;
        for (Index k = 1; k < removed; ++k) precision(k, k - 1) = --precision(k - 1, k);
        const Matrix mixed = products.middleRows(gone, removed);
        const Matrix expected = products - cross(mixed, cross(inverse(precision), mixed));

        SchurComplement complement({gone, removed}, {stays, kept});
        CHECK(complement.compute(products, ridge));
        CHECK_CLOSE(complement.remainder().topLeftCorner(kept, kept),
                    expected.block(stays, stays, kept, kept), 1e-10);
        CHECK_CLOSE(complement.remainder().col(kept).head(kept),
                    expected.col(removed + kept).segment(stays, kept), 1e-10);
        CHECK(!complement.compute(-products, ridge));
      }
    }
  }
}

// Both parts penalise only differences, so the level has a precision that rounding swamps.
TEST(a_huge_ridge_is_factored_where_the_data_are_silent) {
  constexpr Index kSize = 4;
  RidgeSolver solver(kSize, 1);
  solver.set_system(Matrix::Identity(kSize, kSize).array() - 1.0 / kSize, Vector::Zero(kSize));
  for (int trial = 0; trial < 100; ++trial) {
    const Vector penalties = 1e12 * normal_vector(kSize - 1, random).array().exp();
    Matrix band = Matrix::Zero(kSize, 2);
    band.col(0).setConstant(1e-6);
    band.col(0).head(kSize - 1) += penalties;
    band.col(0).tail(kSize - 1) += penalties;
    band.col(1).head(kSize - 1) = -penalties;
    CHECK(solver.factor(band));
  }
}
