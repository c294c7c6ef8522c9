#include "gibbs/precision.hpp"

namespace lagwise {

TridiagonalPrecision::TridiagonalPrecision(Index size)
    : links(Vector::Zero(size - 1)),
      ridge(Vector::Zero(size)),
      spreads_(size),
      kept_(size - 1),
      lost_(size - 1) {}

void TridiagonalPrecision::factor() {
  double excess = ridge[0];  // of the pivot over its link
  for (Index k = 0; k < links.size(); ++k) {
    const double inverse_pivot = spreads_[k] = 1 / (excess + links[k]);
    kept_[k] = links[k] * inverse_pivot;
    lost_[k] = excess * inverse_pivot;
    excess = ridge[k + 1] + kept_[k] * excess;
  }
  spreads_[links.size()] = 1 / excess;
  spreads_ = spreads_.cwiseSqrt();
}

void TridiagonalPrecision::colour(VectorIn scores, VectorOut coefficients) const {
  coefficients = spreads_.cwiseProduct(scores);
  for (Index k = links.size() - 1; k >= 0; --k) coefficients[k] += kept_[k] * coefficients[k + 1];
}

void TridiagonalPrecision::difference(VectorIn scores, VectorIn coefficients,
                                      VectorOut differences) const {
  const Index count = links.size();
  differences =
      spreads_.cwiseProduct(scores).head(count) - lost_.cwiseProduct(coefficients.tail(count));
}

double TridiagonalPrecision::quadratic_form(VectorIn coefficients, VectorIn differences) const {
  return links.dot(differences.cwiseAbs2()) + ridge.dot(coefficients.cwiseAbs2());
}

void TridiagonalPrecision::colour_columns(Eigen::Ref<Matrix> matrix) const {
  for (Index k = 0; k < links.size(); ++k) matrix.col(k + 1) += kept_[k] * matrix.col(k);
  matrix.array().rowwise() *= spreads_.transpose().array();
}

}  // namespace lagwise
