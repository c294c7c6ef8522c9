vector partials_of(vector u) {
  vector[3] q = inv_logit(u);
  return [q[1], -q[1] * q[2], prod(q)]';
}

vector weights_of(vector u) {
  vector[3] r = partials_of(u);
  real first = r[1] * (1 - r[2]);
  return [first - r[3] * r[2], r[2] - r[3] * first, r[3]]';
}

// Of the bends, then of the slow part.
vector variances_of(real level, real zeta, real drift, real slow, vector u, vector z, data vector falls) {
  real total = square(level) * sqrt(prod(1 - square(partials_of(u))));
  return append_row(total * softmax(append_row(0, -cumulative_sum(drift * falls + zeta * z))), square(slow));
}

vector falls_of(int K) {
  return 0.1 + 3 * log1p(inv(linspaced_vector(K - 1, 1, K - 1)));
}

real hyperprior(real level, real zeta, real drift, real slow, vector u, vector z) {
  return -3 * log1p(level / 2) - 0.7 * zeta - drift - slow - dot_self(u - 2) / 18 - dot_self(z) / 2;
}

// The curve at its knots, built from the far end, then the slow part.
vector coefficients_of(vector innovations, vector weights) {
  int K = rows(innovations) - 1;
  vector[K + 3] d = rep_vector(0, K + 3);
  for (step in 1:K) {
    int k = K + 1 - step;
    d[k] = innovations[k] + dot_product(weights, d[k + 1:k + 3]);
  }
  return append_row(d[:K], innovations[K + 1]);
}
