#pragma once

#include <functional>
#include <string>

#include "linalg/sparse.hpp"

namespace lagwise {

/// Appends the bytes that tell a row from others.
using DescribeRow = std::function<void(Index row, std::string& key)>;

template <class Value>
void append_bytes(const Value* values, Index count, std::string& key) {
  key.append(reinterpret_cast<const char*>(values), count * sizeof(Value));
}

/// Numbers the distinct rows in the order in which they first appear. The result is empty if there
/// are more than `most`.
Eigen::VectorXi number_rows(Index rows, const DescribeRow& describe, Index most);
Eigen::VectorXi number_rows(const SparseRows& matrix, Index most);

/// For each number, a row of the matrix that has it.
SparseRows rows_by_number(const SparseRows& matrix, const Eigen::VectorXi& numbers);

}  // namespace lagwise
