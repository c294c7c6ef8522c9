#include "mcmc/nuts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lagwise {
namespace {

constexpr int kMostDepth = 9;
constexpr int kMostHalvings = 8;
constexpr double kEnergyTolerance = 1.5;
constexpr double kTargetAcceptance = 0.8, kTimedAcceptance = 0.85;
// A standard normal forgets its start after a time of pi / 2.
constexpr double kTimedShare = 0.92, kMeanTime = 2, kMostTimedSteps = 64;
constexpr double kInitialStepSize = 0.2;
constexpr double kStepJitter = 0.2;  // breaks resonance with a nearly Gaussian target

/// Shares of the warm-up whose draws give a new metric when the window ends.
struct Window {
  double begin, end;
  bool correlated;
};
constexpr Window kWindows[] = {{0.03, 0.1, false}, {0.08, 0.3, true}, {0.15, 0.8, true}};
constexpr Index kFewestWindowDraws = 10;

bool turned(VectorIn first_position, VectorIn first_momentum, VectorIn last_position,
            VectorIn last_momentum, double direction) {
  const auto span = last_position - first_position;
  return direction * span.dot(first_momentum) < 0 || direction * span.dot(last_momentum) < 0;
}

}  // namespace

Nuts::Point::Point(Index dimension)
    : position(dimension),
      momentum(dimension),
      velocity(dimension),
      gradient(dimension),
      acceleration(dimension) {}

Nuts::Nuts(Index dimension, Index warmup, Leaps leaps, Paths paths)
    : leaps_(std::move(leaps)),
      paths_(paths),
      metric_(dimension),
      tuner_(kInitialStepSize, paths == Paths::kToUTurn ? kTargetAcceptance : kTimedAcceptance),
      step_size_(kInitialStepSize),
      warmup_(warmup),
      warmup_draws_(dimension, warmup),
      warmup_gradients_(dimension, warmup),
      backward_(dimension),
      forward_(dimension),
      trial_(dimension),
      reversed_(dimension),
      candidate_(dimension),
      first_positions_(dimension, kMostDepth),
      first_momenta_(dimension, kMostDepth) {
  constexpr Index kFewDimensions = 4, kLeapsEach = 6;
  if (dimension > kFewDimensions) return;
  for (Index count = 0; count < kLeapsEach * dimension; ++count)
    leaps_.push_back({count % dimension});
}

NutsReport Nuts::transition(Target& target, VectorOut position, Random& random) {
  if (position.size() == 0) return {};
  Trajectory trajectory{target, random};
  const bool leaps_first = random.uniform() < 0.5;  // a fixed order would not be reversible
  if (leaps_first) leap(trajectory, position);
  forward_.position = position;
  evaluate(trajectory, forward_);
  if (!std::isfinite(forward_.log_density)) {
    throw std::runtime_error("the posterior density is not finite at the current draw");
  }
  if (iteration_ < warmup_) {
    warmup_draws_.col(iteration_) = position;
    warmup_gradients_.col(iteration_) = forward_.gradient;
  }
  metric_.draw(random, forward_.momentum, forward_.velocity);
  trajectory.initial_energy = forward_.energy();

  const double step = step_size_ * (1 + kStepJitter * (2 * random.uniform() - 1));
  if (paths_ == Paths::kMostlyTimed && random.uniform() < kTimedShare) {
    follow_for_a_time(trajectory, step, position);
  } else {
    follow_to_u_turn(trajectory, step, position);
  }
  if (!leaps_first) leap(trajectory, position);

  trajectory.report.step_size = step_size_;
  trajectory.report.acceptance = trajectory.acceptance_sum / trajectory.steps;
  if (iteration_ < warmup_) adapt(trajectory.report.acceptance);
  return trajectory.report;
}

void Nuts::follow_to_u_turn(Trajectory& trajectory, double step, VectorOut position) {
  backward_ = forward_;
  double weight = 1;
  for (int depth = 0; depth < kMostDepth; ++depth) {
    const bool forwards = trajectory.random.uniform() < 0.5;
    const double added = forwards ? extend(trajectory, forward_, step, depth)
                                  : extend(trajectory, backward_, -step, depth);
    if (added < 0) return;
    if (trajectory.random.uniform() * weight < added) position = candidate_;
    weight += added;
    if (turned(backward_.position, backward_.momentum, forward_.position, forward_.momentum, 1)) {
      return;
    }
  }
}

void Nuts::follow_for_a_time(Trajectory& trajectory, double step, VectorOut position) {
  Random& random = trajectory.random;
  const double steps = kMeanTime * (0.5 + random.uniform()) / step_size_ + random.uniform();
  for (double left = std::clamp(steps, 1.0, kMostTimedSteps); left >= 1; --left) {
    if (!advance(trajectory, forward_, step)) return;
  }
  if (random.accepts(trajectory.initial_energy - forward_.energy())) position = forward_.position;
}

void Nuts::leap(Trajectory& trajectory, VectorOut position) {
  constexpr double kScale = 6;
  if (leaps_.empty()) return;
  Random& random = trajectory.random;
  double current = trajectory.target.value(position, trial_.gradient);
  for (size_t count = 0; count < leaps_.size(); ++count) {
    const Leap& chosen = leaps_[static_cast<size_t>(random.uniform() * leaps_.size())];
    double& coordinate = position[chosen.coordinate];
    const double before = coordinate;
    coordinate += kScale * chosen.unit * std::tan(std::numbers::pi * (random.uniform() - 0.5));
    const double proposed = trajectory.target.value(position, trial_.gradient);
    if (std::isfinite(proposed) && random.accepts(proposed - current)) {
      current = proposed;
    } else {
      coordinate = before;
    }
  }
}

/// Adds 2^depth points beyond `edge` and draws candidate_ from them. Returns their total weight,
/// or -1 if they must be discarded.
double Nuts::extend(Trajectory& trajectory, Point& edge, double step, int depth) {
  // Each step gains at most kEnergyTolerance, so only warm-up's longest falls reach this cap.
  constexpr double kLargestLogWeight = 700;
  double total = 0;
  for (Index leaf = 0; leaf < (Index{1} << depth); ++leaf) {
    if (!advance(trajectory, edge, step)) return -1;
    const double weight =
        std::exp(std::min(trajectory.initial_energy - edge.energy(), kLargestLogWeight));
    total += weight;
    if (trajectory.random.uniform() * total < weight) candidate_ = edge.position;

    for (int level = 0; level < depth; ++level) {
      const Index last = (Index{2} << level) - 1;
      if ((leaf & last) == 0) {
        first_positions_.col(level) = edge.position;
        first_momenta_.col(level) = edge.momentum;
      } else if ((leaf & last) != last) {
        break;
      } else if (turned(first_positions_.col(level), first_momenta_.col(level), edge.position,
                        edge.momentum, step)) {
        return -1;
      }
    }
  }
  return total;
}

/// Moves `edge` by one step, in the fewest equal parts that keep the energy. Fails if no number of
/// parts does, or if the way back would take fewer.
bool Nuts::advance(Trajectory& trajectory, Point& edge, double step) {
  double error = integrate(trajectory, edge, step, 0, trial_);
  trajectory.acceptance_sum += std::exp(-error);
  ++trajectory.steps;
  int halvings = 0;
  while (error > kEnergyTolerance) {
    if (++halvings > kMostHalvings) {
      trajectory.report.diverged = true;
      return false;
    }
    error = integrate(trajectory, edge, step, halvings, trial_);
  }
  while (halvings-- > 0) {
    if (integrate(trajectory, trial_, -step, halvings, reversed_) <= kEnergyTolerance) return false;
  }
  std::swap(edge, trial_);
  return true;
}

/// Takes 2^halvings leapfrog steps that add up to `step`, and returns the absolute energy error.
double Nuts::integrate(Trajectory& trajectory, const Point& from, double step, int halvings,
                       Point& to) {
  const int parts = 1 << halvings;
  const double half = 0.5 * step / parts;
  const Point* start = &from;
  for (int part = 0; part < parts; ++part, start = &to) {
    to.momentum = start->momentum + half * start->gradient;
    to.velocity = start->velocity + half * start->acceleration;
    to.position = start->position + 2 * half * to.velocity;
    evaluate(trajectory, to);
    if (!std::isfinite(to.log_density)) return kInfinity;
    to.momentum += half * to.gradient;
    to.velocity += half * to.acceleration;
  }
  const double error = std::abs(to.energy() - from.energy());
  return std::isnan(error) ? kInfinity : error;
}

void Nuts::evaluate(Trajectory& trajectory, Point& point) const {
  leave_if_stopped();
  point.log_density = trajectory.target.log_density(point.position, point.gradient);
  metric_.apply(point.gradient, point.acceleration);
  ++trajectory.report.gradients;
}

void Nuts::adapt(double acceptance) {
  tuner_.observe(acceptance);
  ++iteration_;
  for (const Window& window : kWindows) {
    const Index begin = std::lround(window.begin * warmup_), count = iteration_ - begin;
    if (iteration_ == std::lround(window.end * warmup_) && count >= kFewestWindowDraws) {
      metric_.estimate(warmup_draws_.middleCols(begin, count),
                       warmup_gradients_.middleCols(begin, count), window.correlated);
      tuner_.restart(tuner_.settled());
    }
  }
  step_size_ = iteration_ < warmup_ ? tuner_.current() : tuner_.settled();
}

}  // namespace lagwise
