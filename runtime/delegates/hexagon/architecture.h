#pragma once

#include <array>
#include <cstdlib>
#include <optional>

#include "runtime/base/error.h"

namespace pare::hexagon {

// Those that have a skel, oldest first, as FastRPC numbers them: v66 is 0x66.
inline constexpr std::array<uint32_t, 4> kArchitectures = {0x60, 0x62, 0x65, 0x66};

inline std::string architecture_name(uint32_t number) { return fmt::format("v{:x}", number); }

// What the emulator is to be, and what a device is taken for if it cannot say.
inline std::optional<uint32_t> architecture_from_environment() {
  const char* name = std::getenv("PARE_HEXAGON_ARCH");
  if (!name || !*name) return std::nullopt;
  for (const uint32_t number : kArchitectures) {
    if (name == architecture_name(number)) return number;
  }
  fail("PARE_HEXAGON_ARCH is '{}'. Set it to v60, v62, v65 or v66", name);
}

}  // namespace pare::hexagon
