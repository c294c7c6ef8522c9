#pragma once

#include <pybind11/pybind11.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace lagwise {
class Prior;
}

/// Each file of bindings declares what it adds to the module, as constants of these types.
namespace lagwise::bindings {

struct Exports {
  using Define = void (*)(pybind11::module_&);
  explicit Exports(Define define) { all().push_back(define); }

  static std::vector<Define>& all() {
    static std::vector<Define> definitions;
    return definitions;
  }
};

struct PriorKind {
  using Make = std::shared_ptr<const Prior> (*)(const pybind11::dict& settings);
  PriorKind(const char* name, Make make) { all()[name] = make; }

  static std::map<std::string, Make>& all() {
    static std::map<std::string, Make> kinds;
    return kinds;
  }
};

}  // namespace lagwise::bindings
