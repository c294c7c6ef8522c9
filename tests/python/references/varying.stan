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
  matrix[areas, areas] smooth;    // a square root of the scaled map's covariance
  real unit, baseline, spread;
}
transformed data {
  vector[K] falls = falls_of(K);
}
parameters {
  #include prior_parameters.stan
  real centre, slope;
  real<lower=0> strength, others, area_scale;
  vector[areas] intercepts;
  vector[2] mixing;
  vector[4] steps;
  matrix[K + 1, 4] bends;
  matrix[areas, C] own, map;
}
transformed parameters {
  matrix[K, 4] curves;
  matrix[areas, C] by_area;
  vector[C] shares = inv_logit(1.8 * append_row(mixing[1], rep_vector(mixing[2], C - 1)));
  vector[C] sizes = unit * append_row(strength, rep_vector(others / sqrt(C - 1.0), C - 1));
  {
    vector[K + 1] sds = sqrt(variances_of(level, zeta, drift, slow, u, z, falls));
    vector[4] fading = exp(cumulative_sum(-3 + 3 * steps) / 2);
    for (j in 1:4) {
      curves[, j] = unit * fading[j] * basis * coefficients_of(sds .* bends[, j], weights_of(u));
    }
    // The curve is the areas' average, but for the map.
    for (c in 1:C) {
      by_area[, c] = sizes[c] * (sqrt(shares[c]) * smooth * map[, c]
                                 + sqrt(1 - shares[c]) * (own[, c] - mean(own[, c])));
    }
  }
}
model {
  target += hyperprior(level, zeta, drift, slow, u, z);
  centre ~ normal(baseline, 5);
  slope ~ normal(0, 5);
  [strength, others, area_scale] ~ pareto_type_2(0, 1, 2);
  intercepts ~ std_normal();
  append_row(steps, mixing) ~ std_normal();
  to_vector(bends) ~ std_normal();
  to_vector(append_row(own, map)) ~ std_normal();
  y ~ poisson_log(centre + slope * m + unit * area_scale * intercepts[area]
                  + history * curves[, 1]
                  + rows_dot_product(history * curves[, 2:], changes)
                  + rows_dot_product(history * components, by_area[area]));
}
generated quantities {
  vector[C] population = -sizes .* sqrt(1 - shares) .* (rep_row_vector(inv(areas), areas) * own)';
  vector[K] common = curves[, 1] + components * population;
  vector[K] low = (common + curves[, 2:] * asked[1]') / spread;
  vector[K] high = (common + curves[, 2:] * asked[2]') / spread;
  vector[C] sums = components' * rep_vector(1 / spread, K);
  vector[areas] totals = sum(curves[, 1] + curves[, 2:] * asked[2]') / spread + by_area * sums;
  real between = norm2(sizes .* sums);
  real share = dot_product(shares, square(sizes .* sums)) / square(between);
}
