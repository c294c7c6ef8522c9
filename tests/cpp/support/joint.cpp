#include "support/joint.hpp"

#include <algorithm>
#include <cmath>

namespace lagwise::testing {
namespace {

/// Ranks among all the entries, scaled to (-1/2, 1/2). Ties share their mean rank.
Eigen::ArrayXXd centred_ranks(const Matrix& values) {
  std::vector<double> sorted(values.data(), values.data() + values.size());
  std::ranges::sort(sorted);
  return values.array().unaryExpr([&](double value) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
    return 0.5 * ((first - sorted.begin()) + (last - sorted.begin())) / sorted.size() - 0.5;
  });
}

double paired_z(const Eigen::ArrayXXd& pairs) {
  const Vector changes = pairs.col(1) - pairs.col(0);
  return changes.norm() > 0 ? std::abs(changes.sum()) / changes.norm() : 0;
}

}  // namespace

Statistics& Statistics::add(const std::string& name, double value) {
  if (std::isnan(value)) throw std::runtime_error(name + " is not a number");
  names.push_back(name);
  values.push_back(value);
  return *this;
}

Statistics& Statistics::add(const std::string& name, VectorIn entries) {
  for (Index index = 0; index < entries.size(); ++index) {
    add(name + "[" + std::to_string(index) + "]", entries[index]);
  }
  return *this;
}

std::string JointResult::describe() const {
  return "largest |z| is " + std::to_string(largest_z) + ", for " + worst +
         (stuck.empty() ? "" : "; " + stuck + " hardly moved");
}

JointResult joint_test(Index replicates, const std::function<Replicate()>& replicate) {
  std::vector<std::string> names;
  std::vector<Matrix> pairs;
  for (Index row = 0; row < replicates; ++row) {
    const auto [before, after] = replicate();
    if (row == 0) {
      names = before.names;
      pairs.resize(names.size(), Matrix(replicates, 2));
    }
    require(!names.empty() && before.names == names && after.names == names,
            "every replicate needs the same statistics, before and after");
    for (size_t index = 0; index < names.size(); ++index) {
      pairs[index].row(row) << before.values[index], after.values[index];
    }
  }

  constexpr double kLargestCorrelation = 0.98;
  JointResult result;
  for (size_t index = 0; index < names.size(); ++index) {
    const Eigen::ArrayXXd ranks = centred_ranks(pairs[index]);
    const auto compare = [&](const char* aspect, double z) {
      if (z < result.largest_z) return;
      result.largest_z = z;
      result.worst = aspect + names[index];
    };
    compare("the location of ", paired_z(ranks));
    compare("the spread of ", paired_z(ranks.abs()));
    if (ranks.rowwise().prod().mean() >= kLargestCorrelation * ranks.square().mean()) {
      result.stuck = names[index];
    }
  }
  return result;
}

}  // namespace lagwise::testing
