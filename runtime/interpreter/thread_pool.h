#pragma once

#include <pthreadpool.h>

#include <cstddef>

namespace pare {

// The threads that all of an interpreter's backends share.
class ThreadPool {
 public:
  // With one thread, none is started and work runs on the caller.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  static void require_count(int threads);

  int threads() const { return threads_; }
  // Null for one thread, and in a child of `fork`, which has none of the others.
  pthreadpool_t handle() const;

  // Calls task(i) for each i below `count`, and waits. `task` must not throw.
  // `flags` are pthreadpool's.
  template <typename Task>
  void for_each(size_t count, Task task, uint32_t flags = 0) const {
    const auto call = [](void* closure, size_t i) { (*static_cast<Task*>(closure))(i); };
    pthreadpool_parallelize_1d(handle(), call, &task, count, flags);
  }

 private:
  int threads_;
  int generation_;
  pthreadpool_t pool_ = nullptr;
};

}  // namespace pare
