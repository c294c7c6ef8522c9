// Independent errors, with every coefficient integrated out: the fastest form found for Stan.
// S = X'X, s = X'y and yy = y'y have the q covariates projected out.
functions {
  #include prior_functions.stan
}
data {
  int K;
  int n;
  int q;
  matrix[K + 1, K + 1] S;
  vector[K + 1] s;
  real yy;
}
transformed data {
  vector[K] falls = falls_of(K);
  vector[K + 1] least = 1e-10 / diagonal(S);  // a smaller variance would round S away
  // The prior's precision is banded. Entry (i, j) is element place[i, j] of its bands, followed by
  // the slow part's precision and a zero.
  array[(K + 1) * (K + 1)] int place = rep_array(4 * K + 2, (K + 1) * (K + 1));
  for (i in 1:K) {
    for (j in max(1, i - 3):min(K, i + 3)) place[(K + 1) * (j - 1) + i] = K * abs(i - j) + min(i, j);
  }
  place[(K + 1) * (K + 1)] = 4 * K + 1;
}
parameters {
  #include prior_parameters.stan
  real<lower=0> sigma;
}
transformed parameters {
  vector[K + 1] variances = variances_of(level, zeta, drift, slow, u, z, falls);
  matrix[3, 3] weights = weights_of(u);
}
model {
  vector[K + 1] penalties = inv(variances / square(sigma) + least);
  vector[K + 3] padded = append_row(append_row(rep_vector(0, 3), penalties[:K - 3]), rep_vector(0, 3));
  vector[4] f = append_row(1, -weights[3]');
  matrix[K, 4] shifted = append_col(append_col(padded[4:], padded[3:K + 2]), append_col(padded[2:K + 1], padded[:K]));
  matrix[K, 4] bands = shifted * diag_pre_multiply(f, [
    [f[1], f[2], f[3], f[4]], [f[2], f[3], f[4], 0], [f[3], f[4], 0, 0], [f[4], 0, 0, 0]]);
  vector[4 * K + 2] entries = append_row(to_vector(bands), [penalties[K + 1], 0]');
  matrix[K + 1, K + 1] precision = S + to_matrix(entries[place], K + 1, K + 1);
  // The last three knots follow autoregressions of lower order.
  matrix[3, 3] last = [[1, -weights[2, 1], -weights[2, 2]], [0, 1, -weights[1, 1]], [0, 0, 1]];
  precision[K - 2:K, K - 2:K] += crossprod(diag_pre_multiply(sqrt(penalties[K - 2:K]), last));
  matrix[K + 1, K + 1] L = cholesky_decompose(precision);
  target += 0.5 * (dot_self(mdivide_left_tri_low(L, s)) - yy) / square(sigma) - (n - q) * log(sigma);
  target += 0.5 * sum(log(penalties)) - sum(log(diagonal(L)));
  target += hyperprior(level, zeta, drift, slow, u, z) - sigma;
}
