#include "training/team/team.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "training/team/calls.h"

namespace pare {
namespace {

// Open MPI tells each process these before it starts.
bool launcher_says_other_than(const char* variable, std::string_view usual) {
  const char* value = std::getenv(variable);
  return value != nullptr && value != usual;
}

// The module is beside the program in the build folder, and among the libraries once installed.
const TeamCalls* load_module() {
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::string reason = "this build has no MPI";
  for (const char* place : {".", PARE_LIBRARIES_FROM_PROGRAM}) {
    const std::filesystem::path path = folder / place / "libpare_mpi.so";
    if (!std::filesystem::exists(path)) continue;
    if (void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL))
      return static_cast<const TeamCalls*>(dlsym(module, kTeamCallsSymbol));
    reason = dlerror();
  }
  fail("it cannot be trained under mpirun, as {}. Install libopenmpi-dev and build Pare again",
       reason);
}

}  // namespace

Team Team::join() {
  static bool has_joined = false;
  Team team;
  if (!is_launched() || std::exchange(has_joined, true)) return team;
  team.calls_ = load_module();
  team.calls_->join(team.rank_, team.size_);
  log_info("training on {} ranks", team.size_);
  return team;
}

bool Team::is_launched() { return launcher_says_other_than("OMPI_COMM_WORLD_SIZE", "1"); }

bool Team::was_started_to_follow() { return launcher_says_other_than("OMPI_COMM_WORLD_RANK", "0"); }

// Each exchange makes the ranks wait for each other, so small parts travel together (gradient
// bucketing: Li et al., 2020).
void Team::sum(const std::vector<std::span<float>>& parts) {
  constexpr size_t kSmallPart = size_t{1} << 18;
  if (calls_ == nullptr) return;
  bucket_.clear();
  for (const std::span<float> part : parts) {
    if (part.size() < kSmallPart) {
      bucket_.insert(bucket_.end(), part.begin(), part.end());
    } else {
      calls_->sum(part.data(), part.size());
    }
  }
  calls_->sum(bucket_.data(), bucket_.size());
  const float* next = bucket_.data();
  for (const std::span<float> part : parts) {
    if (part.size() >= kSmallPart) continue;
    std::copy_n(next, part.size(), part.begin());
    next += part.size();
  }
}

void Team::follow_leader(std::span<std::byte> bytes) const {
  if (calls_ != nullptr) calls_->broadcast(bytes.data(), bytes.size());
}

void Team::disband() const {
  if (calls_ != nullptr) calls_->leave();
  if (!leads()) throw Dismissed();
}

}  // namespace pare
