#include "training/data/npy.h"

#include <fmt/format.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>

#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"
#include "runtime/ops/strided_loop.h"
#include "training/data/bytes.h"

namespace pare {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kTypeCodes = std::to_array<std::pair<std::string_view, DataType>>({
    {"f4", DataType::kFloat32},
    {"f2", DataType::kFloat16},
    {"f8", DataType::kFloat64},
    {"i1", DataType::kInt8},
    {"i2", DataType::kInt16},
    {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},
    {"u1", DataType::kUInt8},
    {"b1", DataType::kBool},
    {"c8", DataType::kComplex64},
});

std::optional<DataType> idx_type(char code) {
  switch (code) {
    case 0x08:
      return DataType::kUInt8;
    case 0x09:
      return DataType::kInt8;
    case 0x0B:
      return DataType::kInt16;
    case 0x0C:
      return DataType::kInt32;
    case 0x0D:
      return DataType::kFloat32;
    case 0x0E:
      return DataType::kFloat64;
    default:
      return std::nullopt;
  }
}

// The header is a Python dict. Gives what stands between `open` and `close` after a key.
std::string_view field(std::string_view header, std::string_view key, char open,
                       std::string_view close) {
  const size_t name = header.find(fmt::format("'{}'", key));
  const size_t start =
      name == std::string_view::npos ? name : header.find(open, name + key.size() + 2);
  const size_t end =
      start == std::string_view::npos ? start : header.find_first_of(close, start + 1);
  require(end != std::string_view::npos, "its header lacks '{}'. Save it again with numpy.save",
          key);
  return trim(header.substr(start + 1, end - start - 1));
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string& piece : split(text, ',')) {
    const std::string_view digits = trim(piece);
    if (digits.empty()) continue;
    int32_t& size = shape.emplace_back();
    require(std::from_chars(digits.begin(), digits.end(), size).ec == std::errc() && size >= 0 &&
                rank_of(shape) <= limits::kRank,
            "its shape is not valid, or is too large. Save it again with numpy.save");
  }
  return shape;
}

// NumPy's code for the elements, and their bytes.
std::pair<std::string, Buffer> stored_form(const Array& array, const std::string& path) {
  if (array.type == DataType::kString) {
    size_t longest = 1;
    for (const std::string_view text : array.as<std::string_view>())
      longest = std::max(longest, text.size());
    require(longest * array.size() <= limits::kTensorBytes, "{}: the strings would take over 2 GiB",
            path);
    std::string padded;
    for (const std::string_view text : array.as<std::string_view>())
      padded.append(text).append(longest - text.size(), '\0');
    return {fmt::format("|S{}", longest), Buffer::adopt(std::move(padded))};
  }
  const auto* known =
      std::ranges::find(kTypeCodes, array.type, [](const auto& entry) { return entry.second; });
  if (known == kTypeCodes.end())
    fail("{}: {} values cannot be saved as .npy", path, name_of(array.type));
  return {fmt::format("{}{}", size_of(array.type) == 1 ? '|' : '<', known->first), array.data};
}

// `path` is for errors.
std::string npy_file_of(const Array& array, const std::string& path) {
  constexpr size_t kAlignment = 64;
  const auto [code, data] = stored_form(array, path);
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  std::string lead = std::string(kMagic) + std::string{1, 0, 0, 0};
  header.append(kAlignment - 1 - (lead.size() + header.size()) % kAlignment, ' ').push_back('\n');
  const auto length = static_cast<uint16_t>(header.size());
  std::memcpy(&lead[lead.size() - sizeof length], &length, sizeof length);
  return (lead + header).append(data.text());
}

}  // namespace

NpyFile::NpyFile(const Buffer& file) {
  const size_t start = parse_npy_header(file);
  data_ = file.slice(start, data_bytes());
}

NpyFile NpyFile::from_idx(const Buffer& file) {
  NpyFile array;
  const size_t start = array.parse_idx_header(file);
  array.data_ = file.slice(start, array.data_bytes());
  return array;
}

NpyFile::Header NpyFile::read_header(const Buffer& lead) {
  NpyFile array;
  const size_t start = is_idx(lead) ? array.parse_idx_header(lead) : array.parse_npy_header(lead);
  return {array.type_, array.shape_, start + array.data_bytes()};
}

size_t NpyFile::parse_npy_header(const Buffer& file) {
  constexpr size_t kLengthOffset = 8;
  require(is_npy(file), "this is not a NumPy .npy file. Save the array with numpy.save");
  const size_t length_bytes = file.slice(kMagic.size(), 1).text()[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.slice(kLengthOffset, length_bytes).data(), length_bytes);
  const std::string_view header = file.slice(kLengthOffset + length_bytes, length).text();

  const std::string_view code = field(header, "descr", '\'', "'");
  const auto* known = std::ranges::find_if(kTypeCodes, [&](const auto& entry) {
    return code.size() == 3 && code.ends_with(entry.first);
  });
  require(code != "|O",
          "it holds Python objects, as a list of pictures of several sizes does. Give a folder of "
          "images, or stack arrays of one size. For strings, use astype('S') or astype('U')");
  const bool is_text = code.size() > 2 && (code[1] == 'S' || code[1] == 'U');
  if (is_text) {
    letters_ = parse_shape(code.substr(2)).at(0);
    letter_bytes_ = code[1] == 'U' ? sizeof(char32_t) : 1;
    require(letters_ > 0, "its strings have no length. Save it again with numpy.save");
  }
  require(is_text || known != kTypeCodes.end(),
          "its element type '{}' is not supported. Convert the array with astype('float32') or "
          "astype('int32')",
          code);
  type_ = is_text ? DataType::kString : known->second;
  big_endian_ = code[0] == '>';
  column_major_ = field(header, "fortran_order", ':', ",}") == "True";
  shape_ = parse_shape(field(header, "shape", '(', ")"));
  return kLengthOffset + length_bytes + length;
}

size_t NpyFile::parse_idx_header(const Buffer& file) {
  require(is_idx(file), "this is not an IDX file");
  type_ = *idx_type(file.text()[2]);
  big_endian_ = true;
  const size_t rank = read_field<uint8_t>(file, 3);
  for (size_t axis = 0; axis < rank; ++axis)
    shape_.push_back(to_dimension(read_field<uint32_t>(file, 4 + 4 * axis, std::endian::big)));
  return 4 + 4 * rank;
}

bool NpyFile::is_npy(const Buffer& file) { return file.text().starts_with(kMagic); }

bool NpyFile::is_idx(const Buffer& file) {
  const std::string_view lead = file.text();
  return lead.size() >= 4 && lead[0] == 0 && lead[1] == 0 && idx_type(lead[2]) && lead[3] > 0 &&
         lead[3] <= limits::kRank;
}

size_t NpyFile::data_bytes() const {
  if (type_ == DataType::kString) return element_count(shape_) * element_bytes();
  if (shape_.empty()) return size_of(type_);
  return shape_[0] * byte_count(type_, Shape(shape_.begin() + 1, shape_.end()));
}

Array NpyFile::all() const { return read(shape_, 0, 0); }

Array NpyFile::row(int64_t index) const {
  require(!shape_.empty() && index >= 0 && index < shape_[0], "it has no row {}", index);
  return read(Shape(shape_.begin() + 1, shape_.end()), 1, index);
}

Array NpyFile::read(const Shape& region, size_t first_axis, int64_t start) const {
  Strides strides = strides_of(column_major_ ? Shape(shape_.rbegin(), shape_.rend()) : shape_);
  if (column_major_) std::ranges::reverse(strides);
  const StridedCopy::View source{
      Strides(strides.begin() + static_cast<int>(first_axis), strides.end()),
      first_axis > 0 ? start * strides[0] : 0};
  if (type_ == DataType::kString) {
    std::vector<int32_t> all(element_count(shape_));
    std::iota(all.begin(), all.end(), 0);
    AlignedBytes places(byte_count(DataType::kInt32, region));
    StridedCopy(region, sizeof(int32_t), source, {strides_of(region)})(
        reinterpret_cast<const std::byte*>(all.data()), places.data());
    return read_strings({DataType::kInt32, region, std::move(places).freeze()});
  }
  AlignedBytes bytes(byte_count(type_, region));
  StridedCopy(region, size_of(type_), source, {strides_of(region)})(data_.data(), bytes.data());
  const size_t word = type_ == DataType::kComplex64 ? sizeof(float) : size_of(type_);
  for (size_t at = 0; big_endian_ && at < bytes.size(); at += word)
    std::reverse(bytes.data() + at, bytes.data() + at + word);
  for (size_t at = 0; type_ == DataType::kBool && at < bytes.size(); ++at)
    bytes.data()[at] = std::min(bytes.data()[at], std::byte{1});
  return {type_, region, std::move(bytes).freeze()};
}

Array NpyFile::read_strings(const Array& places) const {
  std::vector<std::string> texts;
  for (const int32_t place : places.as<int32_t>()) {
    const std::string_view stored = data_.slice(place * element_bytes(), element_bytes()).text();
    std::string& text = texts.emplace_back(letter_bytes_ == 1 ? stored : "");
    if (letter_bytes_ > 1)
      icu::UnicodeString(stored.data(), to_dimension(std::ssize(stored)),
                         big_endian_ ? "UTF-32BE" : "UTF-32LE")
          .toUTF8String(text);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return Array::of_strings(places.shape, std::vector<std::string_view>(texts.begin(), texts.end()));
}

Array load_npy(const std::string& path) {
  return with_context(path, [&] { return NpyFile(map_file(path)).all(); });
}

void save_npy(const Array& array, const std::string& path) {
  write_file(path, {npy_file_of(array, path)});
}

void save_npz(const std::map<std::string, Array>& arrays, const std::string& path) {
  std::map<std::string, std::string> members;
  for (const auto& [name, array] : arrays) members[name + ".npy"] = npy_file_of(array, path);
  write_file(path, {make_zip(members)});
}

}  // namespace pare
