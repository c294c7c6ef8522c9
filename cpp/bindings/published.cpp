#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "gibbs/gibbs.hpp"
#include "models/profile_likelihood.hpp"

namespace lagwise::bindings {
namespace {

Penalty to_penalty(const py::dict& settings) {
  const int model = settings["model"].cast<int>();
  require(model >= Penalty::kPspline && model <= Penalty::kObermeier, "unknown model");
  Penalty penalty{static_cast<Penalty::Model>(model),
                  settings["size"].cast<int>(),
                  to_distribution<Normal>(settings["log_lambda"]),
                  {0, 1},
                  {1, 1}};
  if (penalty.has_rho()) penalty.log_rho = to_distribution<Normal>(settings["log_rho"]);
  if (penalty.is_adaptive()) {
    penalty.zeta_squared = to_distribution<InverseGamma>(settings["zeta_squared"]);
  }
  return penalty;
}

/// The last lag column is the outcome.
LaggedProducts to_products(py::handle columns, const IndexVector& continues, Index order) {
  const Design design = to_design(columns);
  require(!design.lags.empty(), "the columns lack the outcome");
  return LaggedProducts(design, continues, order, check_signals);
}

py::dict sample_gibbs(py::handle columns, const IndexVector& continues, Index order,
                      const py::list& terms, py::handle sigma_squared, py::handle run) {
  std::vector<Penalty> penalties;
  for (const py::handle term : terms) penalties.push_back(to_penalty(term.cast<py::dict>()));
  return sample(GibbsModel(to_products(columns, continues, order), std::move(penalties),
                           to_distribution<InverseGamma>(sigma_squared)),
                run);
}

/// Returns a function of the partial autocorrelations.
py::cpp_function profile_likelihood(py::handle columns, const IndexVector& continues, Index order) {
  return py::cpp_function([data = to_products(columns, continues, order)](const Vector& partials) {
    return profile_log_likelihood(data, partials);
  });
}

const Exports exports([](py::module_& module) {
  module.def("sample_gibbs", sample_gibbs, py::arg("columns"), py::arg("continues"),
             py::arg("order"), py::arg("terms"), py::arg("sigma_squared"), py::arg("run"));
  module.def("profile_likelihood", profile_likelihood, py::arg("columns"), py::arg("continues"),
             py::arg("order"));
});

}  // namespace
}  // namespace lagwise::bindings
