#pragma once

#include <optional>

#include "linalg/bordered.hpp"
#include "linalg/sparse.hpp"

namespace lagwise {

/// A run of dense columns in sparse products, with no variance of their own. Where they outnumber
/// the rest, they are integrated out first, so that new variances need only the rest's factor.
class WideCovariates {
 public:
  /// Among the inner block's columns from `first` to `end`, if that pays.
  static std::optional<WideCovariates> among(const SparseProducts& products, Index first,
                                             Index end);

  /// Fills in `rest`. Returns false if the columns are collinear.
  bool integrate(const SparseProducts& products);
  double log_determinant() const { return projection_.log_determinant(); }

  /// As a Tier's, where `of_rest` does the same for the other columns.
  void colour(VectorOut point, const auto& of_rest) const {
    bring_forward(point);
    of_rest(point.tail(point.size() - count()));
    point.head(count()) += projection_.coupling().bottomRows<1>();
    projection_.colour(point.head(products_.size() - 1));
    put_back(point);
  }
  void pull_back(VectorOut gradient, const auto& of_rest) const {
    bring_forward(gradient);
    projection_.pull_back(gradient);
    of_rest(gradient.tail(gradient.size() - count()));
    put_back(gradient);
  }

  SparseProducts rest;

 private:
  WideCovariates(const SparseProducts& shape, Index first, Index count);

  Index count() const { return projection_.count(); }
  void bring_forward(VectorOut point) const;
  void put_back(VectorOut point) const;

  Index first_;
  BorderedMatrix products_;  // with these columns first
  Projection projection_;
};

}  // namespace lagwise
