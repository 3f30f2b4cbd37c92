#include "runtime/interpreter/thread_pool.h"

#include <pthread.h>

#include <latch>
#include <vector>

#include "runtime/base/error.h"

namespace pare {
namespace {

// pthreadpool does not notice when a thread fails to start, and waits for it for ever. So as many
// are tried first. They allocate nothing, which would leave each with a heap of its own.
bool can_start(int count) {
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

}  // namespace

void ThreadPool::require_count(int threads) {
  constexpr int kMostThreads = 256;
  require(threads >= 1 && threads <= kMostThreads, "cannot use {} threads. Choose 1 to {}", threads,
          kMostThreads);
}

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  require_count(threads);
  if (threads == 1) return;
  // The pool starts one fewer, since the caller works too. That leaves room for its own tables.
  if (can_start(threads)) pool_ = pthreadpool_create(threads);
  require(pool_ != nullptr, "cannot start {} threads. Ask for fewer", threads);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(pool_); }

}  // namespace pare
