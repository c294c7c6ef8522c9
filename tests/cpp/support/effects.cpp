#include "support/effects.hpp"

#include "priors/published.hpp"
#include "priors/spread.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"

namespace lagwise::testing {
namespace {

constexpr Index kAreas = 6, kLevels = 3, kKnots = 5;
constexpr Index kCurves = 3, kCurveSize = 3, kCurveDimension = kCurveSize + 5;
constexpr Normal kLogScale{-1, 1.2};  // of the levels; the other scales are Lomax

struct Miscounted final : SpreadPrior {
  Miscounted() : SpreadPrior(RowMatrix(1, 0)) {}
  double log_density(VectorIn at, VectorIn variances, VectorIn slopes,
                     VectorOut gradient) const override {
    return SpreadPrior::log_density(at, variances, slopes, gradient) - std::log(variances[0]);
  }
};

}  // namespace

SparseRows sparse(const Matrix& matrix) { return matrix.sparseView(); }
Matrix dense(const SparseRows& matrix) { return matrix; }

Matrix constrained_root(const Matrix& structure, const Matrix& constraints) {
  const Matrix covariance = inverse(structure + cross(constraints, constraints));
  const Matrix root = cholesky(covariance), normals = constraints.transpose();
  if (constraints.rows() == 0) return root;
  const Matrix gains = cross(normals, covariance);
  return root -
         cross(gains, cross(inverse(cross(normals, gains.transpose())), cross(normals, root)));
}

SomeEffects::SomeEffects(Index rows, bool miscounted, Curves curves)
    : curves_(curves), curve_count_(curves == Curves::kNone ? 0 : kCurves) {
  Matrix areas = Matrix::Zero(rows, kAreas), levels = Matrix::Zero(rows, kLevels);
  Matrix hats = Matrix::Zero(rows, kKnots), bends = Matrix::Zero(kKnots - 2, kKnots);
  for (Index row = 0; row < rows; ++row) {
    areas(row, row / 2 % 4) = levels(row, row % kLevels) = 0.6;
    const double time = (kKnots - 1.0) * row / rows, past = time - std::floor(time);
    hats.row(row).segment<2>(static_cast<Index>(time)) << 1 - past, past;
  }
  for (Index k = 0; k < bends.rows(); ++k) bends.row(k).segment<3>(k) << 1, -2, 1;
  const Matrix edges{
      {1, -1, 0, 0, 0, 0}, {0, 1, -1, 0, 0, 0}, {0, 0, 0, 1, 0, 0}, {0, 0, 0, 0, 1, -1}};
  const Matrix parts{{1, 1, 1, 0, 0, 0}, {0, 0, 0, 0, 1, 1}};
  const Matrix moments{{1, 2, 2, 2, 0.5}, {-3, -1, 0.5, 2, 1}};

  columns.resize(rows, 2 * kAreas + kLevels + kKnots + curve_count_ * kCurveSize);
  constraints.setZero(4, columns.cols());
  Index first = 0, top = 0;
  const auto add = [&](const Matrix& matrix, const Matrix& steps, const Matrix& sums) {
    structures_.push_back(cross(steps, steps));
    roots_.push_back(constrained_root(structures_.back(), sums));
    blocks.push_back({sparse(matrix), sparse(structures_.back()), sparse(sums)});
    columns.middleCols(first, matrix.cols()) = matrix;
    constraints.block(top, first, sums.rows(), sums.cols()) = sums;
    first += matrix.cols();
    top += sums.rows();
  };
  add(areas, edges, parts);
  add(areas, Matrix::Identity(kAreas, kAreas), Matrix(0, kAreas));
  add(levels, Matrix::Identity(kLevels, kLevels), Matrix(0, kLevels));
  add(hats, bends, moments);

  auto prior = std::make_shared<JointPrior>();
  prior->append(std::make_shared<SpreadPrior>(RowMatrix{{1}, {0}}));
  prior->append(std::make_shared<SpreadPrior>(RowMatrix(1, 0), kLogScale));
  prior->append(miscounted ? std::make_shared<Miscounted>()
                           : std::make_shared<SpreadPrior>(RowMatrix(1, 0)));
  if (curve_count_) {
    auto own = columns.rightCols(kCurves * kCurveSize).setZero();
    for (Index row = 0; row < rows; ++row) {
      for (Index k = 0; k < kCurveSize; ++k) {
        own(row, row / 2 % kCurves * kCurveSize + k) = 0.3 * std::sin(1.7 * (row + k) * (row + k));
      }
    }
    blocks.push_back(
        EffectBlock::of_curves(sparse(own), {kCurves, make_default_prior(kCurveSize)}));
    prior->append(std::make_shared<FixedPrior>(1, 1));
  }
  core = std::make_shared<Effects>(blocks, prior, rows);
}

Vector SomeEffects::deviations(const Vector& hyperparameters) {
  const Vector scales = hyperparameters.array().exp();
  const double share = logistic(hyperparameters[1]);
  return Eigen::Vector4d(scales[0] * std::sqrt(share), scales[0] * std::sqrt(1 - share), scales[2],
                         scales[3]);
}

Matrix SomeEffects::curve_root(const Draw& draw, Index curve) const {
  const Matrix root =
      default_factor(draw.curve_hyperparameters.segment<kCurveDimension>(curve * kCurveDimension));
  return curves_ == Curves::kRough ? Matrix(root.diagonal().asDiagonal()) : root;
}

SomeEffects::Draw SomeEffects::draw(Random& random) const {
  Draw result{Vector(4), Vector(columns.cols())};
  for (double& scale : result.hyperparameters)
    scale = std::log(std::expm1(random.exponential() / 2));
  result.hyperparameters[1] = random.normal();
  result.hyperparameters[2] = kLogScale.mean + kLogScale.sd * random.normal();
  const Vector scales = deviations(result.hyperparameters);
  for (Index first = 0, block = 0; const Matrix& root : roots_) {
    const Vector noise = scales[block++] * normal_vector(root.rows(), random);
    result.effects.segment(first, root.rows()) = root.lazyProduct(noise);
    first += root.rows();
  }
  result.curve_hyperparameters.resize(curve_count_ * kCurveDimension);
  for (Index curve = 0; curve < curve_count_; ++curve) {
    result.curve_hyperparameters.segment<kCurveDimension>(curve * kCurveDimension) =
        draw_default_hyperparameters(kCurveSize, random);
    result.effects.tail((kCurves - curve) * kCurveSize).head<kCurveSize>() =
        curve_root(result, curve) * normal_vector(kCurveSize, random);
  }
  return result;
}

Statistics& SomeEffects::describe(const Draw& draw, Statistics& statistics) const {
  require(constraints.lazyProduct(draw.effects).norm() <= 1e-9 * draw.effects.norm(),
          "the effects break their constraints");
  statistics.add("effect hyperparameters", draw.hyperparameters).add("effects", draw.effects);
  const Vector scales = deviations(draw.hyperparameters);
  for (Index first = 0, block = 0; const Matrix& structure : structures_) {
    const Vector own = draw.effects.segment(first, structure.rows()) / scales[block];
    statistics.add("roughness of block " + std::to_string(block++),
                   own.dot(structure.lazyProduct(own)));
    first += structure.rows();
  }
  for (Index curve = 0; curve < curve_count_; ++curve) {
    const Vector own = draw.effects.tail((kCurves - curve) * kCurveSize).head<kCurveSize>();
    statistics.add("noise of curve " + std::to_string(curve),
                   curve_root(draw, curve).triangularView<Eigen::Upper>().solve(own));
  }
  return statistics.add("curve hyperparameters", draw.curve_hyperparameters);
}

}  // namespace lagwise::testing
