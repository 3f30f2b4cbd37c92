#pragma once

#include "tools/html/command_pages.h"
#include "tools/search/compress.h"

namespace pare {

// Plots each trial's size and speed against its loss. `path` is where the result is to go.
Page compress_page(const ModelFile& source, const std::string& path, const Compression& result);

}  // namespace pare
