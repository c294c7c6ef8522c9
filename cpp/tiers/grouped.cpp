#include "tiers/grouped.hpp"

#include "linalg/ridge_solver.hpp"

namespace lagwise {
namespace {

constexpr Index kLanes = SiteSummaries::kLanes;
constexpr double kLeastSiteVariance = 1e-100;  // so that its reciprocal cannot overflow

std::vector<SiteSummaries::Block> side_by_side(const Eigen::Ref<const RowMatrix>& rows) {
  std::vector<SiteSummaries::Block> blocks;
  for (Index first = 0; first < rows.rows(); first += kLanes) {
    const Index count = std::min(kLanes, rows.rows() - first);
    blocks.push_back(SiteSummaries::Block::Zero(kLanes, rows.cols()));
    blocks.back().topRows(count) = rows.middleRows(first, count).array();
  }
  return blocks;
}

}  // namespace

SiteSummaries::SiteSummaries(Matrix summed, const Eigen::Ref<const RowMatrix>& predictor_rows,
                             const Eigen::Ref<const RowMatrix>& information_rows,
                             const Eigen::Ref<const RowMatrix>& coupling_rows)
    : products(std::move(summed)),
      predictors(side_by_side(predictor_rows)),
      informations(side_by_side(information_rows)),
      couplings(side_by_side(coupling_rows)),
      count(predictor_rows.rows()),
      deviations(std::lround(std::sqrt(information_rows.cols()))),
      coefficients((products.rows() - 1) / std::max<Index>(predictor_rows.cols(), 1)) {
  require(count > 0 && information_rows.rows() == count && coupling_rows.rows() == count &&
              products.cols() == products.rows() &&
              products.rows() == coefficients * predictor_rows.cols() + 1 &&
              information_rows.cols() == deviations * deviations &&
              coupling_rows.cols() == deviations * (coefficients + 1),
          "the sites' summaries do not have matching shapes");
}

GroupedTier::GroupedTier(const SiteSummaries& sites, const Prior& prior, VectorIn start,
                         Index warmup)
    : sites_(sites),
      prior_(prior),
      nuts_(start.size(), warmup),
      hyperparameters_(start),
      variances_(sites.deviations),
      precisions_(sites.deviations),
      slopes_(sites.deviations),
      scores_(sites.couplings.size(), Block(kLanes, sites.deviations)),
      lower_(sites.deviations * sites.deviations),
      solved_(sites.deviations),
      column_(sites.deviations),
      moments_(kLanes, sites.deviations),
      whitened_(kLanes * sites.deviations, sites.products.cols()),
      products_(sites.products) {}

bool GroupedTier::move(VectorIn later, Random& random) {
  set_pooled(later);
  return move_variances(random);
}

void GroupedTier::add_to_mean(Index site, VectorIn deviations) {
  const Index size = sites_.deviations, lane = site % kLanes;
  const Block& information = sites_.informations[site / kLanes];
  for (Index j = 0; j < size; ++j) {
    scores_[site / kLanes].row(lane) -=
        deviations[j] * information.row(lane).segment(j * size, size);
  }
}

bool GroupedTier::move_variances(Random& random) {
  const bool diverged = nuts_.transition(*this, hyperparameters_, random).diverged;
  set_variances(hyperparameters_);
  return diverged;
}

void GroupedTier::set_pooled(VectorIn coefficients) {
  const Index size = sites_.deviations, count = sites_.coefficients;
  for (size_t block = 0; block < scores_.size(); ++block) {
    const Block &coupling = sites_.couplings[block], &predictors = sites_.predictors[block];
    scores_[block] = coupling.rightCols(size);
    for (Index k = 0; k < count; ++k) {
      Lanes mean = Lanes::Zero();
      for (Index p = 0; p < predictors.cols(); ++p) {
        mean += predictors.col(p) * coefficients[p * count + k];
      }
      for (Index j = 0; j < size; ++j) scores_[block].col(j) -= coupling.col(k * size + j) * mean;
    }
  }
}

void GroupedTier::set_variances(VectorIn hyperparameters) {
  prior_.variances(hyperparameters, variances_);
  precisions_ = 1 / (variances_.array() + kLeastSiteVariance);
}

GroupedTier::Lanes GroupedTier::factor(const Block& information) {
  constexpr Index kRun = 8;  // a product of so few ratios cannot overflow
  const Index size = sites_.deviations;
  Lanes logs = Lanes::Zero(), ratios = Lanes::Ones();
  // By columns, so that the sums of one column do not wait for each other.
  for (Index j = 0; j < size; ++j) {
    Lanes* const pivot_row = &lower_[j * size];
    Lanes pivot = information.col(j * size + j) * (1 + kSmallestRidgeRatio) + precisions_[j];
    for (Index k = 0; k < j; ++k) pivot -= pivot_row[k].square();
    pivot_row[j] = pivot.sqrt().inverse();
    for (Index i = j + 1; i < size; ++i) {
      Lanes* const row = &lower_[i * size];
      Lanes entry = information.col(j * size + i);
      for (Index k = 0; k < j; ++k) entry -= row[k] * pivot_row[k];
      row[j] = entry * pivot_row[j];
    }
    ratios *= pivot * (variances_[j] + kLeastSiteVariance);
    if (j % kRun == kRun - 1 || j == size - 1) {
      logs += ratios.log();
      ratios.setOnes();
    }
  }
  return logs;
}

void GroupedTier::solve(Lanes* x, Index first) const {
  const Index size = sites_.deviations;
  for (Index i = first; i < size; ++i) {
    const Lanes* const row = &lower_[i * size];
    Lanes entry = x[i];
    for (Index k = first; k < i; ++k) entry -= row[k] * x[k];
    x[i] = entry * row[i];
  }
}

double GroupedTier::log_density(VectorIn hyperparameters, VectorOut gradient) {
  const Index size = sites_.deviations;
  set_variances(hyperparameters);
  Lanes total = Lanes::Zero();
  moments_.setZero();
  for (size_t block = 0; block < scores_.size(); ++block) {
    total -= factor(sites_.informations[block]);
    for (Index j = 0; j < size; ++j) solved_[j] = scores_[block].col(j);
    solve(solved_.data(), 0);
    for (Index j = 0; j < size; ++j) {
      total += solved_[j].square();
      // Column j of L^-1 gives both the mean and the variance of u_j.
      std::fill(column_.begin() + j, column_.end(), Lanes::Zero());
      column_[j].setOnes();
      solve(column_.data(), j);
      Lanes mean = Lanes::Zero(), variance = Lanes::Zero();
      for (Index i = j; i < size; ++i) {
        mean += column_[i] * solved_[i];
        variance += column_[i].square();
      }
      moments_.col(j) += (mean.square() + variance) * precisions_[j] - 1;
    }
  }
  slopes_ = 0.5 * moments_.colwise().sum().transpose();
  return 0.5 * total.sum() + prior_.log_density(hyperparameters, variances_, slopes_, gradient);
}

const Matrix& GroupedTier::integrate() {
  const Index size = sites_.deviations, count = sites_.coefficients;
  set_variances(hyperparameters_);
  products_ = sites_.products;
  for (size_t block = 0; block < scores_.size(); ++block) {
    const Block &coupling = sites_.couplings[block], &predictors = sites_.predictors[block];
    const auto store = [&](Index column, const Lanes& weights) {
      for (Index j = 0; j < size; ++j) {
        whitened_.col(column).segment<kLanes>(j * kLanes) = solved_[j] * weights;
      }
    };
    factor(sites_.informations[block]);
    for (Index k = 0; k <= count; ++k) {
      for (Index j = 0; j < size; ++j) solved_[j] = coupling.col(k * size + j);
      solve(solved_.data(), 0);
      if (k == count) break;
      for (Index p = 0; p < predictors.cols(); ++p) store(p * count + k, predictors.col(p));
    }
    store(whitened_.cols() - 1, Lanes::Ones());
    products_.selfadjointView<Eigen::Lower>().rankUpdate(whitened_.transpose(), -1);
  }
  products_.triangularView<Eigen::StrictlyUpper>() = products_.transpose();
  return products_;
}

RowMatrix draw_deviations(const Matrix& information, const Eigen::Ref<const RowMatrix>& scores,
                          const Eigen::Ref<const RowMatrix>& variances, Random& random) {
  const Index size = information.rows();
  require(information.cols() == size && scores.cols() == size && variances.cols() == size &&
              variances.rows() == scores.rows(),
          "the site's summary and the draws do not have matching shapes");
  RowMatrix result(scores.rows(), size);
  RidgeSolver solver(size);
  Vector noise(size), precisions(size);
  for (Index draw = 0; draw < scores.rows(); ++draw) {
    solver.set_system(information, scores.row(draw).transpose());
    precisions = 1 / variances.row(draw).transpose().array().max(kLeastSiteVariance);
    require(solver.factor(precisions), "the site's information is not positive");
    random.fill_normal(noise);
    result.row(draw) = solver.solution() + solver.inverse_factor().transpose().lazyProduct(noise);
  }
  return result;
}

}  // namespace lagwise
