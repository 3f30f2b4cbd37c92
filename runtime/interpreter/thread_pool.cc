#include "runtime/interpreter/thread_pool.h"

#include "runtime/base/error.h"
#include "runtime/base/system.h"

namespace pare {

void ThreadPool::require_count(int threads) {
  constexpr int kMostThreads = 256;
  require(threads >= 1 && threads <= kMostThreads, "cannot use {} threads. Choose 1 to {}", threads,
          kMostThreads);
}

ThreadPool::ThreadPool(int threads) : threads_(threads), generation_(fork_generation()) {
  require_count(threads);
  if (threads == 1) return;
  // pthreadpool does not notice when a thread fails to start, and waits for it for ever.
  // The pool starts one fewer, since the caller works too. That leaves room for its own tables.
  if (can_start_threads(threads)) pool_ = pthreadpool_create(threads);
  require(pool_ != nullptr, "cannot start {} threads. Ask for fewer", threads);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(handle()); }

pthreadpool_t ThreadPool::handle() const {
  return fork_generation() == generation_ ? pool_ : nullptr;
}

}  // namespace pare
