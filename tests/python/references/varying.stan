// y ~ dl(x, 4, modifier=m, vary=spatial(area, edges)) + m + (1 | area), with lagwise's priors.
// It is given the bases, and shares no code with lagwise.
functions {
  #include prior_functions.stan
}
data {
  int rows, areas, K, C;
  array[rows] int y, area;
  matrix[rows, K] history;        // centred, in standard deviations
  vector[rows] m;                 // likewise
  matrix[rows, 3] changes;        // the modifier's functions, centred
  matrix[2, 3] asked;             // the same at two values
  matrix[K, K + 1] basis;
  matrix[K, C] components;
  matrix[C, 2] trends;
  matrix[areas, areas] smooth;    // a square root of the scaled map's covariance
  real unit, baseline, spread;
}
transformed data {
  vector[K - 1] falls = falls_of(K);
}
parameters {
  #include prior_parameters.stan
  real centre, slope, mixing;
  real<lower=0> strength, area_scale;
  vector[areas] intercepts;
  vector[2] tilts;
  vector[4] steps;
  matrix[K + 1, 4] bends;
  matrix[areas, C] own, map;
}
transformed parameters {
  matrix[K, 4] curves;
  matrix[areas, C] by_area;
  real share = inv_logit(1.8 * mixing);
  vector[C] sizes = unit * strength * sqrt(softmax(trends * tilts));
  {
    vector[K + 1] sds = sqrt(variances_of(level, zeta, drift, slow, u, z, falls));
    vector[4] fading = exp(cumulative_sum(-3 + 3 * steps) / 2);
    for (j in 1:4) {
      curves[, j] = unit * fading[j] * basis * coefficients_of(sds .* bends[, j], weights_of(u));
    }
    by_area = diag_post_multiply(sqrt(share) * smooth * map + sqrt(1 - share) * own, sizes);
  }
}
model {
  target += hyperprior(level, zeta, drift, slow, u, z);
  centre ~ normal(baseline, 5);
  slope ~ normal(0, 5);
  [strength, area_scale] ~ pareto_type_2(0, 1, 2);
  intercepts ~ std_normal();
  append_row(append_row(tilts, steps), mixing) ~ std_normal();
  to_vector(bends) ~ std_normal();
  to_vector(append_row(own, map)) ~ std_normal();
  y ~ poisson_log(centre + slope * m + unit * area_scale * intercepts[area]
                  + history * curves[, 1]
                  + rows_dot_product(history * curves[, 2:], changes)
                  + rows_dot_product(history * components, by_area[area]));
}
generated quantities {
  vector[K] low = (curves[, 1] + curves[, 2:] * asked[1]') / spread;
  vector[K] high = (curves[, 1] + curves[, 2:] * asked[2]') / spread;
  vector[C] sums = components' * rep_vector(1 / spread, K);
  vector[areas] totals = sum(high) + by_area * sums;
  real between = norm2(sizes .* sums);
}
