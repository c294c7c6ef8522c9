#include "models/regression.hpp"

#include "models/mean_information.hpp"

namespace lagwise {

Regression::Regression(Observations observed, const PredictorData& mean_data,
                       const PredictorData& side_data, std::shared_ptr<const Effects> mean_effects)
    : observations(std::move(observed)),
      effects(std::move(mean_effects)),
      mean(mean_data.design),
      side(side_data.design),
      mean_offset(mean_data.offset.isZero(0) ? Vector() : mean_data.offset),
      side_offset(side_data.offset),
      banded_size(observations.strata.size() ? 0 : mean_data.design.banded_size) {
  const auto likelihood = make_likelihood(observations);
  for (const PredictorData* data : {&mean_data, &side_data}) {
    const Index columns = data->design.covariates.cols();
    require(data->design.rows() == observations.rows() &&
                data->offset.size() == observations.rows() && data->prior_means.size() == columns &&
                data->prior_precisions.size() == columns,
            "a predictor needs an offset for each row and a prior for each covariate");
  }
  require(likelihood->side().has_value() == (side.covariates() > 0) && side.lag_size() == 0 &&
              (!observations.constant_side || side.covariates() == 1),
          "the side predictor does not suit the family");
  side_is_scale = likelihood->side() && likelihood->side()->transform == Parameter::kExp;

  // A level filter never quite forgets, but little is left of a row after this many others.
  constexpr Index kFilterReach = 24;
  reach = observations.order ? std::max(observations.order, kFilterReach) : 0;
  bandwidth = banded_size ? mean_data.design.bandwidth(observations.predecessors, reach) : 0;
  if (effects) banded_covariates = mean_data.design.covariates.leftCols(banded_size);

  for (const auto& [parameter, prior] : likelihood->scalars()) {
    scalar_priors.insert(scalar_priors.end(), parameter.size, prior);
  }
  start.setZero(first_scalar() + std::ssize(scalar_priors) + mean.lag_size());
  const auto for_effects = Vector::Zero(first_covariate());
  start.head(first_scalar()) << for_effects, mean_data.prior_means, side_data.prior_means;
  prior_precisions.resize(first_scalar());
  prior_precisions << for_effects, mean_data.prior_precisions, side_data.prior_precisions;
  for (Index place = first_scalar(); const ScalarPrior& prior : scalar_priors) {
    start[place++] = prior.mode();
  }
  if (observations.constant_side) {
    scalar_priors.insert(scalar_priors.begin(), ScalarPrior::uniform_probability());
  }
}

LogJoint::LogJoint(const Regression& regression)
    : regression_(regression),
      likelihood_(make_likelihood(regression.observations)),
      predictors_(likelihood_->zero_predictors(regression.observations.rows())),
      slopes_(predictors_),
      workspace_(std::max(regression.mean.workspace_size(), regression.side.workspace_size())),
      effects_workspace_(regression.effects ? regression.effects->workspace_size() : 0) {}

void LogJoint::predict(VectorIn parameters, bool with_offsets) {
  const LinearPredictor &mean = regression_.mean, &side = regression_.side;
  const auto reset = [&](Vector& predictor, const Vector& offset) {
    with_offsets&& offset.size() ? predictor = offset : predictor.setZero();
  };
  reset(predictors_.mean, regression_.mean_offset);
  if (const auto& effects = regression_.effects) {
    effects->add_to(parameters.head(effects->size()), predictors_.mean, effects_workspace_);
  }
  mean.add_to(parameters.segment(regression_.first_covariate(), mean.covariates()),
              parameters.tail(mean.lag_size()), predictors_.mean, workspace_);
  if (side.covariates()) {
    reset(predictors_.side, regression_.side_offset);
    side.add_to(parameters.segment(regression_.first_side(), side.covariates()), parameters.tail(0),
                predictors_.side, workspace_);
  }
  predictors_.scalars = parameters.segment(regression_.first_scalar(), predictors_.scalars.size());
}

void LogJoint::pull_back(VectorOut gradient) {
  const LinearPredictor& mean = regression_.mean;
  mean.pull_back(slopes_.mean, gradient.segment(regression_.first_covariate(), mean.covariates()),
                 gradient.tail(mean.lag_size()), workspace_);
  pull_back_rest(gradient);
}

/// All but the mean's design.
void LogJoint::pull_back_rest(VectorOut gradient) {
  const LinearPredictor& side = regression_.side;
  if (const auto& effects = regression_.effects) {
    effects->pull_back(slopes_.mean, gradient.head(effects->size()), effects_workspace_);
  }
  if (side.covariates()) {
    side.pull_back(slopes_.side, gradient.segment(regression_.first_side(), side.covariates()),
                   gradient.tail(0), workspace_);
  }
  gradient.segment(regression_.first_scalar(), slopes_.scalars.size()) = slopes_.scalars;
}

double LogJoint::evaluate(VectorIn parameters, VectorOut gradient) {
  predict(parameters, true);
  const double total = likelihood_->log_likelihood(predictors_, slopes_);
  pull_back(gradient);
  return total + log_prior(parameters, gradient);
}

double LogJoint::value(VectorIn parameters, VectorOut scratch) {
  predict(parameters, true);
  return likelihood_->value(predictors_, slopes_) + log_prior(parameters, scratch.setZero());
}

/// Adds to the gradient.
double LogJoint::log_prior(VectorIn parameters, VectorOut gradient) const {
  const Index normals = regression_.first_scalar();
  const auto departures = parameters.head(normals) - regression_.start.head(normals);
  const auto pulls = regression_.prior_precisions.cwiseProduct(departures);
  double total = -0.5 * departures.dot(pulls);
  gradient.head(normals) -= pulls;
  Index place = regression_.unpenalised() - std::ssize(regression_.scalar_priors);
  for (const ScalarPrior& prior : regression_.scalar_priors) {
    total += prior.log_density(parameters[place], gradient[place]);
    ++place;
  }
  return total;
}

void LogJoint::fix_information(VectorIn parameters, const Vector& mean_weights) {
  predict(parameters, true);
  likelihood_->fix_information(predictors_);
  if (mean_weights.size()) likelihood_->set_mean_weights(mean_weights);
}

/// Gives `store` each column of the information from `first` on. `apply` turns a column's
/// predictors into its slopes. Wide dense covariates are read once for a batch of columns.
void LogJoint::for_each_column(Index first, const Poll& poll,
                               const std::function<void(Index)>& apply,
                               const std::function<void(Index, VectorIn)>& store) {
  constexpr Index kLargestBatch = 64, kEntriesPerScore = 4;
  const LinearPredictor& mean = regression_.mean;
  const Index size = regression_.size(), rows = slopes_.mean.size();
  const Index batch = std::clamp<Index>(
      mean.covariate_product().entries() / (kEntriesPerScore * rows), 1, kLargestBatch);
  Matrix scores(rows, batch), columns(size, batch);
  for (; first < size; first += batch) {
    const Index count = std::min(batch, size - first);
    for (Index k = 0; k < count; ++k) {
      poll();
      predict(Vector::Unit(size, first + k), false);
      apply(first + k);
      mean.pull_back_lags(slopes_.mean, columns.col(k).tail(mean.lag_size()), workspace_);
      pull_back_rest(columns.col(k));
      scores.col(k) = slopes_.mean;
    }
    columns.block(regression_.first_covariate(), 0, mean.covariates(), count) =
        mean.covariate_product().pull_back_each(scores.leftCols(count));
    for (Index k = 0; k < count; ++k) store(first + k, columns.col(k));
  }
}

BorderedMatrix LogJoint::information(VectorIn parameters, const Poll& poll,
                                     const Vector& mean_weights) {
  const Index size = regression_.size(), banded = regression_.banded_size;
  const Index bandwidth = regression_.bandwidth;
  fix_information(parameters, mean_weights);

  BorderedMatrix result(banded, bandwidth, size - banded + 1);
  Vector direction(size), product = Vector::Zero(size);
  // Banded columns this far apart have no neighbour in common, so one product serves them all.
  const Index stride = 2 * bandwidth + 1;
  for (Index first = 0; first < std::min(stride, banded); ++first) {
    poll();
    direction.setZero();
    for (Index column = first; column < banded; column += stride) direction[column] = 1;
    predict(direction, false);
    likelihood_->apply_information(predictors_, slopes_);
    pull_back(product);
    for (Index column = first; column < banded; column += stride) {
      const Index length = std::min(bandwidth + 1, banded - column);
      result.band().col(column).head(length) = product.segment(column, length);
    }
  }
  const auto apply = [&](Index) { likelihood_->apply_information(predictors_, slopes_); };
  for_each_column(banded, poll, apply, [&](Index column, VectorIn entries) {
    result.border().row(column - banded).head(size) = entries;
  });

  const Vector priors = prior_information();
  for (Index place = 0; place < priors.size(); ++place) result.diagonal(place) += priors[place];
  return result;
}

SparseProducts LogJoint::sparse_information(VectorIn parameters, const Poll& poll,
                                            const Vector& mean_weights) {
  const Index size = regression_.size(), inner = regression_.unpenalised(), lags = size - inner;
  fix_information(parameters, mean_weights);
  const MeanInformation of_rows(*likelihood_, regression_.observations, regression_.reach, poll);
  const auto [picks, distinct] = regression_.effects->beside(regression_.banded_covariates);
  SparseEntries entries;
  entries.add(lower_triangle(of_rows.between(picks, distinct)));

  SparseProducts result{{}, Matrix::Zero(lags + 1, inner), Matrix::Zero(lags + 1, lags + 1)};
  const auto apply = [&](Index column) {
    if (column >= regression_.first_side() && column < inner) {
      return likelihood_->apply_information(predictors_, slopes_);
    }
    // Columns that the effects can mimic must see the same approximation as the effects do.
    const Vector approximate = of_rows * predictors_.mean;
    likelihood_->apply_information(predictors_, slopes_);
    slopes_.mean = approximate;
  };
  for_each_column(distinct.cols(), poll, apply, [&](Index column, VectorIn product) {
    if (column >= inner) {
      result.border.row(column - inner) = product.head(inner);
      result.corner.col(column - inner).head(lags) = product.tail(lags);
      return;
    }
    for (Index other = 0; other <= column; ++other) {
      if (product[other] != 0) entries.add(column, other, product[other]);
    }
  });
  const Vector priors = prior_information();
  for (Index place = 0; place < inner; ++place) entries.add(place, place, priors[place]);
  result.inner = entries.matrix(inner, inner);
  return result;
}

Vector LogJoint::prior_information() const {
  Vector diagonal = Vector::Zero(regression_.unpenalised());
  diagonal.head(regression_.first_scalar()) = regression_.prior_precisions;
  Index place = regression_.unpenalised() - std::ssize(regression_.scalar_priors);
  for (const ScalarPrior& prior : regression_.scalar_priors) {
    diagonal[place++] += prior.information();
  }
  return diagonal;
}

Vector LogJoint::simulate(VectorIn parameters, Random& random) {
  predict(parameters, true);
  Vector history = Vector::Zero(likelihood_->memory()), outcome(predictors_.mean.size());
  likelihood_->describe(Quantity::kDraw, false, predictors_, random, history, outcome);
  return outcome;
}

}  // namespace lagwise
