#include "bindings/convert.hpp"
#include "bindings/exports.hpp"
#include "priors/adaptive.hpp"
#include "priors/repeated.hpp"

namespace lagwise::bindings {
namespace {

const PriorKind adaptive("adaptive", [](const py::dict& settings) -> std::shared_ptr<const Prior> {
  return std::make_shared<AdaptivePrior>(settings["knots"].cast<int>());
});

const PriorKind repeated_kind("repeated", [](const py::dict& settings) {
  std::optional<RepeatedPrior::Fading> fading;
  if (const auto given = settings["fading"].cast<std::optional<std::pair<double, double>>>()) {
    fading = {given->first, given->second};
  }
  return std::shared_ptr<const Prior>(std::make_shared<RepeatedPrior>(
      to_prior(settings["parts"].cast<py::list>()), settings["copies"].cast<int>(), fading));
});

const PriorKind joint_kind("joint", [](const py::dict& settings) {
  return to_prior(settings["parts"].cast<py::list>());
});

std::shared_ptr<const Prior> to_one_prior(const py::dict& settings) {
  const auto kind = settings["kind"].cast<std::string>();
  require(PriorKind::all().contains(kind), "unknown kind of prior");
  return PriorKind::all()[kind](settings);
}

}  // namespace

std::shared_ptr<const Prior> to_prior(const py::list& specifications) {
  auto joint = std::make_shared<JointPrior>();
  for (const py::handle settings : specifications) {
    joint->append(to_one_prior(settings.cast<py::dict>()));
  }
  return joint;
}

}  // namespace lagwise::bindings
