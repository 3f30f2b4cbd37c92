#include "training/data/image_set.h"

#include <strings.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// An uncompressed image with as many pixels as `Image` takes.
constexpr size_t kMostImageBytes = size_t{1} << 30;

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) {
    return name.size() >= end.size() &&
           strncasecmp(&name[name.size() - end.size()], end.data(), end.size()) == 0;
  });
}

bool is_hidden(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

class Listing {
 public:
  void add_file(const std::string& path) {
    if (has_image_extension(path)) images_.push_back(path);
    if (ends_with_any(path, {".gif", ".webp", ".tif", ".tiff", ".heic", ".avif"}))
      other_formats_.push_back(path);
  }

  void add_folder(const fs::path& folder, const std::string& prefix) {
    if (!visited_.insert(fs::canonical(folder)).second) return;
    const std::set<fs::path> entries(fs::directory_iterator(folder), {});
    for (const fs::path& entry : entries) {
      const std::string name = entry.filename();
      if (is_hidden(name)) continue;
      if (std::error_code ignored; fs::is_directory(entry, ignored)) {
        add_folder(entry, prefix + name + "/");
      } else {
        add_file(prefix + name);
      }
    }
  }

  std::vector<std::string> sorted_images(const std::string& source) {
    if (!other_formats_.empty()) {
      log_warning("{}: only JPEG, PNG and BMP images are read, so these are left out: {}", source,
                  join(other_formats_, ", ", 3));
    }
    require(!images_.empty(),
            "it holds no JPEG, PNG or BMP image. Give a folder or zip file that does, or an .npy, "
            ".npz or IDX file");
    std::ranges::sort(images_);
    return images_;
  }

 private:
  std::vector<std::string> images_;
  std::vector<std::string> other_formats_;
  // So that a link to a folder above does not lead round in circles.
  std::set<fs::path> visited_;
};

}  // namespace

bool has_image_extension(std::string_view name) {
  return ends_with_any(name, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp"});
}

ImageSet::ImageSet(std::string folder, std::vector<std::string> files)
    : folder_(std::move(folder)) {
  std::error_code ignored;
  const fs::path absolute = (fs::current_path(ignored) / folder_ / "").lexically_normal();
  paths_ = {absolute.parent_path(), std::move(files)};
}

ImageSet ImageSet::in_folder(const std::string& path) {
  Listing listing;
  try {
    listing.add_folder(path, "");
  } catch (const fs::filesystem_error& error) {
    fail("cannot list {}: {}", error.path1().string(), error.code().message());
  }
  ImageSet images(path, listing.sorted_images(path));
  images.stamp_files();
  return images;
}

ImageSet ImageSet::in_zip(const std::string& path, const std::vector<ZipMember>& members) {
  Listing listing;
  std::map<std::string, ZipMember> by_path;
  for (const ZipMember& member : members) {
    require(member.name.size() <= PATH_MAX, "a name in it is longer than any path. Pack it again");
    // Some Windows programs write backslashes.
    const std::string name =
        fs::path(replaced(member.name, "\\", "/")).lexically_normal().relative_path();
    if (std::ranges::any_of(split(name, '/'), is_hidden)) continue;
    if (by_path.insert_or_assign(name, member).second) listing.add_file(name);
  }
  ImageSet images(path, listing.sorted_images(path));
  // Labels speak of the folder that the file unpacks to.
  images.paths_.folder = fs::path(images.paths_.folder).replace_extension();
  for (const std::string& name : images.paths_.files) images.members_.push_back(by_path[name]);
  return images;
}

ImageSet ImageSet::of_one(const std::string& path) {
  ImageSet images(fs::path(path).parent_path(), {fs::path(path).filename()});
  images.stamp_files();
  return images;
}

void ImageSet::stamp_files() {
  for (size_t i = 0; i < size(); ++i) stamps_.push_back(FileStamp::of(name(i)));
}

std::string ImageSet::name(size_t index) const { return fs::path(folder_) / paths_.files[index]; }

Image ImageSet::read(size_t index) const {
  if (members_.empty() && FileStamp::of(name(index)) != stamps_[index])
    fail("it was changed or removed during the run. Run the command again");
  try {
    return decode_image(members_.empty()
                            ? read_file(name(index), kMostImageBytes)
                            : Unpacker::of(members_[index]).to_memory(kMostImageBytes));
  } catch (const Error& error) {
    fail("{}. Replace or remove this sample", error.what());
  }
}

}  // namespace pare
