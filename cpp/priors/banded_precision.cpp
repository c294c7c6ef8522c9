#include "priors/banded_precision.hpp"

#include "linalg/packet.hpp"

namespace lagwise {
namespace {

using namespace simd;

template <class Function>
void with_order(Index order, Function function) {
  switch (order) {
    case 0:
      return function.template operator()<0>();
    case 1:
      return function.template operator()<1>();
    case 2:
      return function.template operator()<2>();
    default:
      return function.template operator()<3>();
  }
}

}  // namespace

BandedPrecision::BandedPrecision(const Prior& prior)
    : prior_(prior),
      size_(prior.size()),
      padded_(round_up(size_, kMargin)),
      variances_(Vector::Zero(padded_)),
      slopes_(padded_),
      mean_(Vector::Zero(padded_ + kMargin)),
      penalties_(Vector::Zero(kMargin + padded_)),
      weights_(Matrix::Zero(kMargin + padded_, prior.order())),
      band_(padded_, prior.order() + 1),
      moments_(Matrix::Zero(padded_ + kMargin, prior.order() + 1)),
      by_weights_(padded_, prior.order()) {
  require(prior.order() <= 3, "the prior's order is too high");
}

void BandedPrecision::compute(VectorIn hyperparameters, double scale, VectorIn floors) {
  scale_ = scale;
  prior_.weights(hyperparameters, weights_.middleRows(kMargin, size_));
  prior_.variances(hyperparameters, variances_.head(size_));
  penalties_.segment(kMargin, size_) = 1 / (scale * variances().array() + floors.array());
  with_order(weights_.cols(), [&]<int Order>() { fill_band<Order>(); });
}

template <int Order>
void BandedPrecision::fill_band() {
  for (Index row = 0; row < padded_; row += kLanes) {
    Packet sums[Order + 1];
    LAGWISE_UNROLL for (int back = 0; back <= Order; ++back) {
      const Index k = kMargin + row - back;  // the innovation that reaches `row` with weight `back`
      Packet product = load(&penalties_[k]);
      if (back == 0) {
        sums[0] = product;
        product = pmul(product, broadcast(-1));
      } else {
        product = pmul(product, load(&weights_(k, back - 1)));
      }
      LAGWISE_UNROLL for (int j = std::max(back, 1); j <= Order; ++j) {
        const Packet weight = load(&weights_(k, j - 1));
        sums[j - back] = back == 0 ? pmul(product, weight) : pmadd(product, weight, sums[j - back]);
      }
    }
    LAGWISE_UNROLL for (int j = 0; j <= Order; ++j) store(&band_(row, j), sums[j]);
  }
}

double BandedPrecision::log_density(VectorIn hyperparameters, VectorIn mean,
                                    const Eigen::Ref<const Matrix>& band, VectorOut gradient) {
  mean_.head(size_) = mean;
  for (Index j = 0; j < moments_.cols(); ++j) {
    moments_.col(j).head(size_) = band.col(j) + scale_ * mean.cwiseProduct(mean_.segment(j, size_));
  }
  with_order(weights_.cols(), [&]<int Order>() { differentiate<Order>(); });
  const double log_prior =
      prior_.log_density(hyperparameters, variances(), slopes_.head(size_), gradient);
  prior_.add_weight_gradient(hyperparameters, by_weights_.topRows(size_), gradient);
  return log_prior;
}

template <int Order>
void BandedPrecision::differentiate() {
  for (Index k = 0; k < padded_; k += kLanes) {
    const Packet penalty = load(&penalties_[kMargin + k]);
    Packet squares;  // E[innovation^2] / its variance
    LAGWISE_UNROLL for (int j = 0; j <= Order; ++j) {
      Packet product = load(&moments_(k, j));  // becomes E[innovation_k d_(k+j)] / its variance
      LAGWISE_UNROLL for (int i = 1; i <= Order; ++i) {
        const Packet moment = load(&moments_(k + std::min(i, j), std::abs(i - j)));
        product = pnmadd(load(&weights_(kMargin + k, i - 1)), moment, product);
      }
      product = pmul(product, penalty);
      if (j > 0) store(&by_weights_(k, j - 1), product);
      squares = j == 0 ? product : pnmadd(load(&weights_(kMargin + k, j - 1)), product, squares);
    }
    // The share of each variance that is not its floor.
    const Packet share = pmul(pmul(load(&variances_[k]), penalty), broadcast(0.5 * scale_));
    store(&slopes_[k], pmul(padd(squares, broadcast(-1)), share));
  }
}

}  // namespace lagwise
