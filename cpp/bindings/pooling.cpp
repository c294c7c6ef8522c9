#include "models/pooling.hpp"

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"

namespace lagwise::bindings {
namespace {

using Rows = const Eigen::Ref<const RowMatrix>&;

py::dict sample_pooling(Matrix products, Rows predictors, Rows informations, Rows couplings,
                        const py::list& priors, const py::list& spread_priors, py::handle run) {
  SiteSummaries sites(std::move(products), predictors, informations, couplings);
  return sample(PoolingModel(std::move(sites), to_prior(priors), to_prior(spread_priors)), run);
}

RowMatrix site_deviations(const Matrix& information, Rows scores, Rows variances,
                          const Seed& seed) {
  Random random(seed);
  return draw_deviations(information, scores, variances, random);
}

const Exports exports([](py::module_& module) {
  module.def("sample_pooling", sample_pooling, py::arg("products"), py::arg("predictors"),
             py::arg("informations"), py::arg("couplings"), py::arg("priors"),
             py::arg("spread_priors"), py::arg("run"));
  module.def("site_deviations", site_deviations, py::arg("information"), py::arg("scores"),
             py::arg("variances"), py::arg("seed"));
});

}  // namespace
}  // namespace lagwise::bindings
