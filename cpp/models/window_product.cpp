#include "models/window_product.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "linalg/convolution.hpp"
#include "linalg/distinct_rows.hpp"
#include "linalg/packet.hpp"
#include "linalg/picks.hpp"

namespace lagwise {
namespace {

/// The stretch of a series in which the windows start.
struct Extent {
  explicit Extent(const LagColumns& block)
      : first(block.starts.minCoeff()),
        starts(block.starts.maxCoeff() - first + 1),
        length(starts + block.width() - 1) {}

  Index first, starts, length;
};

bool windows_overlap(const LagColumns& block) {
  constexpr Index kMostWindowsPerRow = 4;  // about how much faster a convolution is
  return Extent(block).starts <= kMostWindowsPerRow * block.starts.size();
}

/// A convolution of each series. Long runs of rows, such as people's, each have their own, and
/// otherwise the rows pick from that of the whole.
class SlidingWindows final : public WindowProduct {
 public:
  explicit SlidingWindows(std::span<const LagColumns> blocks)
      : extent_(blocks[0]),
        series_(Matrix::Zero(extent_.length + kSlidingPadding, std::ssize(blocks))) {
    for (Index k = 0; k < series_.cols(); ++k) {
      series_.col(k).head(extent_.length) = blocks[k].series.segment(extent_.first, extent_.length);
    }
    constexpr Index kCostOfRun = 12, kPicksPerWindow = 4;  // in windows
    Picks picks((blocks[0].starts.array() - extent_.first).cast<int>());
    const auto slides = [](const Picks::Run& run) { return run.counts_up || run.length == 1; };
    const Index rows = blocks[0].starts.size(), runs = std::ssize(picks.runs());
    if (runs > 0 && std::ranges::all_of(picks.runs(), slides) &&
        rows + kCostOfRun * (runs - 1) <= extent_.starts + rows / kPicksPerWindow) {
      runs_ = picks.runs();
    } else {
      runs_ = {{0, static_cast<int>(extent_.starts), 0, true}};
      picks_ = std::move(picks);
    }
  }

  Index workspace_size() const override { return picks_ ? extent_.starts : 0; }

  void add_to(Curves curves, VectorOut out, VectorOut workspace) const override {
    VectorOut sums = picks_ ? VectorOut(workspace.setZero()) : out;
    for (Index k = 0; k < series_.cols(); ++k) {
      if (curves.col(k).isZero(0)) continue;
      for (const Picks::Run& run : runs_) {
        add_sliding_sums(&series_(run.number, k), curves.col(k), sums.segment(run.row, run.length));
      }
    }
    if (picks_) picks_->add_to(sums, out);
  }

  void pull_back(VectorIn scores, Curves sums, VectorOut workspace) const override {
    if (picks_) picks_->pull_back(scores, workspace.setZero());
    const auto taps = picks_ ? Eigen::Ref<const Vector>(workspace) : scores;
    for (Index k = 0; k < series_.cols(); ++k) {
      for (const Picks::Run& run : runs_) {
        add_sliding_sums(&series_(run.number, k), taps.segment(run.row, run.length), sums.col(k));
      }
    }
  }

 private:
  Extent extent_;
  Matrix series_;
  std::vector<Picks::Run> runs_;  // of the rows, or with picks the one of all the windows
  std::optional<Picks> picks_;
};

/// A surface's series are functions of one exposure, which in a long table repeats its values. So
/// each distinct value's effect at each lag is tabulated, a few lags at a time, and looked up.
class TabulatedWindows final : public WindowProduct {
 public:
  static std::unique_ptr<TabulatedWindows> if_faster(std::span<const LagColumns> blocks) {
    constexpr Index kFewestSeries = 4, kLeastRepeats = 4;
    if (std::ssize(blocks) < kFewestSeries) return {};
    const IndexVector& starts = blocks[0].starts;
    const Extent extent(blocks[0]);
    auto result = std::make_unique<TabulatedWindows>();
    for (Index row = 0; row < starts.size(); ++row) {
      if (row == 0 || starts[row] != starts[row - 1] + 1) {
        result->runs_.push_back({row, starts[row] - extent.first});
      }
      ++result->runs_.back().length;
    }
    if (kLags * std::ssize(result->runs_) > starts.size()) return {};

    const auto describe = [&](Index time, std::string& key) {
      for (const LagColumns& block : blocks) {
        append_bytes(&block.series[extent.first + time], 1, key);
      }
    };
    const Eigen::VectorXi numbers =
        number_rows(extent.length, describe, starts.size() / kLeastRepeats);
    if (numbers.size() == 0) return {};
    result->numbers_.setZero(extent.length + kLags + kLookAhead);
    result->numbers_.head(extent.length) = numbers;
    result->values_.setZero(std::ssize(blocks), simd::round_up(numbers.maxCoeff() + 1, kLags));
    for (Index time = 0; time < extent.length; ++time) {
      for (Index k = 0; k < std::ssize(blocks); ++k) {
        result->values_(k, numbers[time]) = blocks[k].series[extent.first + time];
      }
    }
    return result;
  }

  Index workspace_size() const override { return kLags * (values_.cols() + values_.rows()); }

  void add_to(Curves curves, VectorOut out, VectorOut workspace) const override {
    auto [table, part] = split(workspace);
    for (Index first = 0; first < curves.rows(); first += kLags) {
      const Index count = std::min(kLags, curves.rows() - first);
      part.setZero().topRows(count) = curves.middleRows(first, count);
      for (Index number = 0; number < values_.cols(); number += kLags) {
        Eigen::Matrix4d tile = Eigen::Matrix4d::Zero();
        for (Index k = 0; k < values_.rows(); ++k) {
          LAGWISE_UNROLL for (Index j = 0; j < kLags; ++j) {
            tile.col(j) += values_(k, number + j) * part.col(k);
          }
        }
        table.middleCols<kLags>(number) = tile;
      }
      for (const auto [row, start, length] : runs_) {
        const int* numbers = &numbers_[start + first];
        double* sums = &out[row];
        // The next three rows' sums so far, so that each column is looked up once.
        double next = table(0, numbers[0]) + table(1, numbers[1]) + table(2, numbers[2]);
        double second = table(0, numbers[1]) + table(1, numbers[2]), third = table(0, numbers[2]);
        for (Index i = 0; i < length; ++i) {
          Eigen::internal::prefetch(&table(0, numbers[i + kLookAhead]));
          const double* effects = &table(0, numbers[i + 3]);
          sums[i] += next + effects[3];
          next = second + effects[2];
          second = third + effects[1];
          third = effects[0];
        }
      }
    }
  }

  void pull_back(VectorIn scores, Curves sums, VectorOut workspace) const override {
    auto [table, part] = split(workspace);
    for (Index first = 0; first < sums.rows(); first += kLags) {
      table.setZero();
      for (const auto [row, start, length] : runs_) {
        const int* numbers = &numbers_[start + first];
        double last = 0, second = 0, third = 0;
        for (Index i = 0; i < length + kLags - 1; ++i) {
          Eigen::internal::prefetch(&table(0, numbers[i + kLookAhead]));
          const double score = i < length ? scores[row + i] : 0;
          table.col(numbers[i]) += Eigen::Vector4d(score, last, second, third);
          third = std::exchange(second, std::exchange(last, score));
        }
      }
      part.setZero();
      for (Index number = 0; number < values_.cols(); ++number) {
        const Eigen::Vector4d by_lag = table.col(number);
        for (Index k = 0; k < values_.rows(); ++k) part.col(k) += values_(k, number) * by_lag;
      }
      const Index count = std::min(kLags, sums.rows() - first);
      sums.middleRows(first, count) = part.topRows(count);
    }
  }

 private:
  static constexpr Index kLags = 4;
  static constexpr Index kLookAhead = 32;  // rows; the table seldom fits in the nearest caches
  using Table = Eigen::Map<Eigen::Matrix<double, kLags, Eigen::Dynamic>>;

  /// Rows whose windows slide by one.
  struct Run {
    Index row, start, length = 0;
  };

  /// Room for those lags of each distinct value, and of each curve.
  std::pair<Table, Table> split(VectorOut workspace) const {
    return {Table(workspace.data(), kLags, values_.cols()),
            Table(workspace.data() + kLags * values_.cols(), kLags, values_.rows())};
  }

  std::vector<Run> runs_;
  Eigen::VectorXi numbers_;  // of each time's value, then padding
  Matrix values_;            // a column for each distinct time, then padding
};

/// Histories of jobs, habits or doses change seldom, and many are alike. Each distinct one is kept
/// as its changes, and a change adds its size times the sum of the rest of the curve.
class SteppedWindows final : public WindowProduct {
 public:
  static std::unique_ptr<SteppedWindows> if_faster(const LagColumns& block) {
    constexpr Index kCostOfChange = 4;  // in entries of a plain window
    const Index rows = block.starts.size(), width = block.width();
    SparseRows changes(rows, width);
    const Index most = std::min(rows * width, block.series.size()) / kCostOfChange;
    for (Index row = 0, count = 0; row < rows; ++row) {
      changes.startVec(row);
      const auto window = block.window(row);
      for (Index lag = 0; lag < width; ++lag) {
        const double change = window[lag] - (lag ? window[lag - 1] : 0);
        if (change == 0) continue;
        if (++count > most) return {};
        changes.insertBack(row, lag) = change;
      }
    }
    changes.finalize();
    return std::make_unique<SteppedWindows>(changes);
  }

  explicit SteppedWindows(const SparseRows& changes)
      : picks_(numbers_by_length(changes)),
        changes_(rows_by_number(changes, picks_.numbers())),
        by_lag_(transposed(changes_)) {}

  Index workspace_size() const override { return changes_.rows(); }

  void add_to(Curves curves, VectorOut out, VectorOut workspace) const override {
    double* rests = curves.data();
    for (Index lag = curves.rows() - 1; lag > 0; --lag) rests[lag - 1] += rests[lag];
    for (Index row = 0; row < changes_.rows(); ++row) {
      double sum = 0;
      for (SparseRows::InnerIterator change(changes_, row); change; ++change) {
        sum += change.value() * rests[change.col()];
      }
      workspace[row] = sum;
    }
    picks_.add_to(workspace, out);
  }

  void pull_back(VectorIn scores, Curves sums, VectorOut workspace) const override {
    picks_.pull_back(scores, workspace.setZero());
    sums.col(0).noalias() += by_lag_ * workspace;
    std::partial_sum(sums.data(), sums.data() + sums.size(), sums.data());
  }

 private:
  /// Rows of one length lie together, so that the processor foresees where each loop ends.
  static Eigen::VectorXi numbers_by_length(const SparseRows& changes) {
    Eigen::VectorXi numbers = number_rows(changes, changes.rows());
    std::vector<std::pair<int, int>> lengths(numbers.maxCoeff() + 1);
    for (Index row = 0; row < numbers.size(); ++row) {
      const int* ends = changes.outerIndexPtr() + row;
      lengths[numbers[row]] = {ends[1] - ends[0], numbers[row]};
    }
    std::ranges::sort(lengths);
    std::vector<int> places(lengths.size());
    for (int place = 0; const auto& each : lengths) places[each.second] = place++;
    for (int& number : numbers) number = places[number];
    return numbers;
  }

  Picks picks_;
  SparseRows changes_, by_lag_;
};

/// Each row is its own dot product.
class SeparateWindows final : public WindowProduct {
 public:
  explicit SeparateWindows(const LagColumns& block) : block_(block) {}

  void add_to(Curves curves, VectorOut out, VectorOut) const override {
    for (Index row = 0; row < out.size(); ++row) out[row] += block_.window(row).dot(curves.col(0));
  }
  void pull_back(VectorIn scores, Curves sums, VectorOut) const override {
    for (Index row = 0; row < scores.size(); ++row) sums.col(0) += scores[row] * block_.window(row);
  }

 private:
  LagColumns block_;
};

}  // namespace

size_t count_sharing_windows(std::span<const LagColumns> blocks) {
  if (!windows_overlap(blocks[0])) return 1;
  const auto shares = [&](const LagColumns& block) {
    return block.width() == blocks[0].width() && block.starts == blocks[0].starts;
  };
  return std::ranges::find_if_not(blocks, shares) - blocks.begin();
}

std::unique_ptr<const WindowProduct> make_window_product(std::span<const LagColumns> blocks) {
  if (windows_overlap(blocks[0])) {
    if (auto tabulated = TabulatedWindows::if_faster(blocks)) return tabulated;
    return std::make_unique<SlidingWindows>(blocks);
  }
  if (auto stepped = SteppedWindows::if_faster(blocks[0])) return stepped;
  return std::make_unique<SeparateWindows>(blocks[0]);
}

}  // namespace lagwise
