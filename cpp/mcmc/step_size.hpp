#pragma once

#include <cmath>

namespace lagwise {

/// Steers a step size towards a target acceptance rate by dual averaging (Hoffman and Gelman 2014).
class StepSizeTuner {
 public:
  StepSizeTuner(double step_size, double target) : target_(target) { restart(step_size); }

  void restart(double step_size) {
    centre_ = log_current_ = log_average_ = std::log(step_size);
    shortfall_ = count_ = 0;
  }

  void observe(double acceptance) {
    constexpr double kDelay = 10, kShrinkage = 0.15, kForgetting = 0.75;
    ++count_;
    shortfall_ += (target_ - acceptance - shortfall_) / (count_ + kDelay);
    log_current_ = centre_ - std::sqrt(count_) / kShrinkage * shortfall_;
    log_average_ += (log_current_ - log_average_) * std::pow(count_, -kForgetting);
  }

  /// The step size to try next, and the one to keep when tuning ends.
  double current() const { return std::exp(log_current_); }
  double settled() const { return std::exp(log_average_); }

 private:
  double target_, centre_, log_current_, log_average_, shortfall_, count_;
};

}  // namespace lagwise
