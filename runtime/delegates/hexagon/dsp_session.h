#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "runtime/delegates/hexagon/emulator/emulator.h"
#include "runtime/delegates/hexagon/plan.h"

namespace pare::hexagon {

// Memory that the DSP reads and writes without a copy.
struct SharedBuffer {
  std::unique_ptr<uint8_t, void (*)(void*)> memory{nullptr, nullptr};
  size_t size = 0;
};

using SharedSpaces = std::array<SharedBuffer, kSpaceCount>;

// Our skel, opened through FastRPC: on the device's DSP if there is one, or else in the emulator.
class DspSession {
 public:
  // Fails, saying what is missing, if neither can be had.
  DspSession();
  DspSession(const DspSession&) = delete;
  DspSession& operator=(const DspSession&) = delete;
  ~DspSession();

  bool is_emulated() const;
  // Names the architecture, and says whether it is real.
  std::string description() const;

  SharedBuffer allocate(size_t bytes) const;
  // One FastRPC call. The counts are zero on a device.
  EmulatorCounts run(Request request, const SharedSpaces& spaces) const;

 private:
  struct Library;

  std::optional<uint32_t> query_architecture() const;
  void open_skel(const std::string& folder);

  std::unique_ptr<const Library> library_;
  // Absent where neither the firmware nor the user says.
  std::optional<uint32_t> architecture_;
  uint64_t handle_ = 0;
};

}  // namespace pare::hexagon
