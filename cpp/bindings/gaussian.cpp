#include "models/gaussian.hpp"

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "models/cross_products.hpp"

namespace lagwise::bindings {
namespace {

constexpr double kCollinearityTolerance = 1e-11;

Design with_outcome(py::handle columns, Vector outcome) {
  Design design = to_design(columns);
  require(outcome.size() == design.rows(), "each row needs one outcome");
  design.lags.push_back(LagColumns::of(std::move(outcome)));
  return design;
}

py::tuple project(py::handle columns, Vector outcome) {
  const Design design = with_outcome(columns, std::move(outcome));
  const Projection projection = [&] {
    const py::gil_scoped_release released;
    const BorderedMatrix products = cross_products(design);
    Projection result(products, design.covariates.cols());
    result.compute(products, kCollinearityTolerance);
    return result;
  }();
  Eigen::Array<bool, Eigen::Dynamic, 1> kept(projection.count());
  for (Index column = 0; column < kept.size(); ++column) kept[column] = projection.is_kept(column);
  Vector coefficients = projection.coupling().bottomRows<1>();
  projection.solve_upper(coefficients);
  return py::make_tuple(kept, coefficients, projection.remainder());
}

py::dict sample_gaussian(py::handle columns, Vector outcome, const IndexVector& continues,
                         Index order, const py::list& priors, py::handle run,
                         py::handle sigma_squared, py::handle effects) {
  std::optional<InverseGamma> noise_prior;
  if (!sigma_squared.is_none()) noise_prior = to_distribution<InverseGamma>(sigma_squared);
  LaggedProducts data = [&] {  // so that the rows are freed before sampling
    const Design design = with_outcome(columns, std::move(outcome));
    return LaggedProducts(design, continues, order, check_signals,
                          to_effects(effects, design.rows()));
  }();
  return sample(GaussianModel(std::move(data), to_prior(priors), noise_prior), run);
}

const Exports exports([](py::module_& module) {
  module.def("project", project, py::arg("columns"), py::arg("outcome"));
  module.def("sample_gaussian", sample_gaussian, py::arg("columns"), py::arg("outcome"),
             py::arg("continues"), py::arg("order"), py::arg("priors"), py::arg("run"),
             py::arg("sigma_squared") = py::none(), py::arg("effects") = py::none());
});

}  // namespace
}  // namespace lagwise::bindings
