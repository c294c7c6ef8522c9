#include "support/check.hpp"

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <sstream>

namespace lagwise::testing {
namespace {

std::map<std::string, void (*)(Random&)>& tests() {
  static std::map<std::string, void (*)(Random&)> all;
  return all;
}

Index checks = 0, failures = 0;

bool run(const std::string& name, void (*body)(Random&)) {
  checks = failures = 0;
  const char* const salt = std::getenv("LAGWISE_TEST_SEED");
  const std::string seed = name + (salt ? salt : "");
  Random random(Seed(seed.begin(), seed.end()));
  const std::clock_t start = std::clock();
  const std::string thrown = thrown_by([&] { body(random); });
  if (!thrown.empty()) std::printf("  threw: %s\n", thrown.c_str());
  const bool passed = thrown.empty() && checks > 0 && failures == 0;
  std::printf("%s %s (%td checks, %.2f s)\n", passed ? "ok    " : "FAILED", name.c_str(), checks,
              static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  std::fflush(stdout);
  return passed;
}

}  // namespace

Test::Test(const char* name, void (*body)(Random&)) { tests()[name] = body; }

void check(Place place, bool passed, const std::string& detail) {
  constexpr Index kMostReports = 10;
  ++checks;
  if (passed || ++failures > kMostReports) return;
  std::printf("  %s:%d: %s  %s\n", place.file, place.line, place.expression, detail.c_str());
}

void check_close(Place place, double actual, double expected, double tolerance) {
  check_close(place, Matrix::Constant(1, 1, actual), Matrix::Constant(1, 1, expected), tolerance);
}

void check_close(Place place, const Matrix& actual, const Matrix& expected, double tolerance) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return check(place, false, "the shapes differ");
  }
  const double allowed = tolerance * std::max(1.0, expected.lpNorm<Eigen::Infinity>());
  for (Index column = 0; column < actual.cols(); ++column) {
    for (Index row = 0; row < actual.rows(); ++row) {
      const double error = std::abs(actual(row, column) - expected(row, column));
      if (std::isfinite(error) && error <= allowed) continue;
      std::ostringstream detail;
      detail.precision(15);
      detail << "entry (" << row << ", " << column << ") is " << actual(row, column) << ", not "
             << expected(row, column);
      return check(place, false, detail.str());
    }
  }
  check(place, true);
}

std::string thrown_by(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

Matrix normal_matrix(Index rows, Index columns, Random& random) {
  return normal_vector(rows * columns, random).reshaped(rows, columns);
}

Vector normal_vector(Index size, Random& random) {
  Vector values(size);
  random.fill_normal(values);
  return values;
}

Vector numerical_gradient(const std::function<double(const Vector&)>& function, Vector position) {
  constexpr double kStep = 1e-5;
  Vector gradient(position.size());
  for (Index index = 0; index < position.size(); ++index) {
    const double centre = position[index];
    position[index] = centre + kStep;
    const double above = function(position);
    position[index] = centre - kStep;
    gradient[index] = (above - function(position)) / (2 * kStep);
    position[index] = centre;
  }
  return gradient;
}

}  // namespace lagwise::testing

/// Runs the tests whose names contain the argument, or all of them.
int main(int count, char** arguments) {
  int ran = 0, failed = 0;
  for (const auto& [name, body] : lagwise::testing::tests()) {
    if (count > 1 && name.find(arguments[1]) == name.npos) continue;
    ++ran;
    failed += !lagwise::testing::run(name, body);
  }
  return ran > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
