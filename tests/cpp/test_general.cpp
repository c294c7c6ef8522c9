#include <utility>

#include "families/blocks.hpp"
#include "models/general.hpp"
#include "support/dense.hpp"
#include "support/designs.hpp"
#include "support/effects.hpp"
#include "support/joint.hpp"
#include "support/records.hpp"
#include "support/terms_prior.hpp"

namespace lagwise::testing {
namespace {

constexpr Index kLagSize = 4;
constexpr double kPriorSd = 0.4;
const Poll kNoPoll = [] {};

/// Far from the identity, and from any that would suit the data.
std::vector<Warp> some_warps(const Regression& regression) {
  return {regression.scalar_priors.size(), Warp{{0.2, 0.7, 0.4, 0.1}}};
}

/// The priors of docs/families.md, on the core's scales.
double log_spread(Random& random) { return std::log(random.exponential()); }
double log_nu(Random& random) { return std::log(10 * random.gamma(2)); }
double log_odds(Random& random) { return std::log(1 / random.uniform() - 1); }
double persistence(Random& random) { return std::log(random.gamma(3) / random.exponential()); }

struct Case {
  const char* family;
  std::vector<double (*)(Random&)> scalars = {};
  Index side = 0;  // columns; a single one of a count family is the constant zero probability
  Index order = 0;
  bool stratified = false;
  double level = 1;  // the offset
  TermsPrior terms{kLagSize};
  std::shared_ptr<const SomeEffects> effects = {};
  Index cases = 1;                 // in each stratum of 0/1 outcomes
  const char* drawn_as = nullptr;  // another family, as a planted error

  bool is(const std::string& name) const { return name == family; }
  bool constant_side() const { return side == 1 && (is("zip") || is("zinb")); }
};

const Case kPoisson{"poisson"}, kNegbin{"negbin", {log_spread}}, kZip{"zip", {}, 1};
const Case kGamma{"gamma", {log_spread}};
const Case kSerialGamma{"gamma", {log_spread, persistence, log_odds}, 0, 1};
const Case kSparse{"poisson", {}, 0, 0, false, std::log(0.2)};
const std::vector<Case> kRowCases = {kPoisson,
                                     kSparse,
                                     kNegbin,
                                     kGamma,
                                     kZip,
                                     {"zip", {}, 2},
                                     {"zinb", {log_spread}, 1},
                                     {"binomial"},
                                     {"zinb", {log_spread}, 2},
                                     {"gaussian", {}, 2},
                                     {"student", {log_nu}, 1}};
const std::vector<Case> kSerialCases = {{"poisson", {log_spread, persistence}, 0, 1},
                                        {"negbin", {log_spread, persistence, log_odds}, 0, 1},
                                        {"zip", {log_spread, persistence}, 1, 1},
                                        {"zinb", {log_spread, persistence, log_odds}, 2, 1},
                                        {"binomial", {log_spread, persistence}, 0, 1},
                                        kSerialGamma,
                                        {"gaussian", {log_odds}, 2, 1},
                                        {"student", {log_nu, log_odds, log_odds, log_odds}, 2, 3}};
const Case kCox{.family = "cox", .stratified = true};
const Case kSeveralCases{.family = "binomial", .stratified = true, .cases = 2};
const std::vector<Case> kStratifiedCases = {{"poisson", {}, 0, 0, true},
                                            {"negbin", {log_spread}, 0, 0, true},
                                            {"binomial", {}, 0, 0, true},
                                            kCox,
                                            kSeveralCases};

std::vector<Case> all_cases() {
  std::vector<Case> cases = kRowCases;
  cases.insert(cases.end(), kSerialCases.begin(), kSerialCases.end());
  cases.insert(cases.end(), kStratifiedCases.begin(), kStratifiedCases.end());
  return cases;
}

Case with_effects(Case c, Index rows, bool miscounted = false, SomeEffects::Curves curves = {}) {
  c.effects = std::make_shared<SomeEffects>(rows, miscounted, curves);
  return c;
}

void announce(const Case& c) {
  std::printf("  %s, side %td, order %td%s%s\n", c.family, c.side, c.order,
              c.stratified ? ", strata" : "", c.effects ? ", effects" : "");
}

PredictorData with_prior(Design design, double offset, double precision) {
  const Index rows = design.rows(), columns = design.covariates.cols();
  return {std::move(design), Vector::Constant(rows, offset), Vector::Zero(columns),
          Vector::Constant(columns, precision)};
}

/// Its outcome is drawn where the priors peak.
Regression make_regression(const Case& c, Index rows, Random& random, Index banded = 2) {
  const DesignShape shape{rows, banded, 1, {{3, kLagSize}}, {rows / 2}, c.terms.smooth};
  Design mean = random_design(shape, random), side = random_design({rows, 0, c.side}, random);
  mean.lags[0].basis *= 0.15;
  if (c.terms.smooth) mean.lags[1].basis *= 0.4;
  if (c.constant_side()) side.covariates.coeffs() = 1;

  const double trials = c.is("binomial") && !c.stratified ? 4 : 1;
  Observations observations{
      c.family, Vector::Zero(rows), Vector::Constant(rows, trials), {}, continues(shape),
      c.order,  c.constant_side()};
  for (Index row = 1; row < rows; ++row) {
    observations.predecessors[row] *= observations.predecessors[row - 1] + 1;
  }
  if (c.stratified) {
    const Index strata = rows / 4;
    observations.strata.resize(rows);
    for (Index row = 0; row < rows; ++row) observations.strata[row] = row % strata;
    const bool has_counts = c.cases == 1 && (c.is("poisson") || c.is("negbin"));
    observations.outcome.head(c.cases * strata).setConstant(has_counts ? 9 : 1);
  }
  const double precision = 1 / square(kPriorSd);
  Regression regression(observations, with_prior(mean, c.level, precision),
                        with_prior(side, 0, c.constant_side() ? 0 : precision),
                        c.effects ? c.effects->core : nullptr);
  regression.observations.outcome = LogJoint(regression).simulate(regression.start, random);
  return regression;
}

Vector near_start(const Regression& regression, Random& random) {
  return regression.start + 0.3 * normal_vector(regression.size(), random);
}

void check_gradient(Target& target, const Vector& position) {
  Vector gradient(position.size()), unused(position.size());
  const double height = target.log_density(position, gradient);
  CHECK_CLOSE(target.value(position, unused), height, 1e-12);
  const auto density = [&](const Vector& at) { return target.log_density(at, unused); };
  CHECK_CLOSE(gradient, numerical_gradient(density, position), 1e-6);
}

TEST(gradients_match_finite_differences) {
  const auto prior = make_default_prior(kLagSize);
  for (const Case& c : all_cases()) {
    const Regression regression = make_regression(c, 300, random);
    const GeneralModel model(regression, prior, {}, kNoPoll);
    Vector joint_position = normal_vector(regression.size() + prior->dimension(), random);
    prior->initialise(random, joint_position.tail(prior->dimension()));
    GeneralWorkspace shared(regression, *prior, model.first_stand_in(),
                            joint_position.tail(prior->dimension()), 0);

    WhitenedTarget whitened(shared, some_warps(regression));
    JointTarget joint(shared, *prior);
    check_gradient(whitened, joint_position.head(regression.size()));
    check_gradient(joint, joint_position);
  }
}

TEST(gradients_with_effects_match_finite_differences) {
  const auto prior = make_default_prior(kLagSize);
  for (const Case& c : all_cases()) {
    const Regression regression = make_regression(with_effects(c, 60), 60, random);
    const GeneralModel model(regression, prior, {}, kNoPoll);
    GeneralWorkspace shared(regression, *prior, model.first_stand_in(), prior->start(random), 0);
    WhitenedTarget whitened(shared, some_warps(regression));
    check_gradient(whitened, normal_vector(regression.size(), random));
  }
}

TEST(sparse_information_agrees_with_that_of_plain_columns) {
  constexpr Index kRows = 24;  // within the reach of a level filter
  for (const Case& plain : all_cases()) {
    const Case c = with_effects(plain, kRows);
    const Regression regression = make_regression(c, kRows, random);
    Regression probed = regression;
    probed.banded_size = 0;
    const Vector point = near_start(regression, random);
    const Matrix expected = dense(LogJoint(probed).information(point, kNoPoll));
    const SparseProducts products = LogJoint(regression).sparse_information(point, kNoPoll);
    Matrix found(expected.rows(), expected.cols());
    for (Index k = 0; k < found.cols(); ++k)
      products.multiply(Vector::Unit(found.rows(), k), found.col(k));
    CHECK_CLOSE(found, expected, c.order ? 0.1 : 1e-10);
  }
}

TEST(information_is_the_variance_of_the_score) {
  constexpr int kSeries = 1500;
  for (const Case& c : all_cases()) {
    Regression regression = make_regression(c, 60, random, 12);
    const Vector point = near_start(regression, random);
    const Index size = point.size();
    regression.prior_precisions.setZero();
    regression.scalar_priors.clear();
    Matrix scores(kSeries, size), information = Matrix::Zero(size, size);
    for (int series = 0; series < kSeries; ++series) {
      regression.observations.outcome = LogJoint(regression).simulate(point, random);
      LogJoint joint(regression);
      Vector score(size);
      joint.evaluate(point, score);
      scores.row(series) = score;
      if (series % 10 == 0) {
        information += dense(joint.information(point, kNoPoll)).topLeftCorner(size, size) * 10;
      }
    }
    const Vector scales = information.diagonal().cwiseSqrt().cwiseInverse();
    const Matrix error =
        scales.asDiagonal() * (cross(scores, scores) - information) * scales.asDiagonal();
    announce(c);
    // Beyond chance, this leaves room for the families whose information is approximate.
    CHECK_CLOSE(error, Matrix::Zero(size, size), 0.4);
    CHECK_CLOSE(scores.colwise().sum().transpose().cwiseProduct(scales), Vector::Zero(size), 5.5);
  }
}

/// Standard normal noise, given that slopes * noise = target. Anchors are left free, and the
/// constraints make some of the equations redundant.
Vector noise_given(const Matrix& slopes, const Vector& target, const Matrix& constraints,
                   Random& random) {
  const Index size = target.size() - constraints.rows();
  const Vector scales = slopes.bottomRows(size).rowwise().norm();
  const Matrix normals = slopes.bottomRows(size).transpose() * scales.cwiseInverse().asDiagonal();
  Matrix redundant = constraints * scales.head(constraints.cols()).asDiagonal();
  redundant.rowwise().normalize();
  Matrix products = cross(normals, normals);
  products.topLeftCorner(redundant.cols(), redundant.cols()) += cross(redundant, redundant);
  const Vector noise = normal_vector(target.size(), random);
  const Vector missing = target.tail(size).cwiseQuotient(scales) - cross(normals, noise);
  return noise + cross(normals.transpose(), cross(inverse(products), missing));
}

/// The (u, e) that give these parameters, which but for the warps are an affine function of them.
Vector whitened_position(GeneralWorkspace& shared, const Vector& parameters,
                         const SomeEffects* effects, Random& random) {
  const auto map = [&](const Vector& position) {
    WhitenedTarget(shared).colour(position);
    shared.tiers.colour(shared.parameters);
    return shared.parameters;
  };
  const Index size = parameters.size();
  const Vector origin = map(Vector::Zero(size));
  Matrix slopes(size, size);
  for (Index k = 0; k < size; ++k) slopes.col(k) = map(Vector::Unit(size, k)) - origin;
  Vector position = effects ? noise_given(slopes, parameters - origin, effects->constraints, random)
                            : slopes.triangularView<Eigen::Upper>().solve(parameters - origin);
  const auto warps = some_warps(shared.joint.regression());
  for (Index place = shared.others - std::ssize(warps); const Warp& warp : warps) {
    double normal = 0;
    for (double step = 64; step > 1e-14; step /= 2) {
      normal += warp(normal).value < position[place] ? step : -step;
    }
    position[place++] = normal;
  }
  return position;
}

/// Far from any that would suit the data.
void tilt_steeply(Tilt& tilt, Index blocks) {
  for (Index k = 0; k < 20 * (blocks + 1); ++k) {
    const Index own = k % (blocks + 1);
    tilt.observe(Vector::Unit(blocks + 1, own), own == blocks ? -0.5 : own % 2 ? 2 : -2, 1);
  }
  require(tilt.update(), "the tilt stayed level");
}

/// So few rows can put the mode far out, and under a stand-in from there no chain would move. This
/// keeps the outcome, of several, whose mode is nearest to where the priors peak.
void choose_typical_outcome(Regression& regression, const std::shared_ptr<const Prior>& prior,
                            Random& random) {
  Vector &outcome = regression.observations.outcome, best;
  double nearest = kInfinity;
  for (int count = 0; count < 10; ++count) {
    outcome = LogJoint(regression).simulate(regression.start, random);
    const GeneralModel model(regression, prior, {}, kNoPoll);
    const Vector peak = model.first_stand_in().peak(Vector::Ones(prior->size()));
    if (const double distance = (peak - regression.start).norm(); distance < nearest) {
      nearest = distance;
      best = outcome;
    }
  }
  outcome = best;
}

/// The stand-in is made once, from other data, so it is far poorer than in use.
JointResult test_jointly(const Case& c, Moves moves, Index replicates, Random& random) {
  const int steps = moves == Moves::kWhitened || moves == Moves::kJoint ? 2 : 12;
  const auto prior = c.terms.make();
  Regression regression = make_regression(c, 16, random);
  choose_typical_outcome(regression, prior, random);
  const GeneralModel model(regression, prior, moves, kNoPoll);
  GeneralWorkspace shared(regression, *prior, model.first_stand_in(), prior->start(random), 0);
  Vector& outcome = regression.observations.outcome;
  Regression source = regression;
  if (c.drawn_as) {
    source.observations.family = c.drawn_as;
    source.observations.outcome.setZero().head(c.cases * 4).setOnes();
  }
  LogJoint simulator(source);
  announce(c);

  return joint_test(replicates, [&] {
    Vector hyperparameters, parameters;
    SomeEffects::Draw effects;
    // Leaving out data that overflow selects on the data alone, which keeps the test valid. So does
    // leaving out parameters whose density overflows, since no chain moves there.
    Vector unused(regression.size());
    do {
      hyperparameters = c.terms.draw_hyperparameters(random);
      parameters = kPriorSd * normal_vector(regression.size(), random);
      parameters.tail(prior->size()) = c.terms.draw_coefficients(hyperparameters, random);
      Index place = regression.first_scalar();
      if (c.constant_side()) parameters[place - 1] = log_odds(random);
      for (const auto draw : c.scalars) parameters[place++] = draw(random);
      if (c.effects) {
        effects = c.effects->draw(random);
        parameters.head(regression.first_covariate()) =
            regression.effects->prior.with_anchors(effects.effects);
      }
      outcome = simulator.simulate(parameters, random);
    } while (!(outcome.array().abs() < 1e6).all() ||
             (c.is("gamma") && outcome.minCoeff() < 1e-100) ||
             std::isnan(LogJoint(regression).evaluate(parameters, unused)));

    // The terms that the core leaves out would otherwise swamp those that move.
    const bool has_factorials =
        !c.is("gaussian") && !c.is("student") && !c.is("gamma") && !c.stratified;
    const double constant = has_factorials ? log_factorials(outcome.array()).sum() : 0;
    const auto statistics = [&](const Vector& at, const Vector& hyper) {
      double fit = LogJoint(regression).evaluate(at, unused) - constant;
      if (c.is("gamma")) {  // and so would its normaliser, which the data all but fix
        const double shape = std::exp(-2 * at[regression.first_scalar()]);
        fit -= outcome.size() * (shape * (std::log(shape) - 1) - std::lgamma(shape));
      }
      Statistics all;
      if (c.effects) c.effects->describe(effects, all);
      return all.add("parameters", at.tail(at.size() - regression.first_covariate()))
          .add("hyperparameters", hyper)
          .add("noise", c.terms.noise(hyper, at.tail(prior->size())))
          .add("log joint", fit);
    };
    const Statistics before = statistics(parameters, hyperparameters);
    if (c.effects) {
      CurveSampler(regression.effects->prior, effects.curve_hyperparameters, 0)
          .attach(*shared.stand_in.effects);
      require(shared.stand_in.effects->condition(effects.hyperparameters), "no stand-in");
      shared.tiers.integrate();
    }
    require(shared.tiers.dense.condition(hyperparameters), "no stand-in");
    GeneralChain chain(
        model, hyperparameters, whitened_position(shared, parameters, c.effects.get(), random), 0,
        some_warps(regression), effects.hyperparameters, effects.curve_hyperparameters);
    if (c.effects) tilt_steeply(chain.tilt(), std::ssize(c.effects->blocks));
    for (int step = 0; step < steps; ++step) chain.step(random);
    if (c.effects) {
      const Record record(model, chain);
      effects = {record["effect_hyperparameters"], record["effects"],
                 record["curve_hyperparameters"]};
    }
    return Replicate{before,
                     statistics(chain.tiers().coefficients(), chain.tiers().hyperparameters)};
  });
}

constexpr Index kReplicates = 1500;

TEST(joint_distribution_of_each_family) {
  for (const Case& c : kRowCases) {
    CHECK_PASSED(test_jointly(c, Moves::kRotation, kReplicates, random));
  }
}

TEST(joint_distribution_with_serial_dependence) {
  for (const Case& c : kSerialCases) {
    CHECK_PASSED(test_jointly(c, Moves::kRotation, kReplicates, random));
  }
}

TEST(joint_distribution_with_strata) {
  for (const Case& c : kStratifiedCases) {
    CHECK_PASSED(test_jointly(c, Moves::kRotation, kReplicates, random));
  }
}

TEST(joint_distribution_with_several_cases_or_a_frailty) {
  for (const Case& c : {kCox, kSeveralCases}) {
    CHECK_PASSED(test_jointly(c, Moves::kIndependent, kReplicates, random));
    CHECK_PASSED(test_jointly(with_effects(c, 16), Moves::kRotation, 1000, random));
  }
  Case breslow = kSeveralCases;
  breslow.drawn_as = std::exchange(breslow.family, "poisson");
  CHECK_REFUTED(test_jointly(breslow, Moves::kRotation, 8 * kReplicates, random));
  CHECK_REFUTED(test_jointly(with_effects(kCox, 16, true), Moves::kRotation, 300, random));
}

TEST(joint_distribution_of_the_fallbacks) {
  for (const Moves moves : {Moves::kWhitened, Moves::kJoint}) {
    for (const Case& c : {kSparse, kZip}) CHECK_PASSED(test_jointly(c, moves, kReplicates, random));
  }
}

TEST(joint_distribution_of_independent_moves) {
  // Few events, or a stand-in from other data would have nearly all its proposals rejected.
  Case negbin = kNegbin;
  negbin.level = kSparse.level;
  for (const Case& c : {kSparse, negbin, kStratifiedCases[2]}) {
    CHECK_PASSED(test_jointly(c, Moves::kIndependent, kReplicates, random));
  }
  negbin.scalars[0] = [](Random& from) { return std::log(from.gamma(2)); };
  CHECK_REFUTED(test_jointly(negbin, Moves::kIndependent, kReplicates, random));
}

TEST(chains_choose_independent_moves_only_where_the_stand_in_is_nearly_exact) {
  constexpr Index kWarmup = 300;
  const auto prior = make_default_prior(kLagSize);
  for (const Index rows : {30, 20000}) {
    const Regression regression = make_regression(kPoisson, rows, random);
    const GeneralModel model(regression, prior, {}, kNoPoll);
    const auto chain = model.start_chain(0, kWarmup, random);
    for (Index step = 0; step <= kWarmup; ++step) chain->step(random);
    const Record record(model, *chain);
    CHECK((record["moves"][0] == static_cast<double>(Moves::kIndependent)) == (rows > 30));
    CHECK((record["data_passes"][0] == 1) == (rows > 30));
  }
}

TEST(strata_cancel_a_level_that_would_overflow) {
  for (const Case& c : kStratifiedCases) {
    const Regression regression = make_regression(c, 40, random);
    const auto likelihood = make_likelihood(regression.observations);
    Predictors at = likelihood->zero_predictors(40), expected = at, found = at;
    random.fill_normal(at.mean);
    const double height = likelihood->log_likelihood(at, expected);
    for (const double level : {-900, 300, 900}) {
      Predictors moved = at;
      moved.mean += level * (regression.observations.strata.array() < 3).cast<double>().matrix();
      CHECK_CLOSE(likelihood->log_likelihood(moved, found), height, 1e-10);
      CHECK_CLOSE(found.mean, expected.mean, 1e-10);
    }
  }
}

TEST(information_of_wide_covariates_is_their_weighted_products) {
  constexpr Index kRows = 80;
  const Design design = random_design({kRows, 0, 21, {{3, kLagSize}}}, random);
  const Observations observed{
      "poisson", Vector::Ones(kRows), Vector::Ones(kRows), {}, IndexVector::Zero(kRows)};
  const Regression regression(observed, with_prior(design, 0, 0),
                              with_prior(random_design({kRows}, random), 0, 0));
  const Vector weights = normal_vector(kRows, random).cwiseAbs();
  const Matrix found = dense(LogJoint(regression).information(regression.start, kNoPoll, weights));
  CHECK_CLOSE(found.topLeftCorner(regression.size(), regression.size()),
              cross(dense(design), weights.asDiagonal() * dense(design)), 1e-12);
}

TEST(joint_distribution_with_a_smooth) {
  Case smooth = kNegbin;
  smooth.terms.smooth = 4;
  for (const Moves moves : {Moves::kRotation, Moves::kWhitened, Moves::kJoint}) {
    CHECK_PASSED(test_jointly(smooth, moves, kReplicates, random));
  }
  smooth.terms.shares_out = false;
  CHECK_REFUTED(test_jointly(smooth, Moves::kRotation, kReplicates, random));
}

TEST(joint_distribution_with_effects) {
  for (const Case& c : {kSparse, kSerialCases[1], kSerialCases[6], kStratifiedCases[1], kZip}) {
    CHECK_PASSED(test_jointly(with_effects(c, 16), Moves::kRotation, 1000, random));
  }
  CHECK_PASSED(test_jointly(with_effects(kNegbin, 16), Moves::kWhitened, 1000, random));
}

TEST(joint_distribution_of_independent_moves_with_effects) {
  CHECK_PASSED(test_jointly(with_effects(kSparse, 16), Moves::kIndependent, 1000, random));
  CHECK_REFUTED(test_jointly(with_effects(kSparse, 16, true), Moves::kIndependent, 300, random));
}

TEST(joint_distribution_with_curves_among_the_effects) {
  using enum SomeEffects::Curves;
  for (const Case& c : {kSparse, kStratifiedCases[1]}) {
    CHECK_PASSED(test_jointly(with_effects(c, 16, false, kSmooth), Moves::kRotation, 1000, random));
  }
  CHECK_REFUTED(
      test_jointly(with_effects(kSparse, 16, false, kRough), Moves::kRotation, 1500, random));
}

TEST(a_normaliser_that_ignores_constraints_is_caught) {
  CHECK_REFUTED(test_jointly(with_effects(kPoisson, 16, true), Moves::kRotation, 300, random));
}

TEST(a_missing_jacobian_is_caught) {
  // Data from this prior are what a sampler with one Jacobian too few would need.
  const Case wrong{"negbin", {[](Random& from) { return std::log(from.gamma(2)); }}};
  CHECK_REFUTED(test_jointly(wrong, Moves::kRotation, 2 * kReplicates, random));
}

TEST(a_wrong_prior_of_a_gamma_parameter_is_caught) {
  Case shape = kGamma, share = kSerialGamma;
  shape.scalars[0] = [](Random& from) { return std::log(from.gamma(4)); };
  share.scalars[2] = persistence;
  for (const Case& wrong : {shape, share})
    CHECK_REFUTED(test_jointly(wrong, Moves::kRotation, kReplicates, random));
}

/// Against the model as docs/families.md states it, in long double.
TEST(gamma_densities_are_accurate_at_extreme_shapes_and_outcomes) {
  constexpr Index kRows = 40, kGap = 25;
  constexpr double kPhi = 0.7, kShare = 0.4;
  Observations observed{"gamma", Vector(kRows), Vector::Ones(kRows), {}, IndexVector::Ones(kRows)};
  observed.predecessors[0] = observed.predecessors[kGap] = 0;
  for (const long double shape : {0.05, 1.0, 11.9, 12.1, 3e3, 1e6}) {
    for (const Index order : {0, 1}) {
      observed.order = order;
      const auto likelihood = make_likelihood(observed);
      Predictors at = likelihood->zero_predictors(kRows);
      at.mean.setLinSpaced(std::log(1e-30), std::log(1e30));
      at.scalars = Eigen::Vector3d(-0.5 * std::log(shape), std::log(kPhi / (0.98 - kPhi)),
                                   std::log(kShare / (1 - kShare)))
                       .head(1 + 2 * order);
      Vector history = Vector::Zero(likelihood->memory()), found(kRows), expected(kRows);
      likelihood->describe(Quantity::kDraw, false, at, random, history, observed.outcome);
      likelihood->describe(Quantity::kLogLikelihood, true, at, random, history, found);
      long double level = 1;
      for (Index row = 0; row < kRows; ++row) {
        if (order == 0 || row == kGap) level = 1;
        const long double y = observed.outcome[row], mean = std::exp(at.mean[row] + 0.0L);
        const long double scaled = shape * y / (mean * level);
        expected[row] = shape * std::log(scaled) - scaled - std::log(y) - std::lgamma(shape);
        level = 1 - kPhi + kPhi * (level + kShare * (y / mean - level));
      }
      CHECK_CLOSE(found, expected, 1e-10);
    }
  }
}

TEST(nothing_allocates_after_warm_up) {
  constexpr Index kWarmup = 60;
  for (const Case& c : all_cases()) {
    const Regression regression = make_regression(c, 40, random);
    for (const Moves moves :
         {Moves::kRotation, Moves::kWhitened, Moves::kJoint, Moves::kIndependent}) {
      const GeneralModel model(regression, make_default_prior(kLagSize), moves, kNoPoll);
      const auto chain = model.start_chain(0, kWarmup, random);
      const auto run = [&](Index steps) {
        while (steps--) chain->step(random);
      };
      run(kWarmup);
      CHECK(allocations_in([&] { run(5); }) == 0);
      CHECK(Record(model, *chain)["moves"][0] == static_cast<double>(moves));
    }
  }
}

TEST(nothing_allocates_after_warm_up_with_effects) {
  constexpr Index kWarmup = 60;
  const Regression regression =
      make_regression(with_effects(kNegbin, 40, false, SomeEffects::Curves::kSmooth), 40, random);
  const GeneralModel model(regression, make_default_prior(kLagSize), {}, kNoPoll);
  const auto chain = model.start_chain(0, kWarmup, random);
  const auto run = [&] {
    for (Index step = 0; step < kWarmup; ++step) chain->step(random);
  };
  run();
  CHECK(allocations_in(run) == 0);
}

}  // namespace
}  // namespace lagwise::testing
