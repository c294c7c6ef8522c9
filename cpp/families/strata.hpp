#pragma once

#include "families/likelihood.hpp"

namespace lagwise {

/// The likelihood of counts given each stratum's total. A row's share p of its stratum is the
/// softmax of the predictor. Poisson counts are then multinomial, and so is one binomial case in
/// each stratum; ties.hpp has several. Negative binomial counts are Dirichlet-multinomial, with
/// concentrations of size * p * (the rows in the stratum).
std::unique_ptr<Likelihood> make_stratified_likelihood(const Observations& observations);

}  // namespace lagwise
