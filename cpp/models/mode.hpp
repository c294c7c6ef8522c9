#pragma once

#include "models/stand_in.hpp"

namespace lagwise {

/// Where the search for a mode starts or ends.
struct Mode {
  static Mode start_of(const Regression& regression);

  Vector parameters, effect_hyperparameters;
  /// Added to the gradient. At a joint mode, effects with few rows each would take up the noise,
  /// and its scale would collapse. This is the mean change in its gradient as the effects vary.
  Vector allowance;
};

/// The posterior mode under independent normal priors on the lag coefficients, by Fisher scoring.
/// It stops well within a posterior standard deviation of the mode. The effects' hyperparameters go
/// to the peak of their marginal density under the stand-in there.
Mode find_mode(LogJoint& joint, Mode mode, VectorIn lag_precisions, const Poll& poll);

/// The log joint at a mode, which leaves its scores in `joint`. Any effects are integrated out with
/// the other unpenalised parameters, by Laplace's approximation.
double height_of(LogJoint& joint, const Mode& mode, const Poll& poll);

/// A stand-in at such a mode. The priors are loosened, all by one factor, if the data ask for it.
StandIn stand_in_near_mode(LogJoint& joint, Vector lag_precisions, const Poll& poll);

}  // namespace lagwise
