#include <mpi.h>

#include <algorithm>

#include "training/team/calls.h"

namespace {

// MPI counts in ints.
constexpr size_t kMostAtOnce = size_t{1} << 30;

int next_count(size_t done, size_t count) {
  return static_cast<int>(std::min(kMostAtOnce, count - done));
}

void join(int& rank, int& size) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

void sum(float* values, size_t count) {
  for (size_t done = 0; done < count; done += kMostAtOnce) {
    MPI_Allreduce(MPI_IN_PLACE, values + done, next_count(done, count), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  }
}

void broadcast(std::byte* bytes, size_t count) {
  for (size_t done = 0; done < count; done += kMostAtOnce)
    MPI_Bcast(bytes + done, next_count(done, count), MPI_BYTE, 0, MPI_COMM_WORLD);
}

void leave() { MPI_Finalize(); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const pare::TeamCalls pare_team_calls = {
    join, sum, broadcast, leave};
