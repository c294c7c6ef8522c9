#include "mcmc/warp.hpp"
#include "support/check.hpp"

using namespace lagwise;
using namespace lagwise::testing;

TEST(a_normal_density_gets_a_line) {
  const Warp warp = Warp::to_match([](double x) { return -0.5 * square((x - 1) / 0.3); });
  for (const double normal : {-2, 0, 2})
    CHECK(std::abs(warp(normal).value - (1 + 0.3 * normal)) < 0.03);
}

TEST(the_log_of_an_exponential_variable_gets_its_quantiles) {
  for (const double side : {1, -1}) {
    const Warp warp = Warp::to_match([&](double x) { return side * x - std::exp(side * x); });
    for (const double normal : {-2, -1, 0, 1, 2}) {
      const double exact = std::log(-std::log(0.5 * std::erfc(normal / std::sqrt(2))));
      const Warp::Image image = warp(side * normal);
      CHECK(std::abs(side * image.value - exact) < 0.15 * image.slope);
    }
  }
}

TEST(a_density_that_is_not_finite_gets_the_identity) {
  CHECK(Warp::to_match([](double) { return -kInfinity; }).weights == Warp().weights);
}
