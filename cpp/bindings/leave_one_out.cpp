#include "mcmc/leave_one_out.hpp"

#include "bindings/convert.hpp"
#include "bindings/exports.hpp"

namespace lagwise::bindings {
namespace {

const Exports exports([](py::module_& module) {
  module.def("leave_one_out", leave_one_out, py::arg("log_likelihoods"),
             py::call_guard<py::gil_scoped_release>());
});

}  // namespace
}  // namespace lagwise::bindings
