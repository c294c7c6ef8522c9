#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "priors/adaptive.hpp"
#include "priors/gated.hpp"
#include "priors/log_linear.hpp"
#include "priors/published.hpp"
#include "priors/repeated.hpp"
#include "priors/spread.hpp"

namespace lagwise::bindings {
namespace {

std::shared_ptr<const Prior> to_one_prior(const py::dict& settings) {
  const auto kind = settings["kind"].cast<std::string>();
  const auto count = [&](const char* name) { return settings[name].cast<int>(); };
  const auto normal = [&](const char* name) { return to_distribution<Normal>(settings[name]); };
  const auto optional = [&]<class T>(const char* name, T absent) {
    return settings.contains(name) ? settings[name].cast<T>() : absent;
  };

  if (kind == "adaptive") return std::make_shared<AdaptivePrior>(count("knots"));
  if (kind == "gated") return std::make_shared<GatedPrior>(count("knots"));
  if (kind == "spread") {
    return std::make_shared<SpreadPrior>(
        settings["loadings"].cast<RowMatrix>(),
        settings.contains("log_scale") ? std::optional(normal("log_scale")) : std::nullopt);
  }
  if (kind == "log_linear") {
    return std::make_shared<LogLinearPrior>(settings["name"].cast<std::string>(),
                                            normal("log_level"), settings["means"].cast<Vector>(),
                                            settings["loadings"].cast<Matrix>());
  }
  if (kind == "fixed")
    return std::make_shared<FixedPrior>(count("size"), settings["variance"].cast<double>());
  if (kind == "penalty_sum") {
    std::vector<Normal> priors;
    for (const py::handle pair : settings["priors"])
      priors.push_back(to_distribution<Normal>(pair));
    return std::make_shared<PenaltySumPrior>(settings["weights"].cast<Matrix>(), std::move(priors),
                                             optional("names", std::vector<std::string>()));
  }
  if (kind == "obermeier") {
    return std::make_shared<ObermeierPrior>(settings["eigenvalues"].cast<Vector>(),
                                            normal("log_lambda"), normal("log_rho"));
  }
  if (kind == "rushworth") {
    return std::make_shared<RushworthPrior>(
        count("size"), normal("log_lambda"), normal("log_rho"),
        to_distribution<InverseGamma>(settings["zeta_squared"]));
  }
  require(kind == "joint" || kind == "repeated", "unknown kind of prior");
  const auto parts = to_prior(settings["parts"].cast<py::list>());
  if (kind == "joint") return parts;
  std::optional<RepeatedPrior::Fading> fading;
  if (!settings["fading"].is_none())
    fading = to_distribution<RepeatedPrior::Fading>(settings["fading"]);
  return std::make_shared<RepeatedPrior>(parts, count("copies"), fading,
                                         optional("prefix", std::string()));
}

py::list prior_parameters(const py::list& priors) {
  py::list all;
  for (const Parameter& parameter : to_prior(priors)->parameters()) all.append(to_dict(parameter));
  return all;
}

const Exports exports([](py::module_& module) {
  module.def("prior_parameters", prior_parameters, py::arg("priors"));
});

}  // namespace

std::shared_ptr<const Prior> to_prior(const py::list& specifications) {
  auto joint = std::make_shared<JointPrior>();
  for (const py::handle settings : specifications) {
    joint->append(to_one_prior(settings.cast<py::dict>()));
  }
  return joint;
}

}  // namespace lagwise::bindings
