#include "runtime/base/array.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "runtime/base/limits.h"

namespace pare {
namespace {

constexpr int64_t kChunk = 256;

template <typename Action>
void dispatch_plain(DataType type, const Action& action) {
  dispatch<float, int32_t, int64_t, uint8_t, int8_t, int16_t, double, bool>(type, action);
}

template <typename To, typename From>
To convert_one(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    constexpr double kLimit = 0x1.fffffffffffffp62;
    const double bounded = std::isnan(value) ? 0 : std::clamp<double>(value, -kLimit, kLimit);
    return static_cast<To>(static_cast<int64_t>(bounded));
  } else {
    return static_cast<To>(value);
  }
}

// Goes through `Wide` in chunks, so that there is one loop per type and not one per pair.
template <typename Wide>
void convert_through(DataType from, const void* source, DataType to, void* target, int64_t count) {
  std::array<Wide, kChunk> wide{};
  for (int64_t start = 0; start < count; start += kChunk) {
    const int64_t size = std::min(kChunk, count - start);
    if (from == DataType::kFloat16) {
      std::transform(static_cast<const uint16_t*>(source) + start,
                     static_cast<const uint16_t*>(source) + start + size, wide.begin(),
                     [](uint16_t half) { return static_cast<Wide>(half_to_float(half)); });
    } else if (from == DataType::kBFloat16) {
      std::transform(static_cast<const Eigen::bfloat16*>(source) + start,
                     static_cast<const Eigen::bfloat16*>(source) + start + size, wide.begin(),
                     [](Eigen::bfloat16 value) { return static_cast<Wide>(float{value}); });
    } else {
      dispatch_plain(from, [&]<typename T>(T) {
        using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
        const auto* values = static_cast<const Stored*>(source) + start;
        for (int64_t i = 0; i < size; ++i) wide[i] = static_cast<Wide>(static_cast<T>(values[i]));
      });
    }
    if (to == DataType::kFloat16) {
      std::transform(wide.begin(), wide.begin() + size, static_cast<uint16_t*>(target) + start,
                     [](Wide value) { return float_to_half(static_cast<float>(value)); });
    } else if (to == DataType::kBFloat16) {
      std::transform(wide.begin(), wide.begin() + size,
                     static_cast<Eigen::bfloat16*>(target) + start,
                     [](Wide value) { return Eigen::bfloat16(static_cast<float>(value)); });
    } else {
      dispatch_plain(to, [&]<typename T>(T) {
        T* values = static_cast<T*>(target) + start;
        for (int64_t i = 0; i < size; ++i) values[i] = convert_one<T>(wide[i]);
      });
    }
  }
}

}  // namespace

void convert_values(DataType from, const void* source, DataType to, void* target, int64_t count) {
  if (is_float(from)) {
    convert_through<double>(from, source, to, target, count);
  } else {
    convert_through<int64_t>(from, source, to, target, count);
  }
}

Array Array::of_strings(Shape shape, std::span<const std::string_view> texts) {
  require(element_count(shape) == std::ssize(texts), "{} strings cannot fill shape {}",
          texts.size(), to_string(shape));
  struct Owner {
    std::string letters;
    std::vector<std::string_view> views;
  };
  const auto owner = std::make_shared<Owner>();
  size_t total = 0;
  for (const std::string_view text : texts) total += text.size();
  require(total <= limits::kTensorBytes, "a tensor's strings are over the limit of 2 GiB");
  owner->letters.reserve(total);
  for (const std::string_view text : texts) {
    owner->views.emplace_back(owner->letters.data() + owner->letters.size(), text.size());
    owner->letters += text;
  }
  return {DataType::kString, std::move(shape), {owner, owner->views.data(), texts.size_bytes()}};
}

Array Array::self_contained() const {
  return type == DataType::kString ? of_strings(shape, as<std::string_view>()) : *this;
}

Array Array::filled(DataType type, Shape shape, double value) {
  AlignedBytes bytes(byte_count(type, shape));
  if (std::bit_cast<uint64_t>(value) != 0 && bytes.size() > 0) {
    const size_t width = size_of(type);
    convert_values(DataType::kFloat64, &value, type, bytes.data(), 1);
    for (size_t at = width; at < bytes.size(); at += width) {
      std::memcpy(bytes.data() + at, bytes.data(), width);
    }
  }
  return {type, std::move(shape), std::move(bytes).freeze()};
}

Array Array::cast(DataType to) const {
  if (to == type) return *this;
  AlignedBytes bytes(byte_count(to, shape));
  convert_values(type, data.data(), to, bytes.data(), size());
  return {to, shape, std::move(bytes).freeze()};
}

float half_to_float(uint16_t half) { return Eigen::numext::bit_cast<Eigen::half>(half); }

uint16_t float_to_half(float value) {
  return Eigen::numext::bit_cast<uint16_t>(Eigen::half(value));
}

}  // namespace pare
