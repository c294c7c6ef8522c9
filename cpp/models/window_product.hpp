#pragma once

#include <memory>
#include <span>

#include "models/design.hpp"

namespace lagwise {

/// The windows of one or more series, laid out for repeated products with lag curves. The curves
/// are the columns of a matrix, one for each series.
class WindowProduct {
 public:
  using Curves = Eigen::Map<Matrix>;

  virtual ~WindowProduct() = default;

  virtual Index workspace_size() const { return 0; }
  /// Adds each row's windows times the curves, which it may overwrite.
  virtual void add_to(Curves curves, VectorOut out, VectorOut workspace) const = 0;
  /// Adds the windows, weighted by the rows' scores, to `sums`, which arrive as zeros.
  virtual void pull_back(VectorIn scores, Curves sums, VectorOut workspace) const = 0;
};

/// How many of the first blocks one product serves.
size_t count_sharing_windows(std::span<const LagColumns> blocks);

/// The fastest layout for that many blocks. It copies what it needs.
std::unique_ptr<const WindowProduct> make_window_product(std::span<const LagColumns> blocks);

}  // namespace lagwise
