#include "mcmc/chain.hpp"

#include <atomic>
#include <chrono>
#include <future>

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

/// On its own cache line, so that chains do not slow each other by counting.
struct alignas(64) Counter {
  std::atomic<Index> value{0};
};

void run_chain(const Model& model, const RunSettings& settings, Index number, double* records,
               Counter& finished) {
  const Index iterations = settings.warmup + settings.draws;
  const Index size = record_size(model.layout());
  Index iteration = 0;
  try {
    Random random(settings.seeds[number]);
    const auto chain = model.start_chain(number, settings.warmup, random);
    for (; iteration < iterations; ++iteration) {
      leave_if_stopped();
      chain->step(random);
      chain->record(Recorder(records + (number * iterations + iteration) * size));
      finished.value.store(iteration + 1, std::memory_order_relaxed);
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("chain " + std::to_string(number) + ", iteration " +
                             std::to_string(iteration) + ": " + error.what());
  }
}

}  // namespace

void leave_if_stopped() {
  if (stop_request && stop_request->load(std::memory_order_relaxed)) throw Stopped{};
}

void run_chains(const Model& model, const RunSettings& settings, double* records,
                const std::function<void(Index)>& watch) {
  const Index chains = std::ssize(settings.seeds);
  std::vector<Counter> finished(chains);
  std::atomic<Index> next_chain{0};
  std::atomic<bool> stop{false};

  const auto work = [&] {
    stop_request = &stop;
    flush_subnormals_in_this_thread();
    try {
      for (Index number; (number = next_chain++) < chains;) {
        run_chain(model, settings, number, records, finished[number]);
      }
    } catch (const Stopped&) {
    } catch (...) {
      stop = true;
      throw;
    }
  };

  std::vector<std::future<void>> workers;  // their destructors join the threads
  try {
    for (Index thread = 0; thread < std::min(settings.threads, chains); ++thread) {
      workers.push_back(std::async(std::launch::async, work));
    }
    for (auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        Index total = 0;
        for (const Counter& counter : finished) total += counter.value;
        watch(total);
      }
      worker.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

}  // namespace lagwise
