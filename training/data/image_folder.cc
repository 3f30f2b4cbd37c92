#include "training/data/image_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

bool ends_with_any(const std::string& name, std::initializer_list<std::string_view> endings) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(endings, [&](std::string_view end) { return lower.ends_with(end); });
}

struct Listing {
  std::vector<std::string> images;
  std::vector<std::string> other_formats;
  // So that a link to a folder above does not lead round in circles.
  std::set<fs::path> visited;

  void add(const fs::path& folder, const std::string& prefix) {
    if (!visited.insert(fs::canonical(folder)).second) return;
    const std::set<fs::path> entries(fs::directory_iterator(folder), {});
    for (const fs::path& entry : entries) {
      const std::string name = entry.filename();
      if (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir") continue;
      if (std::error_code ignored; fs::is_directory(entry, ignored)) {
        add(entry, prefix + name + "/");
      } else if (has_image_extension(name)) {
        images.push_back(prefix + name);
      } else if (ends_with_any(name, {".gif", ".webp", ".tif", ".tiff", ".heic", ".avif"})) {
        other_formats.push_back(prefix + name);
      }
    }
  }
};

}  // namespace

bool has_image_extension(const std::string& name) {
  return ends_with_any(name, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp"});
}

std::vector<std::string> list_images(const std::string& folder) {
  Listing listing;
  try {
    listing.add(folder, "");
  } catch (const fs::filesystem_error& error) {
    fail("cannot list {}: {}", error.path1().string(), error.code().message());
  }
  if (!listing.other_formats.empty()) {
    log_warning("{}: only JPEG, PNG and BMP images are read, so these are left out: {}", folder,
                join(listing.other_formats, ", ", 3));
  }
  require(!listing.images.empty(),
          "this folder has no JPEG, PNG or BMP image. Give one that has, or an .npy, .npz or IDX "
          "file");
  std::ranges::sort(listing.images);
  return listing.images;
}

}  // namespace pare
