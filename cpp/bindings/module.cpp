#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/exports.hpp"

namespace lagwise::bindings {

namespace {

/// Those that this processor and operating system can run, best first.
std::vector<std::string> instruction_sets() {
  std::vector<std::string> sets;
#if defined(__x86_64__) && defined(__GNUC__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      sets.emplace_back("avx512");
    }
    sets.emplace_back("avx2");
  }
#endif
  sets.emplace_back("baseline");
  return sets;
}

}  // namespace
}  // namespace lagwise::bindings

PYBIND11_MODULE(LAGWISE_MODULE, module) {
  using namespace lagwise::bindings;
  module.def("instruction_sets", instruction_sets);
  module.attr("built_for") = LAGWISE_SET;
  for (const auto define : Exports::all()) define(module);
}
