#pragma once

#include <pybind11/pybind11.h>

#include <vector>

/// Each file of bindings declares what it adds to the module, as a constant of this type.
namespace lagwise::bindings {

struct Exports {
  using Define = void (*)(pybind11::module_&);
  explicit Exports(Define define) { all().push_back(define); }

  static std::vector<Define>& all() {
    static std::vector<Define> definitions;
    return definitions;
  }
};

}  // namespace lagwise::bindings
