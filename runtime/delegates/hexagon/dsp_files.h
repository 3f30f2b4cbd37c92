#pragma once

#include <string>

namespace pare::hexagon {

// The folder of the skels and the emulator: PARE_HEXAGON_DIR, or else one near the executable or
// shared library that holds this code. Fails if there is none.
std::string find_dsp_files();

// Lets FastRPC find skels in `folder`, after any that the user has named.
void add_to_search_path(const std::string& folder);

}  // namespace pare::hexagon
