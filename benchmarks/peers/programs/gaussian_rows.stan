// Autoregressive errors, written row by row with nothing integrated out. It is slow, and serves only
// to check lagwise. A run of rows starts in the stationary distribution.
functions {
  #include prior_functions.stan
}
data {
  int K;
  int n;
  int q;
  int<lower=1, upper=2> order;
  matrix[n, K + 1] X;
  matrix[n, q] Z;
  vector[n] y;
  array[n] int follows;  // whether the row is one step after the one before
}
transformed data {
  vector[K] falls = falls_of(K);
}
parameters {
  #include prior_parameters.stan
  vector[K + 1] e;
  vector[q] gamma;
  real<lower=0> sigma;
  vector<lower=-1, upper=1>[order] partial;
}
transformed parameters {
  vector[K + 1] d = coefficients_of(e .* sqrt(variances_of(level, zeta, drift, slow, u, z, falls)), weights_of(u));
  vector[order] ar = order == 1 ? partial : [partial[1] * (1 - partial[2]), partial[2]]';
}
model {
  vector[n] errors = y - X * d - Z * gamma;
  vector[n] expected = rep_vector(0, n);
  vector[n] spread = rep_vector(sigma, n);
  real after_one = sigma * sqrt(1 - square(partial[1]));
  real after_all = sigma * sqrt(prod(1 - square(partial)));
  for (t in 2:n) {
    if (order == 2 && follows[t] && follows[t - 1]) {
      expected[t] = ar[1] * errors[t - 1] + ar[2] * errors[t - 2];
      spread[t] = after_all;
    } else if (follows[t]) {
      expected[t] = partial[1] * errors[t - 1];
      spread[t] = after_one;
    }
  }
  errors ~ normal(expected, spread);
  e ~ std_normal();
  target += hyperprior(level, zeta, drift, slow, u, z) - sigma;
}
