#include "bench/allocations.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local int64_t allocation_count = 0;

}  // namespace

int64_t tilejit::bench::allocations() { return allocation_count; }

void* operator new(size_t bytes) {
  ++allocation_count;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
