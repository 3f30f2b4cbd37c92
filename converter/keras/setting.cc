#include "converter/keras/setting.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "converter/keras/limits.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kNonFinite = "__non_finite__";

// Python writes NaN and Infinity as bare words, which JSON does not allow.
std::string with_non_finite_wrapped(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (size_t at = 0; at < text.size();) {
    size_t length = in_string && text[at] == '\\' ? 2 : 1;
    if (text[at] == '"') in_string = !in_string;
    std::string piece(text.substr(at, length));
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || text[at] != word[0] || !text.substr(at).starts_with(word)) continue;
      piece = fmt::format(R"({{"{}": "{}"}})", kNonFinite, word);
      length = word.size();
    }
    result += piece;
    at += length;
  }
  return result;
}

Setting unwrapped(Setting object) {
  if (const Setting& word = object[kNonFinite]; word.is_text())
    return Setting(std::strtod(word.text().c_str(), nullptr));
  const Setting& name = object["class_name"];
  if (!name.is_text() ||
      !is_one_of(name.text(), "__tuple__ __numpy__ __tensor__ __bytes__ TensorShape"))
    return object;
  if (object["config"].is_map()) return object["config"]["value"];
  return object["config"].is_list() ? object["config"] : object["items"];
}

Setting from_json(const Json& json) {
  if (json.is_boolean()) return Setting(json.get<bool>());
  if (json.is_number_integer()) return Setting(json.get<int64_t>());
  if (json.is_number()) return Setting(json.get<double>());
  if (json.is_string()) return Setting(json.get<std::string>());
  if (json.is_null()) return {};
  if (json.is_array()) {
    Setting::List items;
    for (const Json& item : json) items.push_back(from_json(item));
    return Setting(std::move(items));
  }
  Setting::Map entries;
  for (const auto& [key, item] : json.items()) entries[key] = from_json(item);
  return unwrapped(Setting(std::move(entries)));
}

template <typename T, typename Variant>
const T& held(const Variant& value, std::string_view wanted) {
  require(std::holds_alternative<T>(value),
          "its configuration has something else where {} is needed", wanted);
  return std::get<T>(value);
}

void collect(const Setting& value, const Shape& shape, size_t axis,
             std::vector<const Setting*>& leaves) {
  require(value.is_list() ? axis < shape.size() && std::ssize(value.list()) == shape[axis]
                          : axis == shape.size(),
          "its configuration has an array whose rows differ in length");
  if (!value.is_list()) leaves.push_back(&value);
  for (const Setting& item : value.list()) collect(item, shape, axis + 1, leaves);
}

}  // namespace

Setting::Setting(List items) : value_(std::make_shared<const List>(std::move(items))) {}
Setting::Setting(Map entries) : value_(std::make_shared<const Map>(std::move(entries))) {}

Setting Setting::parse(std::string_view json) {
  require(json.size() <= kMostConfigurationBytes, "its configuration is over the limit of {} MiB",
          kMostConfigurationBytes >> 20);
  const auto check_depth = [](int depth, Json::parse_event_t, const Json&) {
    require(depth <= kDeepestConfiguration, "its configuration nests deeper than the limit of {}",
            kDeepestConfiguration);
    return true;
  };
  const std::string text = with_non_finite_wrapped(json);
  require(Json::accept(text), "its configuration is not valid JSON. Save the model again");
  return from_json(Json::parse(text, check_depth));
}

bool Setting::is_true() const {
  if (is_text()) return !text().empty();
  if (is_list() || is_map()) return !list().empty() || !map().empty();
  return is_tensor() || (!is_null() && number() != 0);
}

const std::string& Setting::text() const { return held<std::string>(value_, "text"); }
const Flow& Setting::flow() const { return held<Flow>(value_, "a tensor"); }
int64_t Setting::whole() const { return held<int64_t>(value_, "an integer"); }

double Setting::number() const {
  if (const bool* truth = std::get_if<bool>(&value_)) return *truth ? 1 : 0;
  return is_integer() ? static_cast<double>(whole()) : held<double>(value_, "a number");
}

int32_t Setting::integer() const {
  // So that the sum of two cannot overflow.
  constexpr int64_t kLargest = INT32_MAX / 2;
  require(whole() >= -kLargest && whole() <= kLargest,
          "its configuration has {}, which is too large", whole());
  return static_cast<int32_t>(whole());
}

const Setting::List& Setting::list() const {
  static const List kNone;
  return is_list() ? *std::get<std::shared_ptr<const List>>(value_) : kNone;
}

const Setting::Map& Setting::map() const {
  static const Map kNone;
  return is_map() ? *std::get<std::shared_ptr<const Map>>(value_) : kNone;
}

const Setting& Setting::operator[](std::string_view key) const {
  const auto found = map().find(key);
  return found == map().end() ? at(SIZE_MAX) : found->second;
}

const Setting& Setting::at(size_t index) const {
  static const Setting kNull;
  return index < list().size() ? list()[index] : kNull;
}

Ints Setting::integers() const {
  if (is_tensor()) return ints_of(flow().value);
  if (!is_list()) return {integer()};
  Ints values;
  for (const Setting& item : list())
    std::ranges::copy(item.is_null() ? Ints{kDynamic} : item.integers(),
                      std::back_inserter(values));
  return values;
}

Array Setting::to_array() const {
  Shape shape;
  for (const Setting* level = this; level->is_list(); level = &level->at(0))
    shape.push_back(to_dimension(std::ssize(level->list())));
  require(rank_of(shape) <= limits::kRank, "its configuration has an array of {} axes",
          shape.size());
  std::vector<const Setting*> leaves;
  collect(*this, shape, 0, leaves);
  std::vector<double> numbers;
  for (const Setting* leaf : leaves) numbers.push_back(leaf->number());
  const auto is_boolean = [](const Setting* leaf) {
    return std::holds_alternative<bool>(leaf->value_);
  };
  const auto fits_int32 = [](double number) { return std::abs(number) <= INT32_MAX; };
  DataType type = DataType::kFloat32;
  if (std::ranges::all_of(leaves, &Setting::is_integer))
    type = std::ranges::all_of(numbers, fits_int32) ? DataType::kInt32 : DataType::kInt64;
  else if (std::ranges::all_of(leaves, is_boolean))
    type = DataType::kBool;
  return Array::of(shape, std::move(numbers)).cast(type);
}

Flows Setting::flows() const {
  if (is_tensor()) return {flow()};
  Flows all;
  for (const Setting& item : list()) std::ranges::copy(item.flows(), std::back_inserter(all));
  for (const auto& [key, item] : map()) std::ranges::copy(item.flows(), std::back_inserter(all));
  return all;
}

DataType type_named(const std::string& name) {
  using enum DataType;
  if (is_one_of(name, "float32 float16 float64 bfloat16 float")) return kFloat32;
  for (const DataType type : {kInt32, kInt64, kInt16, kInt8, kUInt8, kBool, kString}) {
    if (name == name_of(type)) return type;
  }
  fail("values of type '{}' are not supported", name);
}

}  // namespace pare::keras
