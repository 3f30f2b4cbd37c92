#pragma once

#include <cstddef>

namespace pare {

// What Pare needs of MPI. A module that is built only where MPI is found provides it, so that the
// program itself starts without that library. A failed call ends all ranks.
struct TeamCalls {
  void (*join)(int& rank, int& size);
  void (*sum)(float* values, size_t count);
  // From rank 0 to all others.
  void (*broadcast)(std::byte* bytes, size_t count);
  void (*leave)();
};

// The name of the module's one symbol, a TeamCalls.
inline constexpr const char* kTeamCallsSymbol = "pare_team_calls";

}  // namespace pare
