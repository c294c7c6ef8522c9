#include "models/regression.hpp"

namespace lagwise {

Regression::Regression(Observations observed, const PredictorData& mean_data,
                       const PredictorData& side_data)
    : observations(std::move(observed)),
      mean(mean_data.design),
      side(side_data.design),
      mean_offset(mean_data.offset),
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
  const Index reach = observations.order ? std::max(observations.order, kFilterReach) : 0;
  bandwidth = banded_size ? mean_data.design.bandwidth(observations.predecessors, reach) : 0;

  for (const auto& [parameter, prior] : likelihood->scalars()) {
    scalar_priors.insert(scalar_priors.end(), parameter.size, prior);
  }
  start.setZero(first_scalar() + std::ssize(scalar_priors) + mean.lag_size());
  start.head(first_scalar()) << mean_data.prior_means, side_data.prior_means;
  prior_precisions.resize(first_scalar());
  prior_precisions << mean_data.prior_precisions, side_data.prior_precisions;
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
      workspace_(regression.mean.workspace_size()) {}

void LogJoint::predict(VectorIn parameters, bool with_offsets) {
  const LinearPredictor &mean = regression_.mean, &side = regression_.side;
  const auto reset = [&](Vector& predictor, const Vector& offset) {
    with_offsets ? predictor = offset : predictor.setZero();
  };
  reset(predictors_.mean, regression_.mean_offset);
  mean.add_to(parameters.head(mean.covariates()), parameters.tail(mean.lag_size()),
              predictors_.mean, workspace_);
  if (side.covariates()) {
    reset(predictors_.side, regression_.side_offset);
    side.add_to(parameters.segment(mean.covariates(), side.covariates()), parameters.tail(0),
                predictors_.side, workspace_);
  }
  predictors_.scalars = parameters.segment(regression_.first_scalar(), predictors_.scalars.size());
}

void LogJoint::pull_back(VectorOut gradient) {
  const LinearPredictor &mean = regression_.mean, &side = regression_.side;
  mean.pull_back(slopes_.mean, gradient.head(mean.covariates()), gradient.tail(mean.lag_size()),
                 workspace_);
  if (side.covariates()) {
    side.pull_back(slopes_.side, gradient.segment(mean.covariates(), side.covariates()),
                   gradient.tail(0), workspace_);
  }
  gradient.segment(regression_.first_scalar(), slopes_.scalars.size()) = slopes_.scalars;
}

double LogJoint::evaluate(VectorIn parameters, VectorOut gradient) {
  predict(parameters, true);
  double total = likelihood_->log_likelihood(predictors_, slopes_);
  pull_back(gradient);

  const Index normals = regression_.first_scalar();
  const auto departures = parameters.head(normals) - regression_.start.head(normals);
  const auto pulls = regression_.prior_precisions.cwiseProduct(departures);
  total -= 0.5 * departures.dot(pulls);
  gradient.head(normals) -= pulls;
  Index place = regression_.unpenalised() - std::ssize(regression_.scalar_priors);
  for (const ScalarPrior& prior : regression_.scalar_priors) {
    total += prior.log_density(parameters[place], gradient[place]);
    ++place;
  }
  return total;
}

BorderedMatrix LogJoint::information(VectorIn parameters, const Poll& poll) {
  const Index size = regression_.size(), banded = regression_.banded_size;
  const Index bandwidth = regression_.bandwidth;
  predict(parameters, true);
  likelihood_->fix_information(predictors_);

  BorderedMatrix result(banded, bandwidth, size - banded + 1);
  Vector direction(size), product(size);
  const auto multiply = [&](Index first, Index end, Index stride) {
    poll();
    direction.setZero();
    for (Index column = first; column < end; column += stride) direction[column] = 1;
    predict(direction, false);
    likelihood_->apply_information(predictors_, slopes_);
    pull_back(product);
  };
  // Banded columns this far apart have no neighbour in common, so one product serves them all.
  const Index stride = 2 * bandwidth + 1;
  for (Index first = 0; first < std::min(stride, banded); ++first) {
    multiply(first, banded, stride);
    for (Index column = first; column < banded; column += stride) {
      const Index length = std::min(bandwidth + 1, banded - column);
      result.band().col(column).head(length) = product.segment(column, length);
    }
  }
  for (Index column = banded; column < size; ++column) {
    multiply(column, column + 1, 1);
    result.border().row(column - banded).head(size) = product;
  }

  for (Index place = 0; place < regression_.first_scalar(); ++place) {
    result.diagonal(place) += regression_.prior_precisions[place];
  }
  Index place = regression_.unpenalised() - std::ssize(regression_.scalar_priors);
  for (const ScalarPrior& prior : regression_.scalar_priors) {
    result.diagonal(place++) += prior.information();
  }
  return result;
}

Vector LogJoint::simulate(VectorIn parameters, Random& random) {
  predict(parameters, true);
  Vector history = Vector::Zero(likelihood_->memory()), outcome(predictors_.mean.size());
  likelihood_->describe(Quantity::kDraw, false, predictors_, random, history, outcome);
  return outcome;
}

}  // namespace lagwise
