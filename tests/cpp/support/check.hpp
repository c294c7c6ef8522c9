#pragma once

#include <functional>
#include <string>

#include "mcmc/random.hpp"

/// A failed check is reported and the test goes on. A test that makes no check fails.
namespace lagwise::testing {

struct Test {
  Test(const char* name, void (*body)(Random& random));
};

struct Place {
  const char* expression;
  const char* file;
  int line;
};

void check(Place place, bool passed, const std::string& detail = "");

/// Within `tolerance` times the largest expected magnitude, or times 1 if that is more.
void check_close(Place place, double actual, double expected, double tolerance);
void check_close(Place place, const Matrix& actual, const Matrix& expected, double tolerance);

/// Runs `body` and returns the message of the standard exception that it threw, if any.
std::string thrown_by(const std::function<void()>& body);

/// How often this thread allocated while running `body`.
Index allocations_in(const std::function<void()>& body);

Matrix normal_matrix(Index rows, Index columns, Random& random);
Vector normal_vector(Index size, Random& random);

/// By central differences, good to about 1e-7.
Vector numerical_gradient(const std::function<double(const Vector&)>& function, Vector position);

}  // namespace lagwise::testing

/// The body gets `random`, seeded by the test's name and the variable LAGWISE_TEST_SEED.
#define TEST(name)                                                        \
  static void test_##name(::lagwise::Random& random);                     \
  static const ::lagwise::testing::Test entry_##name(#name, test_##name); \
  static void test_##name([[maybe_unused]] ::lagwise::Random& random)

#define LAGWISE_PLACE(...) \
  ::lagwise::testing::Place { #__VA_ARGS__, __FILE__, __LINE__ }
#define CHECK(...) ::lagwise::testing::check(LAGWISE_PLACE(__VA_ARGS__), __VA_ARGS__)
#define CHECK_CLOSE(...) ::lagwise::testing::check_close(LAGWISE_PLACE(__VA_ARGS__), __VA_ARGS__)
#define CHECK_THROWS(words, ...)                                                               \
  do {                                                                                         \
    const std::string thrown_ = ::lagwise::testing::thrown_by([&] { __VA_ARGS__; });           \
    ::lagwise::testing::check(LAGWISE_PLACE(__VA_ARGS__), thrown_.find(words) != thrown_.npos, \
                              "threw \"" + thrown_ + "\"");                                    \
  } while (false)
