#include "tiers/wide_covariates.hpp"

#include <algorithm>

namespace lagwise {

std::optional<WideCovariates> WideCovariates::among(const SparseProducts& products, Index first,
                                                    Index end) {
  constexpr Index kFewest = 32;
  constexpr double kMostOthers = 1.5;  // for each; their factor becomes dense
  Index begin = end;
  while (begin > first && 2 * products.inner.row(begin - 1).nonZeros() >= begin) --begin;
  const Index count = end - begin;
  if (count < kFewest || products.inner.rows() - count > kMostOthers * count) return {};
  return WideCovariates(products, begin, count);
}

WideCovariates::WideCovariates(const SparseProducts& shape, Index first, Index count)
    : first_(first),
      products_(0, 0, shape.inner.rows() + shape.corner.rows()),
      projection_(products_, count) {
  const Index size = shape.inner.rows() - count;
  SparseEntries entries;
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) entries.add(i, j, 0);
  }
  rest = {entries.matrix(size, size), Matrix(shape.corner.rows(), size), shape.corner};
}

bool WideCovariates::integrate(const SparseProducts& products) {
  const Index size = rest.inner.rows(), later = rest.corner.rows();
  const auto place = [&](Index j) {
    return j < first_ ? j + count() : j < first_ + count() ? j - first_ : j;
  };
  auto whole = products_.border();
  for_each_entry(products.inner, [&](Index i, Index j, double value) {
    whole(place(i), place(j)) = whole(place(j), place(i)) = value;
  });
  for (Index j = 0; j < products.inner.rows(); ++j) {
    whole.row(place(j)).tail(later) = whole.col(place(j)).tail(later) = products.border.col(j);
  }
  whole.bottomRightCorner(later, later) = products.corner;

  projection_.compute(products_);
  const Matrix& left = projection_.remainder();
  for (Index i = 0; i < size; ++i) {
    rest.inner.coeffs().segment(i * (i + 1) / 2, i + 1) = left.col(i).head(i + 1);
  }
  rest.border = left.bottomLeftCorner(later, size);
  rest.corner = left.bottomRightCorner(later, later);
  return projection_.keeps_all();
}

void WideCovariates::bring_forward(VectorOut point) const {
  std::rotate(point.data(), point.data() + first_, point.data() + first_ + count());
}

void WideCovariates::put_back(VectorOut point) const {
  std::rotate(point.data(), point.data() + count(), point.data() + first_ + count());
}

}  // namespace lagwise
