#pragma once

#include "models/covariate_product.hpp"
#include "models/window_product.hpp"

namespace lagwise {

/// A design laid out for repeated products with vectors. The coefficients are in two parts, those
/// of the covariates and those of the lag columns.
class LinearPredictor {
 public:
  explicit LinearPredictor(const Design& design);

  Index covariates() const { return covariates_.size(); }
  Index lag_size() const { return lag_size_; }
  Index workspace_size() const { return workspace_size_; }

  /// out += design * coefficients.
  void add_to(VectorIn covariates, VectorIn lags, VectorOut out, VectorOut workspace) const;

  /// (covariates, lags) = design' * scores.
  void pull_back(VectorIn scores, VectorOut covariates, VectorOut lags, VectorOut workspace) const;
  /// The two halves of that.
  void pull_back_lags(VectorIn scores, VectorOut lags, VectorOut workspace) const;
  const CovariateProduct& covariate_product() const { return covariates_; }

 private:
  /// Blocks of lag columns that have their windows in the same places.
  struct LagGroup {
    WindowProduct::Curves curves_in(VectorOut workspace) const {
      return {workspace.data(), bases[0].rows(), std::ssize(bases)};
    }

    std::shared_ptr<const WindowProduct> windows;
    std::vector<Matrix> bases;
    Index first = 0, size = 0;  // of its coefficients
  };

  CovariateProduct covariates_;
  std::vector<LagGroup> groups_;
  Index lag_size_ = 0, workspace_size_;
};

}  // namespace lagwise
