// NumPy's header includes Python.h, which must come first.
#include <numpy/random/distributions.h>

#include "mcmc/random.hpp"

namespace lagwise {

Random::Random(const Seed& seed) {
  std::seed_seq sequence(seed.begin(), seed.end());
  engine_.seed(sequence);
  bits_.state = this;
  bits_.next_raw = bits_.next_uint64 = [](void* self) -> std::uint64_t {
    return static_cast<Random*>(self)->engine_();
  };
  bits_.next_uint32 = [](void* self) {
    return static_cast<std::uint32_t>(static_cast<Random*>(self)->engine_() >> 32);
  };
  bits_.next_double = [](void* self) { return static_cast<Random*>(self)->uniform(); };
}

double Random::normal() { return random_standard_normal(&bits_); }

void Random::fill_normal(VectorOut values) {
  random_standard_normal_fill(&bits_, values.size(), values.data());
}

double Random::exponential() { return random_standard_exponential(&bits_); }

double Random::gamma(double shape) { return random_standard_gamma(&bits_, shape); }

double Random::beta(double a, double b) { return random_beta(&bits_, a, b); }

std::int64_t Random::poisson(double mean) { return random_poisson(&bits_, mean); }

std::int64_t Random::binomial(std::int64_t trials, double probability) {
  binomial_t cache{};
  return random_binomial(&bits_, probability, trials, &cache);
}

}  // namespace lagwise
