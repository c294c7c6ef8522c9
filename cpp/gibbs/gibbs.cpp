#include "gibbs/gibbs.hpp"

#include <Eigen/Cholesky>

#include "models/profile_likelihood.hpp"

namespace lagwise {
namespace {

// Of b and the hyperparameters in each recorded draw. The errors' parameters need only one.
constexpr int kSweeps = 10;

class GibbsChain final : public Chain, CoefficientLikelihood {
 public:
  GibbsChain(const GibbsModel& model, const GibbsState& start, Index warmup);

  void step(Random& random) override;
  void record(Recorder recorder) const override;

 private:
  struct Term {
    PenaltySampler sampler;
    Index first, size;
    PenaltySampler::Rates rates{};
  };

  double operator()(VectorIn coefficients) override;
  void project_covariates();
  void draw_splines(Random& random);
  void draw_covariates(Random& random);
  void update_errors(Random& random);
  auto splines() { return combination_.segment(model_.data.covariates, model_.lag_size()); }

  const GibbsModel& model_;
  Index warmup_;
  std::vector<Term> terms_;
  double sigma_;
  Vector partials_;
  Vector combination_;  // covariates' coefficients, b, then -1 for the outcome
  RandomWalk ar_walk_;
  double ar_rate_ = 0;

  GaussianErrors filter_;  // only whitens
  BorderedMatrix whitened_;
  Projection projection_;
  Matrix information_, system_, inverse_factor_;
  Eigen::LLT<Matrix> cholesky_;
  const Term* moving_ = nullptr;
  Vector scores_, noise_, trial_, product_, workspace_, leverages_, variances_, autoregression_;
};

GibbsChain::GibbsChain(const GibbsModel& model, const GibbsState& start, Index warmup)
    : model_(model),
      warmup_(warmup),
      sigma_(start.sigma),
      partials_(start.partial_autocorrelations),
      combination_(Vector::Constant(model.data.shape().size(), -1)),
      filter_(model.data),
      whitened_(model.data.shape()),
      projection_(whitened_, model.data.covariates),
      cholesky_(model.lag_size()),
      scores_(model.lag_size()),
      noise_(model.lag_size()),
      workspace_(whitened_.dense_size()),
      variances_(model.lag_size()) {
  Index first = 0;
  for (const Penalty& penalty : model.penalties) {
    terms_.push_back({{penalty, start.penalties[terms_.size()]}, first, penalty.size});
    first += penalty.size;
  }
}

void GibbsChain::step(Random& random) {
  project_covariates();
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    leave_if_stopped();
    draw_splines(random);
    for (Term& term : terms_) {
      moving_ = &term;
      const auto scores = scores_.segment(term.first, term.size);
      term.sampler.stretch(scores, splines().segment(term.first, term.size), *this, random);
      term.sampler.update(scores, splines().segment(term.first, term.size), random);
    }
  }
  draw_covariates(random);
  update_errors(random);

  const bool tuning = warmup_-- > 0;
  ar_rate_ = ar_walk_.close_batch(tuning);
  for (Term& term : terms_) {
    term.rates = term.sampler.close_batch(tuning);
    variances_.segment(term.first, term.size) = term.sampler.precision().spreads().cwiseAbs2();
  }
  inverse_factor_.setIdentity(scores_.size(), scores_.size());
  cholesky_.matrixL().solveInPlace(inverse_factor_);
  leverages_ = 1 - inverse_factor_.colwise().squaredNorm().array();
}

/// Leaves [S s; s' *] in information_, where the log likelihood of b is s'b - b'S b / 2.
void GibbsChain::project_covariates() {
  filter_.set(sigma_, partials_);
  filter_.whiten(whitened_);
  projection_.compute(whitened_);
  information_ = projection_.remainder() / filter_.innovation_variance();
}

double GibbsChain::operator()(VectorIn coefficients) {
  trial_ = combination_.tail(information_.rows());
  trial_.segment(moving_->first, moving_->size) = coefficients;
  product_.noalias() = information_ * trial_;
  return -0.5 * trial_.dot(product_);
}

/// b is normal with precision Q + S. It is drawn as G * scores, whose precision is I + G'S G.
void GibbsChain::draw_splines(Random& random) {
  const Index size = scores_.size();
  system_ = information_;
  for (int side = 0; side < 2; ++side) {
    system_.transposeInPlace();
    for (const Term& term : terms_) {
      term.sampler.precision().colour_columns(system_.middleCols(term.first, term.size));
    }
  }
  system_.diagonal().array() += 1;
  if (cholesky_.compute(system_.topLeftCorner(size, size)).info() != Eigen::Success) {
    throw std::runtime_error("the lag columns are collinear, and the prior cannot separate them");
  }
  random.fill_normal(noise_);
  scores_ = cholesky_.matrixL().solve(system_.col(size).head(size));
  scores_ += noise_;
  cholesky_.matrixU().solveInPlace(scores_);
  for (const Term& term : terms_) {
    term.sampler.precision().colour(scores_.segment(term.first, term.size),
                                    splines().segment(term.first, term.size));
  }
}

void GibbsChain::draw_covariates(Random& random) {
  auto covariates = combination_.head(projection_.count());
  random.fill_normal(covariates);
  covariates *= std::sqrt(filter_.innovation_variance());
  covariates.noalias() -=
      projection_.coupling().transpose() * combination_.tail(information_.rows());
  projection_.solve_upper(covariates);
}

/// The partial autocorrelations move with the innovation variance integrated out; then it is drawn.
void GibbsChain::update_errors(Random& random) {
  const double rows = model_.data.row_counts.sum();
  const double shape = model_.sigma_squared.shape + 0.5 * rows;
  const auto conditional = [&] {
    filter_.set(1, partials_);
    filter_.whiten(whitened_);
    const double squares = std::max(whitened_.quadratic_form(combination_, workspace_), 0.0);
    const double scale = model_.sigma_squared.scale + 0.5 * squares;
    const double log_determinant = log_covariance_determinant(model_.data, partials_);
    return std::pair(-0.5 * log_determinant - shape * std::log(scale), scale);
  };

  auto current = conditional();
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (double& partial : partials_) {
      leave_if_stopped();
      const double before = partial;
      partial += ar_walk_.size() * 2 / std::sqrt(rows) * random.normal();
      const auto proposed = std::abs(partial) < 1 ? conditional() : std::pair(-kInfinity, 0.0);
      if (ar_walk_.accepts(proposed.first - current.first, random)) {
        current = proposed;
      } else {
        partial = before;
      }
    }
  }
  const double innovation_variance = current.second / random.gamma(shape);
  sigma_ = std::sqrt(innovation_variance / (1 - partials_.array().square()).prod());
  filter_.set(sigma_, partials_);
  autoregression_ = filter_.coefficients();
}

void GibbsChain::record(Recorder recorder) const {
  recorder << combination_.head(combination_.size() - 1);
  for (const Term& term : terms_) {
    const PenaltyState& state = term.sampler.state();
    recorder << state.tau.mean() << state.log_rho << state.log_zeta;
  }
  recorder << variances_ << leverages_ << sigma_ << autoregression_;
  for (const Term& term : terms_) {
    recorder << term.rates.tau << term.rates.rho << term.rates.stretch;
  }
  recorder << ar_rate_;
}

}  // namespace

GibbsModel::GibbsModel(LaggedProducts products, std::vector<Penalty> term_penalties,
                       InverseGamma noise_prior)
    : data(std::move(products)), penalties(std::move(term_penalties)), sigma_squared(noise_prior) {
  Index size = 0;
  for (const Penalty& penalty : penalties) {
    require(penalty.size > 2, "a penalty needs at least three splines");
    size += penalty.size;
  }
  require(size > 0 && size == lag_size(), "the penalties need one spline for each lag column");
}

Layout GibbsModel::layout() const {
  const Index terms = std::ssize(penalties);
  return {{"covariates", data.covariates},
          {"coefficients", lag_size()},
          {"hyperparameters", 3 * terms},
          {"variances", lag_size()},
          {"leverages", lag_size()},
          {"sigma", 1},
          {"ar", data.order},
          {"penalty_acceptance", 3 * terms},
          {"ar_acceptance", 1}};
}

std::unique_ptr<Chain> GibbsModel::start_chain(Index, Index warmup, Random& random) const {
  GibbsState start{{}, std::exp(0.3 * random.normal()), Vector(data.order)};
  for (const Penalty& penalty : penalties) start.penalties.push_back(penalty.start(random));
  for (double& partial : start.partial_autocorrelations) partial = random.uniform() - 0.5;
  return start_at(start, warmup);
}

std::unique_ptr<Chain> GibbsModel::start_at(const GibbsState& start, Index warmup) const {
  return std::make_unique<GibbsChain>(*this, start, warmup);
}

}  // namespace lagwise
