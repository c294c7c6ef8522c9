#include "priors/published.hpp"

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"

namespace lagwise::bindings {
namespace {

using Shared = std::shared_ptr<const Prior>;

template <class Distribution>
Distribution to_distribution(py::handle pair) {
  const auto [first, second] = pair.cast<std::pair<double, double>>();
  return {first, second};
}

const PriorKind fixed("fixed", [](const py::dict& settings) -> Shared {
  return std::make_shared<FixedPrior>(settings["size"].cast<int>(),
                                      settings["variance"].cast<double>());
});

const PriorKind penalty_sum("penalty_sum", [](const py::dict& settings) -> Shared {
  std::vector<Normal> priors;
  for (const py::handle pair : settings["priors"]) priors.push_back(to_distribution<Normal>(pair));
  return std::make_shared<PenaltySumPrior>(settings["weights"].cast<Matrix>(), std::move(priors));
});

const PriorKind obermeier("obermeier", [](const py::dict& settings) -> Shared {
  return std::make_shared<ObermeierPrior>(settings["eigenvalues"].cast<Vector>(),
                                          to_distribution<Normal>(settings["log_lambda"]),
                                          to_distribution<Normal>(settings["log_rho"]));
});

const PriorKind rushworth("rushworth", [](const py::dict& settings) -> Shared {
  return std::make_shared<RushworthPrior>(settings["size"].cast<int>(),
                                          to_distribution<Normal>(settings["log_lambda"]),
                                          to_distribution<Normal>(settings["log_rho"]),
                                          to_distribution<InverseGamma>(settings["zeta_squared"]));
});

}  // namespace
}  // namespace lagwise::bindings
