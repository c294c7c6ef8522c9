#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "mcmc/chain.hpp"
#include "models/design.hpp"
#include "models/effects.hpp"

/// Plain Python objects to the core's types and back. No class is registered with pybind11, so the
/// builds for different instruction sets can be loaded side by side.
namespace lagwise::bindings {

namespace py = pybind11;

template <class T>
T attribute(py::handle object, const char* name) {
  return object.attr(name).cast<T>();
}

/// From a SciPy matrix in compressed sparse row format.
SparseRows to_sparse(py::handle matrix);

/// From an object with `covariates`, `banded_size` and `lags`, each with `series`, `starts` and
/// `basis`.
Design to_design(py::handle design);

/// From a pair of numbers.
template <class Distribution>
Distribution to_distribution(py::handle pair) {
  const auto [first, second] = pair.cast<std::pair<double, double>>();
  return {first, second};
}

py::dict to_dict(const Parameter& parameter);

/// From a list of dicts, each with a `kind` and that kind's settings.
std::shared_ptr<const Prior> to_prior(const py::list& specifications);

/// From an object with `priors`, and `blocks` that each have `matrix`, `structure` and
/// `constraints`; or from None, which gives none. `variances` takes the place of those priors.
std::shared_ptr<const Effects> to_effects(py::handle effects, Index rows,
                                          std::shared_ptr<const Prior> variances = {});

/// Raises KeyboardInterrupt after Ctrl-C. The caller holds the GIL.
void check_signals();

/// Runs the model with the GIL released. `run` has `seeds`, `warmup`, `draws`, `threads` and the
/// callback `on_progress`. Returns each field as an array (chain, warmup + draws, size).
py::dict sample(const Model& model, py::handle run);

}  // namespace lagwise::bindings
