#include "bindings/convert.hpp"

#include <algorithm>

namespace lagwise::bindings {

SparseRows to_sparse(py::handle matrix) {
  const auto [rows, columns] = attribute<std::pair<int, int>>(matrix, "shape");
  const auto ends = attribute<Eigen::VectorXi>(matrix, "indptr");
  const auto indices = attribute<Eigen::VectorXi>(matrix, "indices");
  const auto values = attribute<Vector>(matrix, "data");
  require(attribute<std::string>(matrix, "format") == "csr" && rows >= 0 && columns >= 0 &&
              ends.size() == Index{rows} + 1 && ends[0] == 0 &&
              std::is_sorted(ends.begin(), ends.end()) && ends[rows] == indices.size() &&
              values.size() == indices.size(),
          "expected a matrix in compressed sparse row format");
  for (Index row = 0; row < rows; ++row) {
    for (int entry = ends[row], previous = -1; entry < ends[row + 1]; previous = indices[entry++]) {
      require(indices[entry] > previous && indices[entry] < columns,
              "a sparse row's columns must be sorted and in range");
    }
  }
  return Eigen::Map<const SparseRows>(rows, columns, values.size(), ends.data(), indices.data(),
                                      values.data());
}

Design to_design(py::handle design) {
  Design result{to_sparse(design.attr("covariates")), attribute<Index>(design, "banded_size"), {}};
  for (const py::handle block : design.attr("lags")) {
    result.lags.push_back({attribute<Vector>(block, "series"),
                           attribute<IndexVector>(block, "starts"),
                           attribute<Matrix>(block, "basis")});
    if (!block.attr("weights").is_none()) {
      result.lags.back().weights = attribute<Vector>(block, "weights");
    }
  }
  result.validate();
  return result;
}

std::shared_ptr<const Effects> to_effects(py::handle effects, Index rows,
                                          std::shared_ptr<const Prior> variances) {
  if (effects.is_none()) return {};
  std::vector<EffectBlock> blocks;
  for (const py::handle block : effects.attr("blocks")) {
    blocks.push_back({to_sparse(block.attr("matrix")), to_sparse(block.attr("structure")),
                      to_sparse(block.attr("constraints"))});
  }
  if (const py::object curves = effects.attr("curves"); !curves.is_none()) {
    std::vector<std::shared_ptr<const Prior>> priors;
    for (const py::handle each : curves.attr("priors")) {
      priors.push_back(to_prior(py::list(py::make_tuple(each))));
    }
    blocks.push_back(EffectBlock::of_curves(to_sparse(curves.attr("matrix")), std::move(priors)));
  }
  if (!variances) variances = to_prior(attribute<py::list>(effects, "priors"));
  return std::make_shared<Effects>(blocks, std::move(variances), rows);
}

py::dict to_dict(const Parameter& parameter) {
  using namespace py::literals;
  constexpr const char* kTransforms[] = {"identity", "exp", "logistic", "autoregression"};
  const auto& [name, size, transform, scale, shift] = parameter;
  return py::dict("name"_a = name, "size"_a = size, "transform"_a = kTransforms[transform],
                  "scale"_a = scale, "shift"_a = shift);
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

py::dict sample(const Model& model, py::handle run) {
  const RunSettings settings{attribute<std::vector<Seed>>(run, "seeds"),
                             attribute<Index>(run, "warmup"), attribute<Index>(run, "draws"),
                             attribute<Index>(run, "threads")};
  constexpr Index kMostIterations = Index{1} << 40;
  require(!settings.seeds.empty() && settings.threads > 0 && settings.warmup >= 0 &&
              settings.draws > 0 && std::max(settings.warmup, settings.draws) < kMostIterations,
          "chains, threads, warmup or draws is out of range");
  const py::object on_progress = run.attr("on_progress");
  const Layout layout = model.layout();
  py::array_t<double> records(std::vector<py::ssize_t>{
      std::ssize(settings.seeds), settings.warmup + settings.draws, record_size(layout)});
  double* const destination = records.mutable_data();
  py::dict fields;
  Index first = 0;
  for (const auto& [name, size] : layout) {
    fields[name.c_str()] =
        records[py::make_tuple(py::ellipsis(), py::slice(first, first + size, 1))];
    first += size;
  }

  std::function<bool()> needs_more;
  const py::object extension = run.attr("extension");
  if (!extension.is_none()) {
    needs_more = [&] {
      const py::gil_scoped_acquire held;
      return extension.attr("is_needed")(fields).cast<bool>();
    };
  }
  const auto watch = [&](Index finished) {
    const py::gil_scoped_acquire held;
    check_signals();
    on_progress(finished);
  };
  {
    const py::gil_scoped_release released;
    run_chains(model, settings, destination, watch, needs_more);
  }
  return fields;
}

}  // namespace lagwise::bindings
