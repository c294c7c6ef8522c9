#include <atomic>
#include <chrono>
#include <thread>

#include "mcmc/chain.hpp"
#include "support/check.hpp"

using namespace lagwise;
using namespace lagwise::testing;

namespace {

/// Each step records what `step` returns for the chain's number.
struct ScriptedModel final : Model {
  using Step = std::function<double(Index number, Random& random)>;

  struct ScriptedChain final : Chain {
    ScriptedChain(const ScriptedModel& parent, Index place) : model(parent), number(place) {
      ++model.alive;
    }
    ~ScriptedChain() override { --model.alive; }
    void step(Random& random) override { value = model.step(number, random); }
    void record(Recorder recorder) const override { recorder << value; }

    const ScriptedModel& model;
    Index number;
    double value = 0;
  };

  explicit ScriptedModel(Step script) : step(std::move(script)) {}
  Layout layout() const override { return {{"value", 1}}; }
  std::unique_ptr<Chain> start_chain(Index number, Index, Random&) const override {
    return std::make_unique<ScriptedChain>(*this, number);
  }

  Step step;
  mutable std::atomic<int> alive = 0;
};

constexpr Index kChains = 3, kWarmup = 2, kDraws = 5;

Matrix run(const Model& model, Index threads, const std::function<void(Index)>& watch = {}) {
  Matrix records(kWarmup + kDraws, kChains);
  run_chains(model, {{{1}, {2}, {3}}, kWarmup, kDraws, threads}, records.data(), [&](Index done) {
    if (watch) watch(done);
  });
  return records;
}

/// A step that lasts far longer than a test should, unless its run is stopped.
double wait_to_be_stopped() {
  for (int turn = 0; turn < 20000; ++turn) {
    leave_if_stopped();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::abort();
}

}  // namespace

TEST(each_chain_has_its_own_stream_on_any_number_of_threads) {
  const ScriptedModel model([](Index, Random& stream) { return stream.normal(); });
  Matrix expected(kWarmup + kDraws, kChains);
  for (std::uint32_t chain = 0; chain < kChains; ++chain) {
    Random(Seed{chain + 1}).fill_normal(expected.col(chain));
  }
  CHECK(expected.col(0) != expected.col(1));
  for (const Index threads : {1, 2, 8}) CHECK(run(model, threads) == expected);
}

TEST(a_longer_run_keeps_evenly_spaced_draws_of_the_same_chain) {
  for (const Index draws : {4, 5}) {
    double steps = 0;
    int extensions = 0;
    const ScriptedModel model([&](Index, Random&) { return ++steps; });
    Vector records(kWarmup + draws);
    run_chains(
        model, {{{1}}, kWarmup, draws, 1}, records.data(), [](Index) {},
        [&] { return extensions++ < 2; });
    CHECK_CLOSE(records.head(kWarmup), Vector::LinSpaced(kWarmup, 1, kWarmup), 1e-12);
    CHECK_CLOSE(records.tail(draws), Vector::LinSpaced(draws, steps - 4 * (draws - 1), steps),
                1e-12);
    CHECK(records[kWarmup] > kWarmup && model.alive == 0);
  }
}

TEST(the_watcher_sees_progress_and_can_stop_a_long_step) {
  const ScriptedModel model(
      [](Index number, Random&) { return number == 0 ? 0 : wait_to_be_stopped(); });
  CHECK_THROWS("enough", run(model, 2, [](Index done) {
                 if (done == kWarmup + kDraws) throw std::logic_error("enough");
               }));
  CHECK(model.alive == 0);
}

TEST(a_failing_chain_is_named_and_stops_the_others) {
  const ScriptedModel model([](Index number, Random&) {
    return number == 2 ? throw std::runtime_error("broken") : wait_to_be_stopped();
  });
  CHECK_THROWS("chain 2, iteration 0: broken", run(model, 3));
  CHECK(model.alive == 0);
}
