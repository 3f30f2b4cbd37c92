#include "training/data/parallel.h"

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/base/error.h"

namespace pare {

void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& task) {
  std::atomic<size_t> end = count;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&](int worker) {
    for (size_t index = worker; index < end; index += threads) {
      try {
        task(index, worker);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        if (index >= end) return;
        end = index;
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> others;
    try {
      for (int worker = 1; worker < threads && std::cmp_less(worker, count); ++worker)
        others.emplace_back(work, worker);
    } catch (const std::system_error&) {
      end = 0;
      others.clear();
      fail("cannot start {} threads. Ask for fewer with --threads", threads);
    }
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pare
