#include "models/zip.hpp"

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"

namespace lagwise::bindings {
namespace {

using Pair = std::array<double, 2>;

py::dict sample_zip(const std::string& sampler, Index size, Index zeros, double total,
                    Pair theta_prior, Pair lambda_prior, const std::vector<Pair>& initial,
                    std::optional<Pair> variances, py::handle run) {
  const ZipPosterior posterior{size,           zeros,           total,          theta_prior[0],
                               theta_prior[1], lambda_prior[0], lambda_prior[1]};
  if (sampler == "exact") return sample(ExactZip(posterior), run);
  std::vector<ZipState> starts;
  for (const auto& [theta, lambda] : initial) starts.push_back({theta, lambda});
  if (sampler == "gibbs") return sample(GibbsZip(posterior, starts), run);
  require(sampler == "metropolis", "unknown sampler");
  return sample(MetropolisZip(posterior, starts, variances), run);
}

const Exports exports([](py::module_& module) {
  module.def("sample_zip", sample_zip, py::arg("sampler"), py::arg("size"), py::arg("zeros"),
             py::arg("total"), py::arg("theta_prior"), py::arg("lambda_prior"), py::arg("initial"),
             py::arg("variances"), py::arg("run"));
});

}  // namespace
}  // namespace lagwise::bindings
