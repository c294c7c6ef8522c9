#include "models/zip.hpp"
#include "support/joint.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

using MakeModel = std::function<std::unique_ptr<Model>(const ZipPosterior&, ZipState)>;

std::unique_ptr<Model> exact(const ZipPosterior& posterior, ZipState) {
  return std::make_unique<ExactZip>(posterior);
}

std::unique_ptr<Model> gibbs(const ZipPosterior& posterior, ZipState start) {
  return std::make_unique<GibbsZip>(posterior, std::vector{start});
}

std::unique_ptr<Model> metropolis(const ZipPosterior& posterior, ZipState start) {
  return std::make_unique<MetropolisZip>(posterior, std::vector{start},
                                         MetropolisZip::Variances{1.5, 0.6});
}

Statistics statistics(const ZipPosterior& p, ZipState state) {
  const auto [theta, lambda] = state;
  const double log_likelihood = p.zeros * std::log(theta + (1 - theta) * std::exp(-lambda)) +
                                (p.size - p.zeros) * (std::log1p(-theta) - lambda) +
                                p.total * std::log(lambda);
  return Statistics()
      .add("theta", theta)
      .add("lambda", lambda)
      .add("mean", (1 - theta) * lambda)
      .add("mean's error", (1 - theta) * lambda - p.total / p.size)
      .add("likelihood", log_likelihood);
}

/// With means near 1.5, many zeros are of doubtful kind, and some data sets have only zeros.
JointResult zip_test(const MakeModel& make, Index size, Random& random) {
  return joint_test(20000, [&] {
    ZipPosterior p{size, 0, 0, 1.5, 2.5, 3, 2};
    const ZipState truth{random.beta(p.a, p.b), random.gamma(p.c) / p.d};
    for (Index row = 0; row < size; ++row) {
      const auto count = random.uniform() < truth.theta ? 0 : random.poisson(truth.lambda);
      p.zeros += count == 0;
      p.total += count;
    }
    const auto model = make(p, truth);
    const auto chain = model->start_chain(0, 0, random);
    for (int step = 0; step < 8; ++step) chain->step(random);
    double record[4];
    chain->record(Recorder(record));
    return Replicate{statistics(p, truth), statistics(p, {record[0], record[1]})};
  });
}

}  // namespace

TEST(the_exact_sampler_keeps_the_joint_distribution) {
  for (const Index size : {1, 6, 15}) CHECK_PASSED(zip_test(exact, size, random));
}

TEST(gibbs_keeps_the_joint_distribution) {
  for (const Index size : {1, 6, 15}) CHECK_PASSED(zip_test(gibbs, size, random));
}

TEST(metropolis_keeps_the_joint_distribution) {
  for (const Index size : {1, 6, 15}) CHECK_PASSED(zip_test(metropolis, size, random));
}

TEST(a_missing_jacobian_is_caught) {
  // Leaving out θ (1 - θ) is the same as lowering both of the prior's shapes by one.
  const auto without_jacobian = [](ZipPosterior posterior, ZipState start) {
    --posterior.a;
    --posterior.b;
    return metropolis(posterior, start);
  };
  CHECK_REFUTED(zip_test(without_jacobian, 6, random));
}

TEST(steps_do_not_allocate) {
  for (const MakeModel make : {exact, gibbs, metropolis}) {
    const auto model = make({30, 6, 50, 1, 1, 0.01, 0.01}, {0.5, 2});
    const auto chain = model->start_chain(0, 0, random);
    CHECK(allocations_in([&] { chain->step(random); }) == 0);
  }
}

TEST(impossible_input_is_refused) {
  CHECK_THROWS("totals", exact({5, 6, 0, 1, 1, 1, 1}, {}));
  CHECK_THROWS("totals", exact({5, 2, 1, 1, 1, 1, 1}, {}));
  CHECK_THROWS("positive", exact({5, 2, 9, 0, 1, 1, 1}, {}));
  CHECK_THROWS("out of range", gibbs({5, 2, 9, 1, 1, 1, 1}, {1, 1})->start_chain(0, 0, random));
  CHECK_THROWS("each chain", gibbs({5, 2, 9, 1, 1, 1, 1}, {0.5, 1})->start_chain(1, 0, random));
}
