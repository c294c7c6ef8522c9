#pragma once

#include <memory>
#include <optional>
#include <string>

#include "families/blocks.hpp"
#include "families/scalar_prior.hpp"
#include "mcmc/random.hpp"

namespace lagwise {

/// What a row's distribution depends on. The shape is unconstrained, and the same in every row.
enum Channel { kMean, kSide, kShape, kChannels };

struct RowBlock {
  Index size() const { return mean.size(); }

  Values outcome, trials, mean, side;
  double shape;
  bool constant_side;
};

/// Each row's log likelihood, and its derivative by each channel that the family has.
struct RowTerms {
  Block value, by[kChannels];
};

/// The lower triangle of each row's expected information. An empty entry is zero.
struct RowInformation {
  Block of[kChannels][kChannels];
};

/// A distribution for one row. Its log density is the sum of terms, count_terms and constants.
class RowFamily {
 public:
  virtual ~RowFamily() = default;

  virtual bool is_continuous() const { return false; }
  virtual bool has_side() const { return false; }
  virtual std::optional<ScalarPrior> shape_prior() const { return {}; }

  virtual void terms(const RowBlock& rows, RowTerms& out) const = 0;

  /// Terms in the count and the shape alone, which are worked out once for each distinct count.
  /// They must vanish at zero. Returns false if the family has none.
  virtual bool count_terms(const Block& /*counts*/, double /*shape*/, RowTerms&) const {
    return false;
  }

  /// Terms in no parameter. For counts they too must vanish at zero.
  virtual Block constants(const RowBlock& rows) const = 0;

  virtual void information(const RowBlock& rows, RowInformation& out) const = 0;
  virtual Block expected(const RowBlock& rows) const = 0;
  virtual double draw(const RowBlock& rows, Index row, Random& random) const = 0;
};

/// `serial` counts have an uncertain rate, so those families gain overdispersion.
std::unique_ptr<const RowFamily> make_row_family(const std::string& name, bool serial);

/// Mixes a count family with structural zeros, whose log odds are the side predictor.
std::unique_ptr<const RowFamily> inflate_zeros(std::unique_ptr<const RowFamily> base);

/// Overdispersed counts have log(1 / sqrt(size)) as their unconstrained shape, where the size is
/// the negative binomial's usual shape parameter.
inline double size_of(double shape) { return std::exp(-2 * shape); }
inline ScalarPrior overdispersion_prior() { return ScalarPrior::log_gamma(1, 1); }

/// The information about that shape in negative binomial counts with these means.
Block overdispersion_information(const Block& means, double size);

}  // namespace lagwise
