real<lower=0> level;
real<lower=0> zeta;
real<lower=0> drift;
real<lower=0> slow;
vector[3] u;
vector[K - 1] z;
