#include <cstdlib>
#include <new>

#include "support/check.hpp"

namespace {
thread_local lagwise::Index allocations = 0;
}

lagwise::Index lagwise::testing::allocations_in(const std::function<void()>& body) {
  const Index before = allocations;
  body();
  return allocations - before;
}

#ifdef __linux__
extern "C" {
void* __real_malloc(size_t);
void* __real_calloc(size_t, size_t);
void* __real_realloc(void*, size_t);
void* __wrap_malloc(size_t size) { return ++allocations, __real_malloc(size); }
void* __wrap_calloc(size_t count, size_t size) { return ++allocations, __real_calloc(count, size); }
void* __wrap_realloc(void* old, size_t size) { return ++allocations, __real_realloc(old, size); }
}
#endif

void* operator new(size_t size) {
  ++allocations;
  if (void* const memory = std::malloc(size ? size : 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
