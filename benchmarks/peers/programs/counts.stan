// Counts, non-centred. family: 1 Poisson, 2 negative binomial, 3 zero-inflated Poisson.
functions {
  #include prior_functions.stan
}
data {
  int K;
  int n;
  int<lower=1, upper=3> family;
  matrix[n, K + 1] X;
  array[n] int y;
  real centre;  // of the intercept's prior
}
transformed data {
  vector[K] falls = falls_of(K);
  int zeros = 0;
  for (t in 1:n) zeros += y[t] == 0;
  array[n] int by_count = sort_indices_asc(y);
  matrix[zeros, K + 1] X_zero = X[by_count[:zeros]];
  matrix[n - zeros, K + 1] X_positive = X[by_count[zeros + 1:]];
  array[n - zeros] int y_positive = y[by_count[zeros + 1:]];
}
parameters {
  #include prior_parameters.stan
  vector[K + 1] e;
  real intercept;
  array[family == 2] real<lower=0> spread;  // 1 / sqrt(shape)
  array[family == 3] real<lower=0, upper=1> theta;
}
transformed parameters {
  vector[K + 1] d = coefficients_of(e .* sqrt(variances_of(level, zeta, drift, slow, u, z, falls)), weights_of(u));
}
model {
  if (family == 1) {
    y ~ poisson_log_glm(X, intercept, d);
  } else if (family == 2) {
    y ~ neg_binomial_2_log_glm(X, intercept, d, inv_square(spread[1]));
  } else {
    target += sum(log(theta[1] + (1 - theta[1]) * exp(-exp(intercept + X_zero * d))));
    target += (n - zeros) * log1m(theta[1]);
    y_positive ~ poisson_log_glm(X_positive, intercept, d);
  }
  e ~ std_normal();
  intercept ~ normal(centre, 5);
  spread ~ exponential(1);
  target += hyperprior(level, zeta, drift, slow, u, z);
}
