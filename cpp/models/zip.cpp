#include "models/zip.hpp"

#include <algorithm>
#include <numeric>

#include "mcmc/step_size.hpp"

namespace lagwise {
namespace {

double logit(double probability) { return std::log(probability) - std::log1p(-probability); }

double logistic(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

/// log(1 + exp(x)).
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

bool is_positive(double value) { return value > 0 && value < kInfinity; }

ZipState draw_given(const ZipPosterior& p, Index structural, Random& random) {
  const double poisson_counts = p.size - structural;
  return {random.beta(p.a + structural, p.b + poisson_counts),
          random.gamma(p.c + p.total) / (p.d + poisson_counts)};
}

ZipState start_of(const std::vector<ZipState>& starts, Index chain) {
  require(chain < std::ssize(starts), "each chain needs a starting point");
  const ZipState start = starts[chain];
  require(start.theta > 0 && start.theta < 1 && is_positive(start.lambda),
          "a starting point is out of range");
  return start;
}

class ExactChain : public Chain {
 public:
  explicit ExactChain(const ExactZip& model) : model_(model) {}
  void step(Random& random) override { state_ = model_.draw(random); }
  void record(Recorder recorder) const override { recorder << state_.theta << state_.lambda; }

 private:
  const ExactZip& model_;
  ZipState state_{};
};

class GibbsChain : public Chain {
 public:
  GibbsChain(const ZipPosterior& posterior, ZipState start)
      : posterior_(posterior), state_(start) {}

  void step(Random& random) override {
    const double structural_share = logistic(logit(state_.theta) + state_.lambda);
    state_ = draw_given(posterior_, random.binomial(posterior_.zeros, structural_share), random);
  }
  void record(Recorder recorder) const override { recorder << state_.theta << state_.lambda; }

 private:
  const ZipPosterior& posterior_;
  ZipState state_;
};

/// A normal random walk on one number, which tunes its spread during its first `tuning` steps.
class RandomWalk {
 public:
  RandomWalk(double spread, Index tuning)
      : tuner_(spread, kBestAcceptance), spread_(spread), tuning_(tuning) {}

  /// `log_ratio(change)` is the log of the target at value + change over the target at value.
  void step(double& value, Random& random, auto log_ratio) {
    const double change = spread_ * random.normal();
    const double ratio = log_ratio(change);
    if ((accepted_ = random.accepts(ratio))) value += change;
    if (steps_ < tuning_) tune(ratio >= 0 ? 1 : ratio < 0 ? std::exp(ratio) : 0);
  }

  double accepted() const { return accepted_; }

 private:
  static constexpr double kBestAcceptance = 0.44;

  void tune(double acceptance) {
    tuner_.observe(acceptance);
    // The second half forgets the steps that suited the way in from the starting point.
    if (++steps_ == tuning_ / 2) tuner_.restart(tuner_.current());
    spread_ = steps_ < tuning_ ? tuner_.current() : tuner_.settled();
  }

  StepSizeTuner tuner_;
  double spread_;
  Index tuning_, steps_ = 0;
  bool accepted_ = false;
};

class MetropolisChain : public Chain {
 public:
  MetropolisChain(const ZipPosterior& posterior, ZipState start, MetropolisZip::Variances variances,
                  Index tuning)
      : posterior_(posterior),
        log_odds_(logit(start.theta)),
        lambda_(start.lambda),
        theta_walk_(std::sqrt(variances[0]), tuning),
        lambda_walk_(std::sqrt(variances[1]), tuning) {}

  void step(Random& random) override {
    theta_walk_.step(log_odds_, random, [&](double change) {
      return log_odds_density(log_odds_ + change) - log_odds_density(log_odds_);
    });
    lambda_walk_.step(lambda_, random, [&](double change) { return lambda_log_ratio(change); });
  }

  void record(Recorder recorder) const override {
    recorder << logistic(log_odds_) << lambda_ << theta_walk_.accepted() << lambda_walk_.accepted();
  }

 private:
  /// log(θ + (1 - θ) exp(-λ)) - log θ.
  static double log_zero_excess(double log_odds, double lambda) {
    return softplus(-log_odds - lambda);
  }

  /// The Jacobian θ (1 - θ) raises the prior's exponents from a - 1 and b - 1 to a and b.
  double log_odds_density(double log_odds) const {
    const ZipPosterior& p = posterior_;
    const double log_theta = -softplus(-log_odds), log_complement = log_theta - log_odds;
    return (p.a + p.zeros) * log_theta + (p.b + (p.size - p.zeros)) * log_complement +
           p.zeros * log_zero_excess(log_odds, lambda_);
  }

  /// Written as a difference: with counts in the billions, S log λ has no digits to spare.
  double lambda_log_ratio(double change) const {
    const ZipPosterior& p = posterior_;
    const double proposal = lambda_ + change;
    if (!is_positive(proposal)) return -kInfinity;
    return (p.c + p.total - 1) * std::log1p(change / lambda_) -
           (p.d + (p.size - p.zeros)) * change +
           p.zeros * (log_zero_excess(log_odds_, proposal) - log_zero_excess(log_odds_, lambda_));
  }

  const ZipPosterior& posterior_;
  double log_odds_, lambda_;
  RandomWalk theta_walk_, lambda_walk_;
};

/// The log posterior of m = n0, n0 - 1, ..., 0, up to a constant. It is summed from the ratios of
/// neighbours, starting where large counts put the mass, so that the entries that matter are small.
Vector structural_log_weights(const ZipPosterior& p) {
  Vector weights(p.zeros + 1);
  const auto m = Eigen::ArrayXd::LinSpaced(p.zeros, p.zeros, 1);
  const auto poisson_zeros = double(p.zeros) - m, poisson_counts = double(p.size) - m;
  weights[0] = 0;
  weights.tail(p.zeros) =
      (m * (poisson_counts + p.b) / ((poisson_zeros + 1) * ((m - 1) + p.a))).log() -
      (p.c + p.total) * (poisson_counts + p.d).inverse().log1p();
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  return weights;
}

}  // namespace

void ZipPosterior::validate() const {
  constexpr Index kMostCounts = 1'000'000'000;
  require(0 <= zeros && zeros <= size && size <= kMostCounts && total >= size - zeros &&
              total < kInfinity && (zeros < size || total == 0),
          "no counts have these totals");
  require(is_positive(a) && is_positive(b) && is_positive(c) && is_positive(d),
          "the priors' parameters must be positive");
}

ExactZip::ExactZip(const ZipPosterior& posterior) : posterior_(posterior) {
  posterior_.validate();
  const Vector log_weights = structural_log_weights(posterior_);
  const double peak = log_weights.maxCoeff();
  require(!log_weights.hasNaN() && std::isfinite(peak), "the priors are too extreme");

  // What the two ends leave out is, in all, less than the spacing of uniform random numbers.
  constexpr double kNegligible = 60;
  Index first = 0, last = posterior_.zeros;
  while (peak - log_weights[first] > kNegligible) ++first;
  while (peak - log_weights[last] > kNegligible) --last;
  most_structural_ = posterior_.zeros - first;
  cumulative_ = (log_weights.segment(first, last - first + 1).array() - peak).exp();
  std::partial_sum(cumulative_.begin(), cumulative_.end(), cumulative_.begin());
  cumulative_ /= double{cumulative_[last - first]};
}

ZipState ExactZip::draw(Random& random) const {
  // A bisection without branches, which random targets would mispredict.
  const double target = random.uniform();
  Index entry = 0;
  for (Index length = cumulative_.size(); length > 1; length -= length / 2) {
    entry += (cumulative_[entry + length / 2 - 1] <= target) * (length / 2);
  }
  return draw_given(posterior_, most_structural_ - entry, random);
}

Layout ExactZip::layout() const { return {{"theta", 1}, {"lambda", 1}}; }

std::unique_ptr<Chain> ExactZip::start_chain(Index, Index, Random&) const {
  return std::make_unique<ExactChain>(*this);
}

GibbsZip::GibbsZip(const ZipPosterior& posterior, std::vector<ZipState> starts)
    : posterior_(posterior), starts_(std::move(starts)) {
  posterior_.validate();
}

Layout GibbsZip::layout() const { return {{"theta", 1}, {"lambda", 1}}; }

std::unique_ptr<Chain> GibbsZip::start_chain(Index number, Index, Random&) const {
  return std::make_unique<GibbsChain>(posterior_, start_of(starts_, number));
}

MetropolisZip::MetropolisZip(const ZipPosterior& posterior, std::vector<ZipState> starts,
                             std::optional<Variances> variances)
    : posterior_(posterior), starts_(std::move(starts)), variances_(variances) {
  posterior_.validate();
  require(!variances || std::ranges::all_of(*variances, is_positive),
          "a proposal variance must be positive");
}

Layout MetropolisZip::layout() const { return {{"theta", 1}, {"lambda", 1}, {"accepted", 2}}; }

std::unique_ptr<Chain> MetropolisZip::start_chain(Index number, Index warmup, Random&) const {
  const ZipPosterior& p = posterior_;
  const Variances guess{1, (p.c + p.total) / square(p.d + (p.size - p.zeros))};
  return std::make_unique<MetropolisChain>(p, start_of(starts_, number), variances_.value_or(guess),
                                           variances_ ? 0 : warmup);
}

}  // namespace lagwise
