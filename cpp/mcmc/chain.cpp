#include "mcmc/chain.hpp"

#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <optional>

#if defined(__SSE2__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace lagwise {
namespace {

struct Stopped {};

thread_local const std::atomic<bool>* stop_request = nullptr;

/// Vanishing variances underflow, and subnormal numbers are very slow on many processors.
void flush_subnormals_in_this_thread() {
#if defined(__SSE2__) || defined(_M_X64)
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
}

/// A chain and its records. On its own cache line, so that chains do not slow each other by
/// counting.
struct alignas(64) Runner {
  /// Fills the records that are left.
  void run(const Model& model, const RunSettings& settings) {
    try {
      if (!chain) {
        random.emplace(settings.seeds[number]);
        chain = model.start_chain(number, settings.warmup, *random);
      }
      for (Index next = filled; next < settings.warmup + settings.draws;) {
        for (Index step = 0; step < spacing; ++step, ++steps) {
          leave_if_stopped();
          chain->step(*random);
        }
        chain->record(Recorder(records + next * size));
        filled.store(++next, std::memory_order_relaxed);
      }
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("chain " + std::to_string(number) + ", iteration " +
                               std::to_string(steps) + ": " + error.what());
    }
  }

  /// Keeps the last draw and every other one before it.
  void thin(const RunSettings& settings) {
    filled = settings.warmup;
    for (Index from = filled + 1 - settings.draws % 2; from < settings.warmup + settings.draws;
         from += 2) {
      std::memmove(records + filled++ * size, records + from * size, size * sizeof(double));
    }
    spacing *= 2;
  }

  Index number, size;
  double* records;
  std::optional<Random> random;
  std::unique_ptr<Chain> chain;
  Index steps = 0, spacing = 1;
  std::atomic<Index> filled{0};
};

void run_on_threads(std::vector<Runner>& runners, Index threads,
                    const std::function<void(Runner&)>& run,
                    const std::function<void(Index)>& watch) {
  const Index chains = std::ssize(runners);
  std::atomic<Index> next_chain{0};
  std::atomic<bool> stop{false};

  const auto work = [&] {
    stop_request = &stop;
    flush_subnormals_in_this_thread();
    try {
      for (Index number; (number = next_chain++) < chains;) run(runners[number]);
    } catch (const Stopped&) {
    } catch (...) {
      stop = true;
      throw;
    }
  };

  std::vector<std::future<void>> workers;  // their destructors join the threads
  try {
    for (Index thread = 0; thread < std::min(threads, chains); ++thread) {
      workers.push_back(std::async(std::launch::async, work));
    }
    for (auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        Index total = 0;
        for (const Runner& runner : runners) total += runner.filled;
        watch(total);
      }
      worker.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

}  // namespace

void leave_if_stopped() {
  if (stop_request && stop_request->load(std::memory_order_relaxed)) throw Stopped{};
}

void run_chains(const Model& model, const RunSettings& settings, double* records,
                const std::function<void(Index)>& watch, const std::function<bool()>& needs_more) {
  std::vector<Runner> runners(settings.seeds.size());
  for (Index number = 0; Runner& runner : runners) {
    runner.size = record_size(model.layout());
    runner.records = records + number * (settings.warmup + settings.draws) * runner.size;
    runner.number = number++;
  }
  const auto run = [&](Runner& runner) {
    runner.run(model, settings);
    if (!needs_more) runner.chain.reset();
  };
  run_on_threads(runners, settings.threads, run, watch);
  while (needs_more && needs_more()) {
    for (Runner& runner : runners) runner.thin(settings);
    run_on_threads(runners, settings.threads, run, watch);
  }
}

}  // namespace lagwise
