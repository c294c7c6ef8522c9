#include "priors/spread.hpp"
#include "support/default_prior.hpp"
#include "support/dense.hpp"
#include "support/joint.hpp"
#include "tiers/nested.hpp"
#include "tiers/tiers.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

// More sites than fit in one block, and fewer rows than coefficients, so that each S is singular.
constexpr Index kSites = 18, kRows = 3, kCurve = 4, kCurves = 2, kShared = 3, kOwn = kShared + 1;
constexpr Index kDimension = 4;  // two scales and two z

/// Site i sees y = X m_i + Z u_i + standard normal noise.
struct Site {
  Matrix x, z;
  Vector predictors, y;

  /// X m_i is this times the pooled coefficients.
  Matrix pooled_columns() const {
    Matrix columns(kRows, kCurves * kCurve);
    for (Index p = 0; p < kCurves; ++p) columns.middleCols(p * kCurve, kCurve) = predictors[p] * x;
    return columns;
  }
  Matrix covariance(const Vector& variances) const {
    return Matrix::Identity(kRows, kRows) + (z * variances.asDiagonal()).lazyProduct(z.transpose());
  }
};

RowMatrix loadings() { return (RowMatrix(kShared, 2) << 1, 0, 0, 1.5, -1, -0.5).finished(); }

std::shared_ptr<const Prior> joined(std::shared_ptr<const Prior> a,
                                    std::shared_ptr<const Prior> b) {
  auto joint = std::make_shared<JointPrior>();
  joint->append(a);
  joint->append(b);
  return joint;
}

std::shared_ptr<const Prior> spread_prior() {
  return joined(std::make_shared<SpreadPrior>(loadings()),
                std::make_shared<SpreadPrior>(RowMatrix(1, 0)));
}

/// The spread's prior as docs/sites.md states it.
Vector draw_spread(Random& random) {
  Vector spread = normal_vector(kDimension, random);
  for (const Index place : {0, 3}) spread[place] = std::log(std::expm1(random.exponential() / 2));
  return spread;
}

Vector spread_variances(const Vector& spread) {
  const Vector shares = loadings().lazyProduct(spread.segment(1, 2)).array().exp();
  return (Vector(kOwn) << std::exp(2 * spread[0]) * shares / shares.sum(), std::exp(2 * spread[3]))
      .finished();
}

std::vector<Site> simulate(const Vector& pooled, const Vector& variances, Random& random) {
  std::vector<Site> sites(kSites);
  for (Site& site : sites) {
    site.x = normal_matrix(kRows, kCurve, random);
    site.z = normal_matrix(kRows, kOwn, random) + site.x;
    site.predictors = Eigen::Vector2d(1, random.normal());
    const Vector own = variances.cwiseSqrt().cwiseProduct(normal_vector(kOwn, random));
    site.y = site.pooled_columns().lazyProduct(pooled) + site.z.lazyProduct(own) +
             normal_vector(kRows, random);
  }
  return sites;
}

Matrix with_outcome(const Matrix& columns, const Vector& y) {
  return (Matrix(kRows, columns.cols() + 1) << columns, y).finished();
}

SiteSummaries summarise(const std::vector<Site>& sites) {
  Matrix products = Matrix::Zero(kCurves * kCurve + 1, kCurves * kCurve + 1);
  RowMatrix predictors(kSites, kCurves), informations(kSites, kOwn * kOwn);
  RowMatrix couplings(kSites, kOwn * (kCurve + 1));
  for (Index i = 0; const Site& site : sites) {
    const Matrix columns = with_outcome(site.pooled_columns(), site.y);
    products += cross(columns, columns);
    predictors.row(i) = site.predictors;
    informations.row(i) = cross(site.z, site.z).reshaped();
    couplings.row(i++) = cross(site.z, with_outcome(site.x, site.y)).reshaped();
  }
  return {products, predictors, informations, couplings};
}

double log_likelihood(const std::vector<Site>& sites, const Vector& pooled,
                      const Vector& variances) {
  double total = 0;
  for (const Site& site : sites) {
    const Vector residuals = site.y - site.pooled_columns().lazyProduct(pooled);
    total += normal_log_density(residuals, site.covariance(variances));
  }
  return total;
}

/// The log likelihood less its determinants, which the data all but fix.
double misfit(std::vector<Site> sites, const Vector& pooled, const Vector& variances) {
  const double whole = log_likelihood(sites, pooled, variances);
  for (Site& site : sites) site.y.setZero();
  return whole - log_likelihood(sites, 0 * pooled, variances);
}

/// `exaggeration` multiplies the deviations' true variances, to plant an error.
JointResult pooling_test(double exaggeration, Index replicates, Random& random) {
  const auto prior = joined(make_default_prior(kCurve), make_default_prior(kCurve));
  const auto of_spread = spread_prior();
  return joint_test(replicates, [&] {
    const Vector first = draw_default_hyperparameters(kCurve, random);
    const Vector second = draw_default_hyperparameters(kCurve, random),
                 spread = draw_spread(random);
    Vector hyperparameters(prior->dimension()), pooled(prior->size());
    hyperparameters << first, second;
    pooled << draw_default_coefficients(first, random), draw_default_coefficients(second, random);
    const auto sites = simulate(pooled, exaggeration * spread_variances(spread), random);
    const auto statistics = [&](const Vector& d, const Vector& h, const Vector& s) {
      return Statistics()
          .add("coefficients", d)
          .add("hyperparameters", h)
          .add("spread", s)
          .add("misfit", misfit(sites, d, spread_variances(s)));
    };

    const SiteSummaries summaries = summarise(sites);
    Tiers chain(*prior, hyperparameters, 0);
    chain.add(std::make_unique<GroupedTier>(summaries, *of_spread, spread, 0));
    for (int step = 0; step < 3; ++step) chain.step(random);
    Layout layout;
    Tiers::describe(*prior, layout);
    Vector record(record_size(layout) + kDimension + kOwn);
    chain.record(Recorder(record.data()));
    const Index size = prior->size(), dimension = prior->dimension();
    return Replicate{statistics(pooled, hyperparameters, spread),
                     statistics(record.head(size), record.segment(size, dimension),
                                record.segment(record_size(layout), kDimension))};
  });
}

constexpr Index kUnits = 5;

std::vector<Index> units_of_sites() {
  std::vector<Index> units(kSites);
  for (Index site = 0; site < kSites; ++site) units[site] = site * site % 7 % kUnits;
  return units;  // of unequal sizes, and one has no site
}

/// The sites with `sign` times their units' deviations added.
std::vector<Site> shifted(std::vector<Site> sites, const Matrix& deviations, double sign) {
  for (Index site = 0; const Index unit : units_of_sites()) {
    sites[site].y += sign * sites[site].z.lazyProduct(deviations.col(unit));
    ++site;
  }
  return sites;
}

/// `exaggeration` multiplies the true variances of the units' deviations.
JointResult nested_test(double exaggeration, Index replicates, Random& random) {
  const auto prior = joined(make_default_prior(kCurve), make_default_prior(kCurve));
  const auto of_spread = spread_prior();
  return joint_test(replicates, [&] {
    const Vector first = draw_default_hyperparameters(kCurve, random);
    const Vector second = draw_default_hyperparameters(kCurve, random);
    const Vector within = draw_spread(random), between = draw_spread(random);
    Vector hyperparameters(prior->dimension()), pooled(prior->size());
    hyperparameters << first, second;
    pooled << draw_default_coefficients(first, random), draw_default_coefficients(second, random);
    const Matrix deviations = (exaggeration * spread_variances(between)).cwiseSqrt().asDiagonal() *
                              normal_matrix(kOwn, kUnits, random);
    const auto sites = shifted(simulate(pooled, spread_variances(within), random), deviations, 1);
    const auto statistics = [&](const Vector& d, const Vector& s, const Vector& b,
                                const Matrix& v) {
      const Vector squares = v.rowwise().squaredNorm();
      return Statistics()
          .add("coefficients", d)
          .add("within", s)
          .add("between", b)
          .add("deviations", Vector(v.col(0)))
          .add("their size", squares.cwiseQuotient(spread_variances(b)).sum())
          .add("misfit", misfit(shifted(sites, v, -1), d, spread_variances(s)));
    };

    const SiteSummaries summaries = summarise(sites);
    Tiers chain(*prior, hyperparameters, 0);
    chain.add(
        std::make_unique<NestedTier>(summaries, units_of_sites(), *of_spread, within, between, 0));
    for (int step = 0; step < 3; ++step) chain.step(random);
    Layout layout;
    Tiers::describe(*prior, layout);
    const Index own = record_size(layout), level = kDimension + kOwn;
    Vector record(own + 2 * level + kOwn * kUnits);
    chain.record(Recorder(record.data()));
    return Replicate{statistics(pooled, within, between, deviations),
                     statistics(record.head(prior->size()), record.segment(own, kDimension),
                                record.segment(own + level, kDimension),
                                record.tail(kOwn * kUnits).reshaped(kOwn, kUnits))};
  });
}

}  // namespace

TEST(nested_pooling_keeps_the_joint_distribution) { CHECK_PASSED(nested_test(1, 3000, random)); }

TEST(a_wrong_spread_of_the_units_is_caught) { CHECK_REFUTED(nested_test(2, 1000, random)); }

TEST(the_spread_has_the_dense_density_and_its_gradient) {
  const Vector pooled = normal_vector(kCurves * kCurve, random);
  const auto sites = simulate(pooled, Vector::Ones(kOwn), random);
  const SiteSummaries summaries = summarise(sites);
  const auto prior = spread_prior();
  GroupedTier target(summaries, *prior, Vector::Zero(kDimension), 0);
  target.set_pooled(pooled);
  const auto dense = [&](const Vector& s) {
    double total = log_likelihood(sites, pooled, spread_variances(s));
    for (const Index place : {0, 3}) total += s[place] - 3 * std::log1p(std::exp(s[place]));
    return total - 0.5 * s.segment(1, 2).squaredNorm();
  };
  const Vector one = draw_spread(random), other = draw_spread(random);
  Vector gradient(kDimension);
  const double before = target.log_density(one, gradient);
  CHECK_CLOSE(target.log_density(other, gradient) - before, dense(other) - dense(one), 1e-9);
  CHECK_CLOSE(gradient, numerical_gradient(dense, other), 1e-6);
}

TEST(a_vast_spread_is_improbable_though_no_site_identifies_its_deviations) {
  const Vector pooled = normal_vector(kCurves * kCurve, random);
  const SiteSummaries summaries = summarise(simulate(pooled, Vector::Ones(kOwn), random));
  const auto prior = spread_prior();
  Vector spread = Vector::Zero(kDimension), gradient(kDimension);
  GroupedTier target(summaries, *prior, spread, 0);
  target.set_pooled(pooled);
  for (double last = kInfinity; spread[0] < 50; spread[3] = spread[0] += 5) {
    const double density = target.log_density(spread, gradient);
    CHECK(density < last);
    last = density;
  }
}

TEST(the_pooled_products_are_those_of_generalised_least_squares) {
  const Vector spread = draw_spread(random), variances = spread_variances(spread);
  const auto sites = simulate(normal_vector(kCurves * kCurve, random), variances, random);
  Matrix expected = Matrix::Zero(kCurves * kCurve + 1, kCurves * kCurve + 1);
  for (const Site& site : sites) {
    const Matrix columns = with_outcome(site.pooled_columns(), site.y);
    expected += cross(columns, cross(inverse(site.covariance(variances)), columns));
  }
  const SiteSummaries summaries = summarise(sites);
  const auto prior = spread_prior();
  CHECK_CLOSE(GroupedTier(summaries, *prior, spread, 0).integrate(), expected, 1e-9);
}

TEST(drawn_deviations_have_their_conditional_distribution) {
  constexpr Index kDraws = 40000;
  const Matrix z = normal_matrix(kRows, kOwn, random), information = cross(z, z);
  const Vector score = normal_vector(kOwn, random), variances = Eigen::Vector4d(2, 1, 0.3, 0.01);
  const Matrix precision = information + Matrix(variances.cwiseInverse().asDiagonal());
  Matrix draws = draw_deviations(information, score.transpose().replicate(kDraws, 1),
                                 variances.transpose().replicate(kDraws, 1), random);
  const Matrix covariance = inverse(precision);
  draws.rowwise() -= cross(score, covariance).row(0);
  const auto unit = covariance.diagonal().cwiseSqrt().cwiseInverse().eval();
  CHECK_CLOSE(Matrix(unit.asDiagonal() * cross(draws, draws) * unit.asDiagonal() / kDraws),
              Matrix(unit.asDiagonal() * covariance * unit.asDiagonal()),
              5 * std::sqrt(2.0 / kDraws));
}

TEST(pooling_keeps_the_joint_distribution) { CHECK_PASSED(pooling_test(1, 3000, random)); }

TEST(a_wrong_spread_is_caught) { CHECK_REFUTED(pooling_test(2, 1500, random)); }

TEST(a_step_allocates_nothing) {
  const auto prior = make_default_prior(kCurves * kCurve), of_spread = spread_prior();
  const SiteSummaries summaries =
      summarise(simulate(normal_vector(prior->size(), random), Vector::Ones(kOwn), random));
  Tiers chain(*prior, prior->start(random), 0);
  chain.add(std::make_unique<GroupedTier>(summaries, *of_spread, of_spread->start(random), 0));
  chain.step(random);
  CHECK(allocations_in([&] { chain.step(random); }) == 0);
}

TEST(summaries_of_unequal_shapes_are_refused) {
  const RowMatrix ones = RowMatrix::Ones(2, 1);
  CHECK_THROWS("shapes", SiteSummaries(Matrix::Zero(3, 3), ones, ones, ones));
}
