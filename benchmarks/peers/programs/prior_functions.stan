vector partials_of(vector u) {
  vector[3] q = inv_logit(u);
  return [q[1], -q[1] * q[2], prod(q)]';
}

// A row for the autoregression of each order from 1 to 3.
matrix weights_of(vector u) {
  vector[3] r = partials_of(u);
  real first = r[1] * (1 - r[2]);
  return [[r[1], 0, 0], [first, r[2], 0], [first - r[3] * r[2], r[2] - r[3] * first, r[3]]];
}

// Of the bends, then of the slow part. It needs three knots or more.
vector variances_of(real level, real zeta, real drift, real slow, vector u, vector z, data vector falls) {
  int K = rows(falls);
  vector[3] r = partials_of(u);
  vector[3] left = 1 - square(r);
  real rest = 1 - r[1];
  vector[K] walk = append_row(0, z);
  for (k in 3:min(K, 8)) walk[k] += r[1] * walk[k - 1];
  for (k in 9:K) walk[k] += r[1] * walk[k - 1] + rest * walk[k - 7];
  vector[K] bends = square(level) * sqrt(prod(left)) * softmax(-drift * falls - zeta * walk);
  bends[K - 2:] ./= [left[3], left[3] * left[2], prod(left)]';
  return append_row(bends, square(slow));
}

vector falls_of(int K) {
  vector[K] k = linspaced_vector(K, 0, K - 1);
  return 0.1 * k + 3 * log1p(k);
}

real hyperprior(real level, real zeta, real drift, real slow, vector u, vector z) {
  return -3 * log1p(level / 2) - 0.8 * zeta - drift - 1.5 * slow
         - dot_self(u - 3.5) / 18 - dot_self(z) / 2;
}

// The curve at its knots, built from the far end, then the slow part.
vector coefficients_of(vector innovations, matrix weights) {
  int K = rows(innovations) - 1;
  vector[K + 1] d = innovations;
  row_vector[3] full = weights[3];
  for (beyond in 1:2) d[K - beyond] += weights[beyond, :beyond] * d[K - beyond + 1:K];
  for (beyond in 3:K - 1) d[K - beyond] += full * d[K - beyond + 1:K - beyond + 3];
  return d;
}
