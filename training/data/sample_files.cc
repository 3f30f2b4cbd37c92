#include "training/data/sample_files.h"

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
constexpr size_t kMostFileBytes = size_t{1} << 30;

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) {
    return name.size() >= end.size() &&
           strncasecmp(&name[name.size() - end.size()], end.data(), end.size()) == 0;
  });
}

bool is_hidden(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

bool has_image_extension(std::string_view name) {
  return ends_with_any(name, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp"});
}

bool has_wav_extension(std::string_view name) { return ends_with_any(name, {".wav", ".wave"}); }

class Listing {
 public:
  explicit Listing(bool may_be_sound) : may_be_sound_(may_be_sound) {}

  void add_file(const std::string& path) {
    if (has_image_extension(path)) images_.push_back(path);
    if (has_wav_extension(path)) sounds_.push_back(path);
    if (ends_with_any(path, {".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff"}))
      other_sounds_.push_back(path);
    if (ends_with_any(path, {".gif", ".webp", ".tif", ".tiff", ".heic", ".avif"}))
      other_images_.push_back(path);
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

  bool has_sounds() const {
    return images_.empty() ? may_be_sound_ || !sounds_.empty()
                           : may_be_sound_ && sounds_.size() >= images_.size();
  }

  std::vector<std::string> sorted_files(const std::string& source) {
    const auto warn = [&](const std::vector<std::string>& others, const char* formats) {
      if (!others.empty())
        log_warning("{}: only {} are read, so these are left out: {}", source, formats,
                    join(others, ", ", 3));
    };
    if (!has_sounds() || sounds_.empty()) warn(other_images_, "JPEG, PNG and BMP images");
    if (has_sounds()) warn(other_sounds_, "WAV files");
    std::vector<std::string>& files = has_sounds() ? sounds_ : images_;
    require(
        !files.empty(),
        "it holds no JPEG, PNG or BMP image{}. Give a folder or zip file that does, or an .npy, "
        ".npz or IDX file",
        may_be_sound_ ? ", and no WAV file" : "");
    std::ranges::sort(files);
    return files;
  }

 private:
  bool may_be_sound_;
  std::vector<std::string> images_;
  std::vector<std::string> sounds_;
  // In formats that are not read.
  std::vector<std::string> other_images_;
  std::vector<std::string> other_sounds_;
  // So that a link to a folder above does not lead round in circles.
  std::set<fs::path> visited_;
};

}  // namespace

bool has_sample_extension(std::string_view name) {
  return has_image_extension(name) || has_wav_extension(name);
}

SampleFiles::SampleFiles(std::string folder, std::vector<std::string> files, bool are_sounds)
    : folder_(std::move(folder)), are_sounds_(are_sounds) {
  std::error_code ignored;
  const fs::path absolute = (fs::current_path(ignored) / folder_ / "").lexically_normal();
  paths_ = {absolute.parent_path(), std::move(files)};
}

SampleFiles SampleFiles::in_folder(const std::string& path, bool may_be_sound) {
  Listing listing(may_be_sound);
  try {
    listing.add_folder(path, "");
  } catch (const fs::filesystem_error& error) {
    fail("cannot list {}: {}", error.path1().string(), error.code().message());
  }
  SampleFiles files(path, listing.sorted_files(path), listing.has_sounds());
  files.stamp_files();
  return files;
}

SampleFiles SampleFiles::in_zip(const std::string& path, const std::vector<ZipMember>& members,
                                bool may_be_sound) {
  Listing listing(may_be_sound);
  std::map<std::string, ZipMember> by_path;
  for (const ZipMember& member : members) {
    require(member.name.size() <= PATH_MAX, "a name in it is longer than any path. Pack it again");
    // Some Windows programs write backslashes.
    const std::string name =
        fs::path(replaced(member.name, "\\", "/")).lexically_normal().relative_path();
    if (std::ranges::any_of(split(name, '/'), is_hidden)) continue;
    if (by_path.insert_or_assign(name, member).second) listing.add_file(name);
  }
  SampleFiles files(path, listing.sorted_files(path), listing.has_sounds());
  // Labels speak of the folder that the file unpacks to.
  files.paths_.folder = fs::path(files.paths_.folder).replace_extension();
  for (const std::string& name : files.paths_.files) files.members_.push_back(by_path[name]);
  return files;
}

SampleFiles SampleFiles::of_one(const std::string& path, bool is_sound) {
  SampleFiles files(fs::path(path).parent_path(), {fs::path(path).filename()}, is_sound);
  files.stamp_files();
  return files;
}

void SampleFiles::stamp_files() {
  for (size_t i = 0; i < size(); ++i) stamps_.push_back(FileStamp::of(name(i)));
}

std::string SampleFiles::name(size_t index) const {
  return fs::path(folder_) / paths_.files[index];
}

template <typename Sample>
Sample SampleFiles::read(size_t index, Sample (*decode)(const Buffer&)) const {
  if (members_.empty() && FileStamp::of(name(index)) != stamps_[index])
    fail("it was changed or removed during the run. Run the command again");
  try {
    return decode(members_.empty() ? read_file(name(index), kMostFileBytes)
                                   : Unpacker::of(members_[index]).to_memory(kMostFileBytes));
  } catch (const Error& error) {
    fail("{}. Replace or remove this sample", error.what());
  }
}

Image SampleFiles::image(size_t index) const { return read(index, decode_image); }

Sound SampleFiles::sound(size_t index) const { return read(index, decode_wav); }

}  // namespace pare
