#include <algorithm>

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "tiers/nested.hpp"
#include "tiers/tiers.hpp"

namespace lagwise::bindings {
namespace {

using Rows = const Eigen::Ref<const RowMatrix>&;

py::dict sample_pooling(Matrix products, Rows predictors, Rows informations, Rows couplings,
                        const py::list& priors, const py::list& spread_priors, py::handle run,
                        const std::vector<Index>& units) {
  const SiteSummaries sites(std::move(products), predictors, informations, couplings);
  const auto prior = to_prior(priors), spread = to_prior(spread_priors);
  require(prior->size() + 1 == sites.products.rows() && spread->size() == sites.deviations &&
              spread->order() == 0,
          "the priors do not suit the sites' summaries");
  Layout layout;
  Tiers::describe(*prior, layout);
  layout.push_back({"spread_hyperparameters", spread->dimension()});
  layout.push_back({"spread_variances", spread->size()});
  if (!units.empty()) {
    const Index count = std::clamp<Index>(std::ranges::max(units) + 1, 1, sites.count);
    layout.push_back({"unit_hyperparameters", spread->dimension()});
    layout.push_back({"unit_variances", spread->size()});
    layout.push_back({"unit_deviations", count * spread->size()});
  }
  const auto start = [&](Index warmup, Random& random) {
    auto tiers = std::make_unique<Tiers>(*prior, prior->start(random), warmup);
    const Vector of_sites = spread->start(random);
    if (units.empty()) {
      tiers->add(std::make_unique<GroupedTier>(sites, *spread, of_sites, warmup));
    } else {
      tiers->add(std::make_unique<NestedTier>(sites, units, *spread, of_sites,
                                              spread->start(random), warmup));
    }
    return tiers;
  };
  return sample(PlainModel(layout, start), run);
}

RowMatrix site_deviations(const Matrix& information, Rows scores, Rows variances,
                          const Seed& seed) {
  Random random(seed);
  return draw_deviations(information, scores, variances, random);
}

const Exports exports([](py::module_& module) {
  module.def("sample_pooling", sample_pooling, py::arg("products"), py::arg("predictors"),
             py::arg("informations"), py::arg("couplings"), py::arg("priors"),
             py::arg("spread_priors"), py::arg("run"), py::arg("units") = std::vector<Index>());
  module.def("site_deviations", site_deviations, py::arg("information"), py::arg("scores"),
             py::arg("variances"), py::arg("seed"));
});

}  // namespace
}  // namespace lagwise::bindings
