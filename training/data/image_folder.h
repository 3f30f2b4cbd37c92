#pragma once

#include <string>
#include <vector>

namespace pare {

bool has_image_extension(const std::string& name);

// The images in and below a folder, as sorted paths relative to it. Hidden files and folders are
// passed over, and links are followed. Fails if there are none.
std::vector<std::string> list_images(const std::string& folder);

}  // namespace pare
