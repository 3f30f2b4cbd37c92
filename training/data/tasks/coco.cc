#include "training/data/tasks/coco.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "training/data/plain_text.h"

namespace pare {
namespace {

using Json = nlohmann::json;

const Json& member(const Json& entry, const char* key, const char* owner) {
  require(entry.is_object() && entry.contains(key),
          "{} has no \"{}\". Give the boxes in COCO's format for object detection", owner, key);
  return entry[key];
}

const Json& list_in(const Json& entry, const char* key, const char* owner) {
  const Json& list = member(entry, key, owner);
  require(list.is_array(), "\"{}\" of {} is not a list", key, owner);
  return list;
}

double number_of(const Json& value, const char* key) {
  constexpr double kLargest = 1e9;
  require(value.is_number() && std::abs(value.get<double>()) <= kLargest,
          "a value of \"{}\" is not a number up to {:g}", key, kLargest);
  return value.get<double>();
}

int32_t category_in(const Json& entry, const char* key, const char* owner) {
  const double id = number_of(member(entry, key, owner), key);
  require(id == std::floor(id), "a value of \"{}\" is not a whole number", key);
  return static_cast<int32_t>(id);
}

// An image's id is a number or a string.
const Json& image_id_in(const Json& entry, const char* key, const char* owner) {
  const Json& id = member(entry, key, owner);
  require(id.is_number() || id.is_string(), "a value of \"{}\" is neither a number nor a string",
          key);
  return id;
}

struct Entry {
  // Absent for another image.
  std::optional<size_t> file;
  double width = 0;
  double height = 0;
};

std::map<Json, Entry> match_images(const Json& root, const ImagePaths& images) {
  const FileIndex index(images);
  std::map<Json, Entry> entries;
  std::set<size_t> matched;
  for (const Json& image : list_in(root, "images", "it")) {
    const Json& name = member(image, "file_name", "an image");
    require(name.is_string(), "a value of \"file_name\" is not a string");
    const auto [place, is_new] = entries.try_emplace(image_id_in(image, "id", "an image"));
    require(is_new, "two images have the id {}", place->first.dump());
    const std::optional<FileIndex::Match> match = index.find(name.get<std::string>());
    if (!match) continue;
    require(match->file != FileIndex::kAmbiguous && matched.insert(match->file).second,
            "'{}' does not name one image of its own. Give the path below the data folder",
            name.get<std::string>());
    place->second = {match->file, number_of(member(image, "width", "an image"), "width"),
                     number_of(member(image, "height", "an image"), "height")};
    require(place->second.width >= 1 && place->second.height >= 1,
            "the size of '{}' is not positive", name.get<std::string>());
  }
  for (size_t i = 0; i < images.files.size(); ++i)
    require(matched.contains(i), "it has no entry for '{}'. Add one, or move the image away",
            images.files[i]);
  return entries;
}

Box box_of(const Json& object, const Entry& image) {
  const Json& sides = list_in(object, "bbox", "an annotation");
  require(sides.size() == 4, "a \"bbox\" has {} numbers, not x, y, width and height", sides.size());
  const auto side = [&](size_t i) {
    return number_of(sides[i], "bbox") / (i % 2 == 0 ? image.width : image.height);
  };
  const bool is_crowd =
      object.contains("iscrowd") && (object["iscrowd"] == 1 || object["iscrowd"] == true);
  return {side(0), side(1), side(2), side(3), category_in(object, "category_id", "an annotation"),
          1,       is_crowd};
}

}  // namespace

CocoFile CocoFile::parse(const Buffer& file, const ImagePaths& images) {
  require(file.size() <= kMostBytes, "it may take {} bytes. Keep only the entries of these images",
          kMostBytes);
  const Json root = Json::parse(decode_text(file), nullptr, false);
  require(!root.is_discarded(), "it is not valid JSON. --metric map takes a file in COCO's format");
  CocoFile result{std::vector<Annotation>(images.files.size())};
  const std::map<Json, Entry> entries = match_images(root, images);
  int64_t rank = 0;
  for (const auto& [id, image] : entries) {
    if (image.file) result.annotations[*image.file].image_id = rank++;
  }
  std::set<int32_t> categories;
  for (const Json& category : list_in(root, "categories", "it"))
    categories.insert(category_in(category, "id", "a category"));
  result.category_ids.assign(categories.begin(), categories.end());
  for (const Json& object : list_in(root, "annotations", "it")) {
    const auto image = entries.find(image_id_in(object, "image_id", "an annotation"));
    if (image == entries.end() || !image->second.file) continue;
    const Box box = box_of(object, image->second);
    require(categories.contains(box.category), "the category {} is not among its \"categories\"",
            box.category);
    result.annotations[*image->second.file].boxes.push_back(box);
  }
  return result;
}

}  // namespace pare
