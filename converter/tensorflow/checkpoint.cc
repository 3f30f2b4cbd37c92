#include "converter/tensorflow/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "converter/tensorflow/sorted_table.h"
#include "converter/tensorflow/source_file.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

template <typename Message>
Message parse_record(const Buffer& bytes) {
  const google::protobuf::LogSilencer quiet;
  Message message;
  require(bytes.size() <= INT32_MAX &&
              message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
          "a record is damaged");
  return message;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> files(fs::directory_iterator(folder.empty() ? "." : folder, ignored), {});
  std::ranges::sort(files);
  return files;
}

// A V1 checkpoint is the file `prefix`, or shards such as prefix-00000-of-00002.
std::vector<fs::path> slice_files(const fs::path& prefix) {
  if (is_file(prefix)) return {prefix};
  std::vector<fs::path> files = files_in(prefix.parent_path());
  std::erase_if(files, [&](const fs::path& file) {
    const std::string name = file.filename();
    const std::string stem = prefix.filename();
    return !name.starts_with(stem) ||
           !matches_pattern(name.substr(stem.size()), "-[0-9][0-9][0-9][0-9][0-9]-of-*[0-9]");
  });
  return files;
}

bool is_prefix(const std::string& path) {
  return is_file(path + ".index") || !slice_files(path).empty();
}

// An absolute path may be another machine's, or that of the folder that this one is a copy of.
std::string find_recorded(const fs::path& folder, const std::string& recorded) {
  const fs::path as_written = folder / recorded;
  const fs::path by_name = folder / recorded.substr(recorded.find_last_of("/\\") + 1);
  if (fs::path(recorded).is_relative() && is_prefix(as_written)) return as_written;
  if (is_prefix(by_name)) return by_name;
  require(is_prefix(as_written),
          "{} names the checkpoint {}, which is absent. Copy its files into the folder, or name "
          "another checkpoint by its prefix",
          (folder / "checkpoint").string(), recorded);
  return as_written;
}

std::optional<std::string> find_in_folder(const fs::path& folder) {
  if (is_file(folder / "checkpoint")) {
    tf::CheckpointState state;
    with_context((folder / "checkpoint").string(),
                 [&] { parse_text(map_file(folder / "checkpoint").text(), state); });
    const std::string& recorded = state.model_checkpoint_path();
    if (!recorded.empty()) return find_recorded(folder, recorded);
  }
  if (is_prefix(folder / "variables/variables")) return folder / "variables/variables";
  std::vector<std::string> prefixes;
  for (fs::path file : files_in(folder)) {
    if (file.extension() == ".index") prefixes.push_back(file.replace_extension());
  }
  require(prefixes.size() <= 1, "{} holds several checkpoints. Name one of {}", folder.string(),
          join(prefixes, ", ", 5));
  return prefixes.empty() ? std::nullopt : std::optional(prefixes[0]);
}

Region to_region(const tf::TensorSlice& slice) {
  Region region;
  for (const auto& extent : slice.extent()) {
    region.start.push_back(to_dimension(extent.start()));
    region.size.push_back(
        extent.has_length() && extent.length() >= 0 ? to_dimension(extent.length()) : kDynamic);
  }
  return region;
}

// Makes every size explicit, and checks that the region lies within `shape`.
Region resolved(Region region, const Shape& shape) {
  if (region.size.empty()) return {Shape(shape.size(), 0), shape};
  require(region.size.size() == shape.size(), "a part has the wrong rank");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (region.size[axis] == kDynamic) region.size[axis] = shape[axis];
    require(int64_t{region.start[axis]} + region.size[axis] <= shape[axis],
            "a part lies outside the shape {}", to_string(shape));
  }
  return region;
}

StridedCopy::View view_of(const Region& region, const Shape& shape) {
  StridedCopy::View view{strides_of(shape)};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    view.offset += region.start[axis] * view.strides[axis];
  return view;
}

// A number in the order-preserving code of slice keys: its length in unary, then its bits.
std::string ordered_code(int64_t value) {
  if (value < 0) return "\x7f";  // only -1 occurs, for a whole axis
  const auto magnitude = static_cast<uint64_t>(value);
  const size_t length = std::bit_width(magnitude) / 7 + 1;
  const uint64_t code = magnitude | (((uint64_t{1} << length) - 1) << (7 * length));
  std::string bytes;
  for (size_t i = length; i-- > 0;) bytes += static_cast<char>(code >> (8 * i));
  return bytes;
}

// The key under which a V2 index lists one part of a partitioned variable.
std::string slice_key(const std::string& name, const Region& region) {
  std::string key =
      std::string(1, 0) + name + std::string{0, 1, 1, static_cast<char>(region.size.size())};
  for (size_t axis = 0; axis < region.size.size(); ++axis)
    key += ordered_code(region.start[axis]) + ordered_code(region.size[axis]);
  return key;
}

// A scalar string is stored as its length, a checksum of that, and its bytes.
std::map<std::string, std::string> read_object_keys(const Buffer& stored) {
  google::protobuf::io::CodedInputStream stream(
      stored.as<uint8_t>().data(), static_cast<int>(std::min<size_t>(stored.size(), 16)));
  uint64_t length = 0;
  require(stream.ReadVarint64(&length), "its object graph is damaged");
  const auto graph = parse_record<tf::ObjectGraph>(
      stored.slice(stream.CurrentPosition() + sizeof(uint32_t), length));
  std::map<std::string, std::string> keys;
  for (const auto& object : graph.nodes()) {
    for (const auto& value : object.attributes()) {
      // Two variables of one name cannot be told apart, so neither gets a key.
      if (!keys.try_emplace(value.full_name(), value.checkpoint_key()).second)
        keys[value.full_name()].clear();
    }
  }
  return keys;
}

}  // namespace

std::optional<std::string> find_checkpoint(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored) && !is_file(path + ".index"))
    return find_in_folder(path);
  const fs::path file = path;
  if (file.filename() == "checkpoint" && !is_file(path + ".index"))
    return find_in_folder(file.parent_path());
  const std::string extension = file.extension();
  const bool is_member =
      extension == ".index" || extension == ".meta" || extension.starts_with(".data-");
  const std::string prefix = is_member ? path.substr(0, path.size() - extension.size()) : path;
  return is_prefix(prefix) ? std::optional(prefix) : std::nullopt;
}

Checkpoint Checkpoint::open(const std::string& path) {
  const std::optional<std::string> prefix = find_checkpoint(path);
  require(prefix.has_value(),
          "there is no checkpoint at {}. Pass --checkpoint with its prefix, such as "
          "model.ckpt-1000, or its folder",
          path);
  const auto map_named = [](const std::string& file) {
    return with_context(file, [&] { return map_file(file); });
  };
  try {
    if (is_file(*prefix + ".index")) {
      return from_bundle(map_named(*prefix + ".index"), [=](int shard, int count) {
        return map_named(fmt::format("{}.data-{:05}-of-{:05}", *prefix, shard, count));
      });
    }
    std::vector<Buffer> files;
    for (const fs::path& file : slice_files(*prefix)) files.push_back(map_named(file));
    return from_slice_files(files);
  } catch (const Error& error) {
    fail("cannot read the checkpoint {}: {}. Copy all of its files again", *prefix, error.what());
  }
}

Checkpoint Checkpoint::from_bundle(const Buffer& index,
                                   const std::function<Buffer(int, int)>& shard) {
  const auto records = read_sorted_table(index);
  require(!records.empty() && records[0].first.empty(), "its index has no header");
  const auto header = parse_record<tf::BundleHeader>(records[0].second);
  require(!header.big_endian(), "it was written by a big-endian machine");
  std::map<std::string, tf::BundleEntry> entries;
  for (const auto& [key, value] : std::span(records).subspan(1))
    entries[key] = parse_record<tf::BundleEntry>(value);

  // Each read maps its shard anew, so that the pages go once the values are copied.
  const auto bytes_of = [shard, count = header.num_shards()](const tf::BundleEntry& entry) {
    return shard(entry.shard_id(), count).slice(entry.offset(), entry.size());
  };
  const auto loader = [&](const tf::BundleEntry& entry) {
    return [=] {
      Buffer bytes = bytes_of(entry);
      require(has_checksum(bytes, entry.crc32c()),
              "its checksum does not match: the data file is damaged. Copy it again");
      return bytes;
    };
  };
  Checkpoint checkpoint;
  for (const auto& [key, entry] : entries) {
    if (key == kObjectGraphKey) checkpoint.object_keys_ = read_object_keys(bytes_of(entry));
    if (key == kObjectGraphKey || key.starts_with('\0')) continue;
    Variable& variable = checkpoint.variables_[key] = {entry.dtype(), entry.shape()};
    if (entry.slices().empty()) variable.parts.push_back({{}, loader(entry)});
    for (const tf::TensorSlice& slice : entry.slices()) {
      const auto part = entries.find(slice_key(key, to_region(slice)));
      require(part != entries.end(), "a part of '{}' is missing", key);
      variable.parts.push_back({to_region(slice), loader(part->second)});
    }
  }
  return checkpoint;
}

Checkpoint Checkpoint::from_slice_files(const std::vector<Buffer>& files) {
  Checkpoint checkpoint;
  for (const Buffer& file : files) {
    for (const auto& [key, bytes] : read_sorted_table(file)) {
      const auto record = parse_record<tf::SavedSlices>(bytes);
      for (const auto& listed : record.meta().tensor())
        checkpoint.variables_.try_emplace(listed.name(), Variable{listed.type(), listed.shape()});
      if (!record.has_data()) continue;
      const auto variable = checkpoint.variables_.find(record.data().name());
      require(variable != checkpoint.variables_.end(), "'{}' has values but is not listed",
              record.data().name());
      const Region region = to_region(record.data().slice());
      variable->second.parts.push_back(
          {region,
           [region, stored = bytes, type = variable->second.type, shape = variable->second.shape] {
             auto slices = parse_record<tf::SavedSlices>(stored);
             tf::Tensor& tensor = *slices.mutable_data()->mutable_data();
             tensor.set_dtype(type);
             set_shape(*tensor.mutable_tensor_shape(),
                       resolved(region, to_shape(shape).value_or(Shape())).size);
             return take_values(tensor).data;
           }});
    }
  }
  return checkpoint;
}

std::vector<std::string> Checkpoint::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, variable] : variables_) keys.push_back(key);
  return keys;
}

std::optional<std::string> Checkpoint::object_key(const std::string& name) const {
  const auto found = object_keys_.find(name);
  return found != object_keys_.end() && contains(found->second) ? std::optional(found->second)
                                                                : std::nullopt;
}

std::vector<Region> Checkpoint::parts(const std::string& key) const {
  std::vector<Region> regions;
  for (const Part& part : variables_.at(key).parts) regions.push_back(part.region);
  std::ranges::sort(regions, {}, &Region::start);
  return regions;
}

Array Checkpoint::read(const std::string& key) const {
  const Variable& variable = variables_.at(key);
  const DataType type = stored_type(variable.type);
  require(type != DataType::kString, "it holds strings. Make it a constant, or bind it with --set");
  const Shape shape = to_shape(variable.shape).value_or(Shape{kDynamic});
  AlignedBytes whole(byte_count(type, shape));
  size_t covered = 0;
  for (const Part& part : variable.parts) {
    const Region region = resolved(part.region, shape);
    const Buffer bytes = part.load();
    require(bytes.size() == byte_count(type, region.size), "it has {} bytes for shape {}",
            bytes.size(), to_string(region.size));
    StridedCopy(region.size, size_of(type), {strides_of(region.size)}, view_of(region, shape))(
        bytes.data(), whole.data());
    covered += bytes.size();
  }
  require(covered == whole.size(), "parts of it are missing. Copy all of the checkpoint's shards");
  return {type, shape, std::move(whole).freeze()};
}

Array Checkpoint::read(const std::string& key, const Region& wanted) const {
  Array whole = read(key);
  const Region region = resolved(wanted, whole.shape);
  if (region.size == whole.shape) return whole;
  AlignedBytes part(byte_count(whole.type, region.size));
  StridedCopy(region.size, size_of(whole.type), view_of(region, whole.shape),
              {strides_of(region.size)})(whole.data.data(), part.data());
  return {whole.type, region.size, std::move(part).freeze()};
}

}  // namespace pare
