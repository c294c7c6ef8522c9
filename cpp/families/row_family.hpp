#pragma once

#include <map>

#include "families/dependence.hpp"
#include "families/ties.hpp"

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

  /// What the side predictor stands for where it is constant.
  virtual std::optional<Parameter> side() const { return {}; }
  virtual std::optional<Scalar> shape() const { return {}; }
  /// Whether the likelihood of strata.hpp is its own, given each stratum's total.
  virtual bool takes_strata() const { return false; }
  /// For outcomes of 0 or 1, the likelihood of a stratum with several cases.
  virtual std::unique_ptr<Ties> ties() const { return {}; }
  virtual std::unique_ptr<Dependence> dependence(const Observations& observations) const = 0;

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

/// A constant of this type makes a family known, so no other file need name it.
struct FamilyKind {
  /// `serial` counts have an uncertain rate, so those families gain overdispersion.
  using Make = std::unique_ptr<const RowFamily>(bool serial);
  FamilyKind(const char* name, Make* make) { all()[name] = make; }

  static std::map<std::string, Make*>& all() {
    static std::map<std::string, Make*> kinds;
    return kinds;
  }
};

template <class Family, class SerialFamily = Family>
std::unique_ptr<const RowFamily> make_family(bool serial) {
  if (serial) return std::make_unique<SerialFamily>();
  return std::make_unique<Family>();
}

inline std::unique_ptr<const RowFamily> make_row_family(const std::string& name, bool serial) {
  require(FamilyKind::all().contains(name), "unknown family");
  return FamilyKind::all().at(name)(serial);
}

/// Overdispersed counts have log(1 / sqrt(size)) as their unconstrained shape, where the size is
/// the negative binomial's usual shape parameter.
inline double size_of(double shape) { return std::exp(-2 * shape); }
inline Scalar overdispersion() {
  return {{"shape", 1, Parameter::kExp, -2}, ScalarPrior::log_gamma(1, 1)};
}

/// The information about that shape in negative binomial counts with these means.
Block overdispersion_information(const Block& means, double size);

}  // namespace lagwise
