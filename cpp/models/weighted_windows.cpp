#include "models/weighted_windows.hpp"

#include <algorithm>

namespace lagwise {
namespace {

class WeightedWindows final : public WindowProduct {
 public:
  WeightedWindows(std::unique_ptr<const WindowProduct> windows, Vector weights)
      : windows_(std::move(windows)), weights_(std::move(weights)) {}

  Index workspace_size() const override { return weights_.size() + windows_->workspace_size(); }

  void add_to(Curves curves, VectorOut out, VectorOut workspace) const override {
    auto plain = workspace.head(weights_.size());
    windows_->add_to(curves, plain.setZero(), workspace.tail(windows_->workspace_size()));
    out += weights_.cwiseProduct(plain);
  }

  void pull_back(VectorIn scores, Curves sums, VectorOut workspace) const override {
    auto scaled = workspace.head(weights_.size());
    scaled = weights_.cwiseProduct(scores);
    windows_->pull_back(scaled, sums, workspace.tail(windows_->workspace_size()));
  }

 private:
  std::unique_ptr<const WindowProduct> windows_;
  Vector weights_;
};

}  // namespace

size_t count_sharing_weights(std::span<const LagColumns> blocks) {
  const auto shares = [&first = blocks[0].weights](const LagColumns& block) {
    return block.weights.size() == first.size() && block.weights == first;
  };
  return std::ranges::find_if_not(blocks, shares) - blocks.begin();
}

std::unique_ptr<const WindowProduct> weighted(std::unique_ptr<const WindowProduct> windows,
                                              const Vector& weights) {
  if (weights.size() == 0) return windows;
  return std::make_unique<WeightedWindows>(std::move(windows), weights);
}

}  // namespace lagwise
