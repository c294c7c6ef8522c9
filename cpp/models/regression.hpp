#pragma once

#include <functional>

#include "families/likelihood.hpp"
#include "models/effects.hpp"
#include "models/linear_predictor.hpp"

namespace lagwise {

/// Called between passes over the rows. It stops the work by throwing.
using Poll = std::function<void()>;

/// A linear predictor with its offset, and independent normal priors on its covariates.
struct PredictorData {
  Design design;
  Vector offset;
  Vector prior_means, prior_precisions;
};

/// The constant data of a regression with any likelihood. Its parameters are, in order: the
/// effects' unknowns, the mean's covariates, the side predictor's, the likelihood's scalars, and
/// the lag coefficients.
struct Regression {
  /// A family with no side predictor takes a `side` with no columns. With `constant_side`, the one
  /// side coefficient is the log odds of a uniform probability, and its precision should be zero.
  Regression(Observations observed, const PredictorData& mean_data, const PredictorData& side_data,
             std::shared_ptr<const Effects> mean_effects = {});

  Index first_covariate() const { return effects ? effects->size() : 0; }
  Index first_side() const { return first_covariate() + mean.covariates(); }
  Index first_scalar() const { return first_side() + side.covariates(); }
  /// The number of parameters before the lag coefficients.
  Index unpenalised() const { return start.size() - mean.lag_size(); }
  Index size() const { return start.size(); }

  Observations observations;
  std::shared_ptr<const Effects> effects;  // if any
  LinearPredictor mean, side;
  Vector mean_offset, side_offset;  // the first is empty if it is zero
  Index reach;                      // how many rows apart the information can couple two
  Index banded_size, bandwidth;
  SparseRows banded_covariates;            // kept only beside effects
  bool side_is_scale;                      // the log of a continuous outcome's scale
  Vector start;                            // where the priors peak
  Vector prior_precisions;                 // of the normal priors, which are centred on `start`
  std::vector<ScalarPrior> scalar_priors;  // of the last parameters before the lag coefficients
};

/// The log likelihood plus the log prior of all but the effects and the lag coefficients. One for
/// each chain.
class LogJoint {
 public:
  explicit LogJoint(const Regression& regression);

  const Regression& regression() const { return regression_; }

  double evaluate(VectorIn parameters, VectorOut gradient);
  /// The same without the gradient, in about half of the time.
  double value(VectorIn parameters, VectorOut scratch);

  /// The derivatives by each row's mean predictor, at the point last evaluated.
  const Vector& scores() const { return slopes_.mean; }

  /// The expected information, with a last row and column of zeros for a linear term. It takes a
  /// pass over the rows for each dense column, and a few for the whole band. Any `mean_weights`
  /// take the place of those at these parameters.
  BorderedMatrix information(VectorIn parameters, const Poll& poll,
                             const Vector& mean_weights = {});

  /// The same for a regression with effects. All but the lag coefficients are in the inner block.
  SparseProducts sparse_information(VectorIn parameters, const Poll& poll,
                                    const Vector& mean_weights = {});
  /// Each row's observed information about its mean predictor, at the point last evaluated.
  Vector mean_weights() { return likelihood_->observed_mean_weights(predictors_); }

  /// One outcome for each row, drawn from the model.
  Vector simulate(VectorIn parameters, Random& random);

 private:
  void predict(VectorIn parameters, bool with_offsets);
  void pull_back(VectorOut gradient);
  void pull_back_rest(VectorOut gradient);
  void fix_information(VectorIn parameters, const Vector& mean_weights);
  void for_each_column(Index first, const Poll& poll, const std::function<void(Index)>& apply,
                       const std::function<void(Index, VectorIn)>& store);
  double log_prior(VectorIn parameters, VectorOut gradient) const;
  Vector prior_information() const;

  const Regression& regression_;
  std::unique_ptr<Likelihood> likelihood_;
  Predictors predictors_, slopes_;
  Vector workspace_, effects_workspace_;
};

}  // namespace lagwise
