// Two lag terms and independent Gaussian errors, with nothing integrated out. It checks lagwise's
// sampler that moves one term at a time.
functions {
  #include prior_functions.stan
}
data {
  int K;
  int n;
  array[2] matrix[n, K + 1] X;
  vector[n] y;
}
transformed data {
  vector[K] falls = falls_of(K);
}
parameters {
  array[2] real<lower=0> level, zeta, drift, slow;
  array[2] vector[3] u;
  array[2] vector[K - 1] z;
  array[2] vector[K + 1] e;
  real intercept;
  real<lower=0> sigma;
}
transformed parameters {
  array[2] vector[K + 1] d;
  for (j in 1:2) {
    vector[K + 1] variances = variances_of(level[j], zeta[j], drift[j], slow[j], u[j], z[j], falls);
    d[j] = coefficients_of(e[j] .* sqrt(variances), weights_of(u[j]));
  }
}
model {
  y ~ normal(intercept + X[1] * d[1] + X[2] * d[2], sigma);
  for (j in 1:2) {
    e[j] ~ std_normal();
    target += hyperprior(level[j], zeta[j], drift[j], slow[j], u[j], z[j]);
  }
  target += -sigma;
}
