#include "models/design.hpp"

namespace lagwise {

LagColumns LagColumns::of(Vector values) {
  const Index rows = values.size();
  return {std::move(values), IndexVector::LinSpaced(rows, 0, rows - 1), Matrix::Ones(1, 1)};
}

Index Design::lag_size() const {
  Index total = 0;
  for (const LagColumns& block : lags) total += block.basis.cols();
  return total;
}

void Design::validate() const {
  require(rows() > 0, "the design has no rows");
  require(banded_size >= 0 && banded_size <= covariates.cols(), "banded_size is out of range");
  for (const LagColumns& block : lags) {
    require(block.basis.size() > 0, "a lag basis is empty");
    require(block.starts.size() == rows(), "each row needs one window");
    require(block.weights.size() == 0 || block.weights.size() == rows(),
            "each row needs one weight");
    require(block.starts.minCoeff() >= 0 &&
                block.starts.maxCoeff() <= block.series.size() - block.width(),
            "a window lies outside its series");
  }
}

Index Design::bandwidth(const IndexVector& predecessors, Index shift) const {
  Index widest = 0;
  for (Index row = 0; banded_size > 1 && row < rows(); ++row) {
    Index first = banded_size, last = 0;
    const Index reach = shift > 0 ? std::min<Index>(predecessors[row], shift) : 0;
    for (Index other = row - reach; other <= row; ++other) {
      for (SparseRows::InnerIterator entry(covariates, other); entry; ++entry) {
        if (entry.col() >= banded_size) continue;
        first = std::min(first, entry.col());
        last = std::max(last, entry.col());
      }
    }
    widest = std::max(widest, last - first);
  }
  return widest;
}

}  // namespace lagwise
