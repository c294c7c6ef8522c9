#pragma once

#include "mcmc/chain.hpp"

namespace lagwise::testing {

/// What a chain records of its current state, by the name of the field.
class Record {
 public:
  Record(const Model& model, const Chain& chain)
      : layout_(model.layout()), values_(record_size(layout_)) {
    chain.record(Recorder(values_.data()));
  }

  Vector operator[](const std::string& name) const {
    Index first = 0;
    for (const Field& field : layout_) {
      if (field.name == name) return values_.segment(first, field.size);
      first += field.size;
    }
    throw std::invalid_argument("no field is named " + name);
  }

 private:
  Layout layout_;
  Vector values_;
};

}  // namespace lagwise::testing
