#include "linalg/distinct_rows.hpp"

#include <unordered_map>

namespace lagwise {

Eigen::VectorXi number_rows(Index rows, const DescribeRow& describe, Index most) {
  std::unordered_map<std::string, int> seen;
  Eigen::VectorXi numbers(rows);
  std::string key;
  for (Index row = 0; row < rows; ++row, key.clear()) {
    describe(row, key);
    numbers[row] = seen.try_emplace(key, static_cast<int>(seen.size())).first->second;
    if (std::ssize(seen) > most) return {};
  }
  return numbers;
}

Eigen::VectorXi number_rows(const SparseRows& matrix, Index most) {
  const auto describe = [&](Index row, std::string& key) {
    const int begin = matrix.outerIndexPtr()[row], count = matrix.outerIndexPtr()[row + 1] - begin;
    append_bytes(matrix.innerIndexPtr() + begin, count, key);
    append_bytes(matrix.valuePtr() + begin, count, key);
  };
  return number_rows(matrix.rows(), describe, most);
}

SparseRows rows_by_number(const SparseRows& matrix, const Eigen::VectorXi& numbers) {
  std::vector<Index> sources(numbers.maxCoeff() + 1);
  for (Index row = 0; row < numbers.size(); ++row) sources[numbers[row]] = row;
  SparseRows result(std::ssize(sources), matrix.cols());
  for (Index number = 0; number < result.rows(); ++number) {
    result.startVec(number);
    for (SparseRows::InnerIterator entry(matrix, sources[number]); entry; ++entry) {
      result.insertBack(number, entry.col()) = entry.value();
    }
  }
  result.finalize();
  return result;
}

}  // namespace lagwise
