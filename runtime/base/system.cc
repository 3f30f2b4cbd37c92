#include "runtime/base/system.h"

#ifdef __linux__
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <memory>
#include <vector>
#endif

namespace pare {

#ifdef __linux__

void advise_huge_pages(void* start, size_t bytes) {
  if (std::align(kHugePage, kHugePage, start, bytes))
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void populate_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  static const size_t page = sysconf(_SC_PAGESIZE);
  if (std::align(page, page, start, bytes))
    madvise(start, bytes / page * page, MADV_POPULATE_WRITE);
#endif
}

size_t first_cache_bytes() {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  return std::max(sysconf(_SC_LEVEL1_DCACHE_SIZE), 0L);
#else
  return 0;
#endif
}

bool has_arm_dot_product() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

// The threads allocate nothing, as std::thread's do, which would leave each with a heap of its own.
bool can_start_threads(int count) {
  std::latch all_tried(1);
  const auto wait = [](void* latch) -> void* {
    static_cast<std::latch*>(latch)->wait();
    return nullptr;
  };
  std::vector<pthread_t> threads(count);
  int started = 0;
  while (started < count && pthread_create(&threads[started], nullptr, wait, &all_tried) == 0)
    ++started;
  all_tried.count_down();
  for (int i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
  return started == count;
}

int fork_generation() {
  static int generation = 0;  // it changes only while a child has one thread
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

#else

void advise_huge_pages(void* /*start*/, size_t /*bytes*/) {}

void populate_pages(void* /*start*/, size_t /*bytes*/) {}

size_t first_cache_bytes() { return 0; }

// Apple's compilers assume it, since every Mac has it.
bool has_arm_dot_product() {
#ifdef __ARM_FEATURE_DOTPROD
  return true;
#else
  return false;
#endif
}

bool can_start_threads(int /*count*/) { return true; }

int fork_generation() { return 0; }

#endif

}  // namespace pare
