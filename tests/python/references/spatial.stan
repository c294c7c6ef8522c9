// y ~ z + spatial(area, edges) + (1 | year), with lagwise's priors. It shares no code with lagwise.
data {
  int rows, areas, years, modes;
  array[rows] int y, area, year;
  vector[rows] z;              // centred
  matrix[areas, modes] smooth; // a square root of the scaled map's covariance
  real unit, level;
}
parameters {
  real centre, slope, mixing;
  real<lower=0> area_scale, year_scale;
  vector[modes] map;
  vector[areas] own;
  vector[years] shocks;
}
transformed parameters {
  real share = inv_logit(1.8 * mixing);
  real sd_area = unit * area_scale, sd_year = unit * year_scale;
  vector[areas] by_area = sd_area * (sqrt(share) * smooth * map + sqrt(1 - share) * own);
  vector[years] by_year = sd_year * shocks;
}
model {
  centre ~ normal(level, 5);
  slope ~ normal(0, 5 / sqrt(mean(square(z))));
  [area_scale, year_scale] ~ pareto_type_2(0, 1, 2);
  mixing ~ std_normal();
  map ~ std_normal();
  own ~ std_normal();
  shocks ~ std_normal();
  y ~ poisson_log(centre + slope * z + by_area[area] + by_year[year]);
}
