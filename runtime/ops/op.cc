#include "runtime/ops/op.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/limits.h"

namespace pare {
namespace {

// No operand that an op reads as a list of sizes or axes is longer.
constexpr int64_t kLongestList = 1 << 20;

}  // namespace

float Value::scale() const {
  if (quantization->scales.size() != 1 || quantization->scale() <= 0) {
    fail("a {} tensor needs one positive quantization scale here", name_of(type));
  }
  return quantization->scale();
}

int32_t Value::zero_point() const {
  scale();
  return quantization->zero_point();
}

void Value::allocate() {
  if (!storage.data() || storage.size() < bytes()) storage = AlignedBytes(bytes());
  data = storage.data();
}

void Value::view(const Buffer& bytes) {
  if (bytes.empty()) return allocate();  // null would mean that the values are not known
  data = const_cast<std::byte*>(bytes.data());
}

void Value::assign(const Value& source, bool resizable) {
  if (resizable) {
    shape = source.shape;
    allocate();
  }
  require(type == source.type && shape == source.shape, "a subgraph passes on an unfit tensor");
  if (data != source.data) copy_bytes(data, source.data, bytes());
}

Array Value::to_array() const {
  return Array{type, shape, Buffer::copy_of(data, bytes())}.self_contained();
}

const Value& OpContext::in(size_t index) const {
  require(optional_in(index) != nullptr, "operand {} is missing", index);
  return *inputs[index];
}

Value& OpContext::out(size_t index) const {
  require(index < outputs.size(), "output {} is missing", index);
  return *outputs[index];
}

std::vector<int64_t> OpContext::partial_ints(size_t index) const {
  const Value& value = in(index);
  require_index_type(value, "a list of sizes or axes");
  require(is_static(value.shape) && value.size() <= kLongestList,
          "the length of operand {} must be known and small", index);
  std::vector<int64_t> values(value.size(), kUnknown);
  for (int64_t i = 0; value.data && i < value.size(); ++i) {
    values[i] = index_at(value, i);
    // Bounded, so that sums and products of two cannot overflow. No size comes near the bounds.
    if (!value.partial) values[i] = std::clamp<int64_t>(values[i], kUnknown + 1, INT32_MAX);
  }
  return values;
}

std::vector<int64_t> OpContext::ints(size_t index) const {
  std::vector<int64_t> values = partial_ints(index);
  require(std::ranges::count(values, kUnknown) == 0, "operand {} must be a constant", index);
  return values;
}

int64_t OpContext::int_scalar(size_t index) const {
  const std::vector<int64_t> values = ints(index);
  require(values.size() == 1, "operand {} must hold one value, not {}", index, values.size());
  return values.front();
}

Shape OpContext::shape_operand(size_t index) const {
  Shape shape;
  for (const int64_t size : partial_ints(index)) {
    shape.push_back(size == kUnknown ? kDynamic : to_dimension(size));
  }
  return shape;
}

void OpContext::set_output(DataType type, Shape shape, size_t index) const {
  require(rank_of(shape) <= limits::kRank, "the result's rank {} is over the limit of {}",
          shape.size(), limits::kRank);
  if (is_static(shape)) byte_count(type, shape);
  out(index).type = type;
  out(index).shape = std::move(shape);
}

void require_rank(const Value& value, int rank, std::string_view what) {
  if (value.rank() != rank) {
    fail("{} must have rank {}, but its shape is {}", what, rank, to_string(value.shape));
  }
}

void require_type(const Value& value, DataType type, std::string_view what) {
  if (value.type != type) fail("{} must be {}, not {}", what, name_of(type), name_of(value.type));
}

void require_index_type(const Value& value, std::string_view what) {
  if (!is_index(value.type)) fail("{} must be int32 or int64, not {}", what, name_of(value.type));
}

void require_same_grid(const Value& input, const Value& output) {
  if (!input.has_scale() || !output.has_scale()) return;
  constexpr float kTolerance = 1e-5F;
  require(std::abs(input.scale() - output.scale()) <= kTolerance * input.scale() &&
              input.zero_point() == output.zero_point(),
          "its input and output must share a scale and a zero point");
}

void require_scales(const Value& value) {
  const Quantization& q = *value.quantization;
  require(!q.empty() && (!q.per_channel() || value.dim(q.axis) == std::ssize(q.scales)),
          "its quantized tensor lacks a scale for each channel");
}

void require_spatial_mean(const OpContext& context) {
  std::vector<int64_t> axes = context.ints(1);
  for (int64_t& axis : axes) axis = normalize_axis(axis, context.in().rank());
  std::ranges::sort(axes);
  require(context.in().rank() == 4 && axes == std::vector<int64_t>{1, 2},
          "it averages only over height and width");
}

void fill_with_zero(const Value& value) {
  const auto zero = static_cast<std::byte>(value.is_quantized() ? value.zero_point() : 0);
  std::fill_n(value.data, value.bytes(), zero);
}

void infer_like_input(const OpContext& context) {
  context.set_output(context.in().type, context.in().shape);
}

Kernel prepare_copy(const OpContext& context) {
  return [&x = context.in(), &y = context.out()] { copy_bytes(y.data, x.data, y.bytes()); };
}

}  // namespace pare
