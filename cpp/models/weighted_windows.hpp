#pragma once

#include "models/window_product.hpp"

namespace lagwise {

/// How many of the first blocks have the same row weights, or none.
size_t count_sharing_weights(std::span<const LagColumns> blocks);

/// The product with each row multiplied by its weight. No weights leave it as it is.
std::unique_ptr<const WindowProduct> weighted(std::unique_ptr<const WindowProduct> windows,
                                              const Vector& weights);

}  // namespace lagwise
