#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "mcmc/random.hpp"

namespace lagwise {

/// A named run of numbers in the record of one iteration.
struct Field {
  std::string name;
  Index size;
};
using Layout = std::vector<Field>;

inline Index record_size(const Layout& layout) {
  Index total = 0;
  for (const Field& field : layout) total += field.size;
  return total;
}

/// Writes the fields of one record, in the order of the layout.
class Recorder {
 public:
  explicit Recorder(double* record) : next_(record) {}

  Recorder& operator<<(double value) {
    *next_++ = value;
    return *this;
  }
  Recorder& operator<<(VectorIn values) {
    next_ = std::copy_n(values.data(), values.size(), next_);
    return *this;
  }

 private:
  double* next_;
};

/// One Markov chain. It tunes itself during as many steps as it was given for warm-up.
class Chain {
 public:
  virtual ~Chain() = default;
  virtual void step(Random& random) = 0;
  virtual void record(Recorder recorder) const = 0;
};

/// Data and priors, constant and shared between chains.
class Model {
 public:
  virtual ~Model() = default;
  virtual Layout layout() const = 0;
  virtual std::unique_ptr<Chain> start_chain(Index number, Index warmup, Random& random) const = 0;
};

/// A model that is no more than a way to start chains.
template <class Start>
struct PlainModel final : Model {
  PlainModel(Layout all, Start make) : fields(std::move(all)), start(make) {}
  Layout layout() const override { return fields; }
  std::unique_ptr<Chain> start_chain(Index, Index warmup, Random& random) const override {
    return start(warmup, random);
  }

  Layout fields;
  Start start;
};

struct RunSettings {
  std::vector<Seed> seeds;  // one for each chain
  Index warmup;
  Index draws;
  Index threads;
};

/// Runs every chain and fills `records`, which is (chain, warmup + draws, record) in C order.
/// The calling thread only waits: ten times a second it passes the number of finished iterations
/// to `watch`, which stops the run by throwing. All threads have ended when this returns or throws.
///
/// Whenever the records are full, `needs_more` may ask for chains twice as long: every other draw
/// is dropped, and the chains go on at that spacing until the records are full again.
void run_chains(const Model& model, const RunSettings& settings, double* records,
                const std::function<void(Index)>& watch,
                const std::function<bool()>& needs_more = {});

/// Abandons the chain if its run is stopping. For loops that can make one step take long.
void leave_if_stopped();

}  // namespace lagwise
