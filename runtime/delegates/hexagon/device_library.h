#pragma once

namespace pare::hexagon {

// The name by which messages know the CPU side of a device's FastRPC.
inline constexpr const char* kDeviceLibrary = "libcdsprpc.so";

// Loads that library. Gives null if this machine has none, and fails if it has one that does not
// load.
void* load_device_library();

}  // namespace pare::hexagon
