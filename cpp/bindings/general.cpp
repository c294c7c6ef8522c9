#include "models/general.hpp"

#include <chrono>

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "models/mode.hpp"
#include "priors/published.hpp"

namespace lagwise::bindings {
namespace {

Observations to_observations(py::handle source) {
  return {attribute<std::string>(source, "family"),
          attribute<Vector>(source, "outcome"),
          attribute<Vector>(source, "trials"),
          attribute<IndexVector>(source, "strata"),
          attribute<IndexVector>(source, "predecessors"),
          attribute<Index>(source, "order"),
          attribute<bool>(source, "constant_side")};
}

PredictorData to_predictor(py::handle source) {
  return {to_design(source.attr("columns")), attribute<Vector>(source, "offset"),
          attribute<Vector>(source, "prior_means"), attribute<Vector>(source, "prior_precisions")};
}

Regression to_regression(py::handle source, py::handle effects,
                         std::shared_ptr<const Prior> variances = {}) {
  Observations observations = to_observations(source.attr("observations"));
  const Index rows = observations.rows();
  return {std::move(observations), to_predictor(source.attr("mean")),
          to_predictor(source.attr("side")), to_effects(effects, rows, std::move(variances))};
}

/// Runs `work(poll)` with the GIL released. The poll looks for Ctrl-C now and then.
template <class Work>
auto interruptibly(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const py::gil_scoped_release released;
  auto last = Clock::now();
  return work([&last] {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    const py::gil_scoped_acquire held;
    check_signals();
    last = Clock::now();
  });
}

/// The height of the mode, and each row's score there.
std::pair<double, Vector> at_mode(py::handle source, double lag_precision, py::handle effects) {
  const Regression regression = to_regression(source, effects);
  return interruptibly([&](const Poll& poll) {
    LogJoint joint(regression);
    const Vector precisions = Vector::Constant(regression.mean.lag_size(), lag_precision);
    const Mode mode = find_mode(joint, Mode::start_of(regression), precisions, poll);
    const double height = height_of(joint, mode, poll);
    return std::pair(height, joint.scores());
  });
}

std::shared_ptr<const Prior> held_at(const Vector& variances) {
  require((variances.array() > 0).all() && variances.allFinite(),
          "the effects' variances must be positive");
  auto prior = std::make_shared<JointPrior>();
  for (const double variance : variances) prior->append(std::make_shared<FixedPrior>(1, variance));
  return prior;
}

/// [S s; s' *] of the lag coefficients: the log joint to second order around `centre`, with the
/// other parameters integrated out, and any effects too at these variances. The centre may end with
/// the effects' values. If it does not, the offset holds them, and they are taken to be at their
/// mode.
Matrix lag_products(py::handle source, const Vector& centre, py::handle effects,
                    const std::optional<Vector>& variances) {
  require(effects.is_none() == !variances, "effects and their variances come together");
  const Regression regression =
      to_regression(source, effects, variances ? held_at(*variances) : nullptr);
  const Index first = regression.first_covariate(), own = regression.size() - first;
  const bool has_effects =
      first > 0 && centre.size() == regression.size() - regression.effects->prior.anchors();
  require(centre.size() == own || has_effects, "the centre needs a value for each parameter");
  Vector point = Vector::Zero(regression.size()), gradient(point.size());
  point.tail(own) = centre.head(own);
  if (has_effects)
    point.head(first) = regression.effects->prior.with_anchors(centre.tail(centre.size() - own));
  return interruptibly([&](const Poll& poll) -> Matrix {
    LogJoint joint(regression);
    joint.evaluate(point, gradient);
    if (!has_effects) gradient.head(first).setZero();
    return StandIn(joint, point, gradient, poll).integrate();
  });
}

/// `forced` takes the choice of moves from warm-up, so that what each kind earns can be measured.
py::dict sample_general(py::handle source, const py::list& priors, bool jointly, py::handle run,
                        std::optional<int> forced, py::handle effects) {
  require(!forced || (*forced >= 0 && *forced <= static_cast<int>(Moves::kIndependent)),
          "unknown moves");
  const Regression regression = to_regression(source, effects);
  const auto prior = to_prior(priors);
  const auto moves = forced    ? Moves(*forced)
                     : jointly ? std::optional(Moves::kJoint)
                               : std::nullopt;
  return sample(
      interruptibly([&](const Poll& poll) { return GeneralModel(regression, prior, moves, poll); }),
      run);
}

/// Each matrix has a column for each draw. Returns the quantity and the history after these rows;
/// a history with no rows starts the series.
std::pair<Matrix, Matrix> describe_rows(py::handle source, int quantity, bool given_past,
                                        const Eigen::Ref<const RowMatrix>& mean,
                                        const Eigen::Ref<const RowMatrix>& side,
                                        const Matrix& scalars, Matrix history, const Seed& seed) {
  require(quantity >= 0 && quantity <= static_cast<int>(Quantity::kDraw), "unknown quantity");
  const Observations observations = to_observations(source);
  const auto likelihood = make_likelihood(observations);
  const Index draws = mean.cols();
  if (history.rows() == 0) history.setZero(likelihood->memory(), draws);
  Predictors at = likelihood->zero_predictors(observations.rows());
  require(mean.rows() == at.mean.size() && side.rows() == at.side.size() &&
              scalars.rows() == at.scalars.size() && history.rows() == likelihood->memory() &&
              side.cols() == draws && scalars.cols() == draws && history.cols() == draws,
          "the predictors do not suit the observations");
  const bool by_stratum =
      observations.strata.size() && Quantity(quantity) == Quantity::kLogLikelihood;

  const py::gil_scoped_release released;
  Matrix result(by_stratum ? observations.strata.maxCoeff() + 1 : observations.rows(), draws);
  Random random(seed);
  for (Index draw = 0; draw < draws; ++draw) {
    at.mean = mean.col(draw);
    at.side = side.col(draw);
    at.scalars = scalars.col(draw);
    likelihood->describe(Quantity(quantity), given_past, at, random, history.col(draw),
                         result.col(draw));
  }
  return {std::move(result), std::move(history)};
}

py::dict likelihood_parameters(const std::string& family, Index order, bool stratified) {
  const Observations one_row{
      family, Vector::Ones(1), Vector::Ones(1), IndexVector::Zero(stratified), IndexVector::Zero(1),
      order};
  const auto likelihood = make_likelihood(one_row);
  py::list scalars;
  for (const Scalar& scalar : likelihood->scalars()) scalars.append(to_dict(scalar.parameter));
  const auto side = likelihood->side() ? py::object(to_dict(*likelihood->side())) : py::none();
  return py::dict(py::arg("side") = side, py::arg("scalars") = scalars);
}

const Exports exports([](py::module_& module) {
  module.def("likelihood_parameters", likelihood_parameters, py::arg("family"), py::arg("order"),
             py::arg("stratified"));
  module.def("at_mode", at_mode, py::arg("regression"), py::arg("lag_precision"),
             py::arg("effects") = py::none());
  module.def("lag_products", lag_products, py::arg("regression"), py::arg("centre"),
             py::arg("effects") = py::none(), py::arg("effect_variances") = py::none());
  module.def("sample_general", sample_general, py::arg("regression"), py::arg("priors"),
             py::arg("jointly"), py::arg("run"), py::arg("moves") = py::none(),
             py::arg("effects") = py::none());
  module.def("describe_rows", describe_rows, py::arg("observations"), py::arg("quantity"),
             py::arg("given_past"), py::arg("mean"), py::arg("side"), py::arg("scalars"),
             py::arg("history"), py::arg("seed"));
});

}  // namespace
}  // namespace lagwise::bindings
