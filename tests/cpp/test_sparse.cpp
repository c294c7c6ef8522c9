#include "mcmc/warp.hpp"
#include "priors/spread.hpp"
#include "support/dense.hpp"
#include "support/effects.hpp"
#include "tiers/sparse.hpp"

namespace lagwise::testing {
namespace {

constexpr Index kRows = 48, kLater = 9;

/// The map, and an effect for each row. Those of one area are twins.
std::vector<EffectBlock> nested_blocks() {
  std::vector<EffectBlock> blocks = SomeEffects(kRows).blocks;
  const SparseRows identity = sparse(Matrix::Identity(kRows, kRows));
  blocks.resize(2);
  blocks.push_back({identity, identity, SparseRows(0, kRows)});
  return blocks;
}

/// Against the covariance of the outcome, written out whole.
TEST(a_factor_with_a_dense_tail_multiplies_out) {
  constexpr Index kNodes = 90, kBand = 2, kDense = 13, kNegative = kNodes - 5;
  Matrix system = normal_matrix(kNodes, kNodes, random).triangularView<Eigen::Upper>();
  for (Index j = 0; j < kNodes - kDense; ++j) {
    system.col(j).head(std::max<Index>(j - kBand, 0)).setZero();
  }
  system.diagonal().setConstant(30);
  system(kNegative, kNegative) = 0.5;
  system(kNegative, kNodes - 1) = 0;
  const SparseFactor::Columns upper = sparse(system);
  // Where any pivot may be negative, no tail is allowed.
  SparseFactor plain(upper, 0), tailed(upper, kNegative);
  CHECK(tailed.cost() < 0.6 * plain.cost());
  for (SparseFactor* factor : {&plain, &tailed}) {
    CHECK(factor->update(upper));
    CHECK(factor->pivots()[kNegative] < 0);
    const Matrix lower = Matrix(factor->lower()) + Matrix::Identity(kNodes, kNodes);
    const Matrix whole =
        cross(lower.transpose(), factor->pivots().asDiagonal() * lower.transpose());
    CHECK_CLOSE(Matrix(whole.triangularView<Eigen::Upper>()), system, 1e-10);
  }
}

TEST(the_tier_agrees_with_dense_algebra) {
  for (const auto& blocks : {SomeEffects(kRows).blocks, nested_blocks()}) {
    const Index rows = blocks[0].matrix.rows(), count = std::ssize(blocks);
    auto variances = std::make_shared<JointPrior>();
    for (Index k = 0; k < count; ++k)
      variances->append(std::make_shared<SpreadPrior>(RowMatrix(1, 0)));
    const Effects effects(blocks, variances, rows);
    const Index size = effects.size(), real = size - effects.prior.anchors();
    const auto [picks, distinct] = effects.beside(SparseRows(rows, 0));
    const Matrix columns = dense(product(picks, distinct)),
                 later = normal_matrix(rows, kLater + 1, random);
    SparseTier tier(effects.prior, {lower_triangle(sparse(cross(columns, columns))),
                                    cross(later, columns), cross(later, later)});
    tier.noise_variance = 0.6;
    const Vector coefficients = normal_vector(kLater, random);
    const Vector residuals = later.col(kLater) - later.leftCols(kLater).lazyProduct(coefficients);

    std::vector<double> errors;  // of the log density, which has a constant
    for (const double level : {-12, -1, 3}) {
      const Vector at = (normal_vector(count, random).array() + level).matrix();
      Matrix root = Matrix::Zero(real, real);
      double log_prior = 0;
      for (Index k = 0, first = 0; const auto& [matrix, structure, constraints, curves] : blocks) {
        root.block(first, first, matrix.cols(), matrix.cols()) =
            std::exp(at[k]) * constrained_root(dense(structure), dense(constraints));
        log_prior += at[k] - 3 * softplus(at[k]);
        first += matrix.cols();
        ++k;
      }
      const Matrix loadings = cross(root, columns.rightCols(real).transpose());
      const Matrix covariance = cross(loadings, loadings) + 0.6 * Matrix::Identity(rows, rows);
      const Matrix precision = inverse(covariance), gains = cross(loadings, root.transpose());

      CHECK(tier.condition(at));
      errors.push_back(tier.log_density(coefficients) - log_prior -
                       normal_log_density(residuals, covariance));
      CHECK_CLOSE(errors.back(), errors.front(), 1e-8);
      CHECK_CLOSE(tier.integrate(), 0.6 * cross(later, cross(precision, later)), 1e-8);

      const auto coloured = [&](const Vector& noise) -> Vector {
        Vector point(size + kLater);
        point << noise, coefficients;
        tier.colour(point);
        return point.head(size).tail(real);
      };
      const Vector mean = coloured(Vector::Zero(size));
      Matrix slopes(size, real);
      for (Index k = 0; k < size; ++k) slopes.row(k) = coloured(Vector::Unit(size, k)) - mean;
      const Matrix spread =
          cross(root.transpose(), root.transpose()) - cross(gains, cross(precision, gains));
      const double unit = std::exp(-2 * std::min(level, 0.0));
      CHECK_CLOSE(unit * mean, unit * cross(gains, cross(precision, residuals)), 1e-6);
      CHECK_CLOSE(unit * 0.6 * cross(slopes, slopes), unit * spread, 1e-6);
    }
  }
}

/// Columns that a tier is told to keep last are never taken for wide ones.
TEST(wide_covariates_that_go_first_change_nothing_but_the_cost) {
  constexpr Index kLength = 120, kWide = 40;
  const SomeEffects effects(kLength);
  const EffectPrior& prior = effects.core->prior;
  const auto [picks, distinct] =
      effects.core->beside(sparse(normal_matrix(kLength, kWide + 1, random)));
  const Matrix columns = dense(product(picks, distinct)),
               later = normal_matrix(kLength, kLater + 1, random);
  const SparseProducts products{lower_triangle(sparse(cross(columns, columns))),
                                cross(later, columns), cross(later, later)};
  const Index size = columns.cols(), length = size + kLater;
  const Vector at = normal_vector(4, random), tried = normal_vector(4, random);
  const Vector coefficients = normal_vector(kLater, random),
               gradient = normal_vector(length, random);

  SparseTier wide(prior, products, 1), plain(prior, products, kWide + 1);
  CHECK(wide.cost() < 0.5 * plain.cost());
  const auto describe = [&](SparseTier& tier) {
    CHECK(tier.condition(at));
    const Matrix remainder = tier.integrate();
    const auto coloured = [&](Vector point) {
      tier.colour(point);
      return point;
    };
    const Vector origin = coloured(Vector::Zero(length));
    Matrix slopes(length, length);
    for (Index k = 0; k < length; ++k) slopes.row(k) = coloured(Vector::Unit(length, k)) - origin;
    Vector pulled = gradient;
    coloured(Vector::Zero(length));
    tier.pull_back(pulled);
    CHECK_CLOSE(pulled, cross(slopes.transpose(), gradient), 1e-8);
    const double height = tier.log_density(coefficients);
    return std::vector<Matrix>{remainder, origin, slopes.bottomRows(kLater),
                               cross(slopes.topRows(size), slopes.topRows(size)),
                               Eigen::Vector2d(tier.try_out(tried) - height, tier.log_volume())};
  };
  const auto found = describe(wide), expected = describe(plain);
  for (size_t k = 0; k < found.size(); ++k) CHECK_CLOSE(found[k], expected[k], 1e-8);
}

TEST(products_with_effects_agree_with_their_matrices) {
  constexpr Index kLength = 200;
  Matrix staying = Matrix::Zero(kLength, 20), counting = staying, scattered = staying;
  for (Index row = 0; row < kLength; ++row) {
    staying(row, row / 30) = counting(row, row % 17) = 2;
    scattered(row, static_cast<Index>(20 * random.uniform())) = -1;
  }
  std::vector<EffectBlock> blocks;
  Matrix whole(kLength, 80);
  whole << staying, counting, scattered, 3 * staying;
  for (Index first = 0; first < whole.cols(); first += 20) {
    blocks.push_back(
        {sparse(whole.middleCols(first, 20)), sparse(Matrix::Identity(20, 20)), SparseRows(0, 20)});
  }
  const Effects effects(blocks, std::make_shared<SpreadPrior>(RowMatrix(4, 0)), kLength);
  const Vector values = normal_vector(80, random), scores = normal_vector(kLength, random);
  Vector workspace(effects.workspace_size()), sums = scores, pulled(80);
  effects.add_to(values, sums, workspace);
  effects.pull_back(scores, pulled, workspace);
  CHECK_CLOSE(sums, scores + cross(whole.transpose(), values), 1e-12);
  CHECK_CLOSE(pulled, cross(whole, scores), 1e-12);
}

TEST(a_warp_is_inverted_far_into_its_tails) {
  for (const Warp& warp : {Warp{}, Warp{{0.2, 0.01, 3, 0}}, Warp{{-1, 0.3, 0.5, 2}}}) {
    for (const double normal : {-300., -4., -0.1, 0., 1., 9., 1e4}) {
      CHECK_CLOSE(warp.inverse(warp(normal).value), normal, 1e-10);
    }
  }
}

}  // namespace
}  // namespace lagwise::testing
