#include <utility>

#include "runtime/api/boundary.h"

namespace {

const pare::Value* value_of(const PareTensor* tensor) { return tensor ? tensor->value : nullptr; }

}  // namespace

const char* pare_tensor_name(const PareTensor* tensor) { return tensor ? tensor->name : nullptr; }

PareType pare_tensor_type(const PareTensor* tensor) {
  return value_of(tensor) ? static_cast<PareType>(tensor->value->type) : PareType();
}

PareShape pare_tensor_shape(const PareTensor* tensor) {
  const pare::Value* value = value_of(tensor);
  return value ? PareShape{value->shape.data(), value->shape.size()} : PareShape{};
}

PareShape pare_tensor_declared_shape(const PareTensor* tensor) {
  return tensor ? PareShape{tensor->declared_shape.data(), tensor->declared_shape.size()}
                : PareShape{};
}

PareQuantization pare_tensor_quantization(const PareTensor* tensor) {
  const pare::Value* value = value_of(tensor);
  if (!value || pare::is_float(value->type)) return {};
  const pare::Quantization& grid = *value->quantization;
  return {grid.scales.data(), grid.zero_points.data(), grid.scales.size(), grid.axis};
}

size_t pare_tensor_bytes(const PareTensor* tensor) {
  if (!pare_tensor_data(tensor)) return 0;
  return pare::guarded_or(size_t{0}, [&] { return tensor->value->bytes(); });
}

void* pare_tensor_data(const PareTensor* tensor) {
  const pare::Value* value = value_of(tensor);
  return value && value->type != pare::DataType::kString ? value->data : nullptr;
}

PareStatus pare_tensor_set_strings(PareTensor* tensor, const PareString* strings, size_t count) {
  return pare::guarded([&] {
    const pare::Value& value = *pare::not_null(value_of(tensor), "tensor");
    pare::require(tensor->is_input && value.type == pare::DataType::kString,
                  "tensor '{}' is not an input of strings", tensor->name);
    pare::require(std::cmp_equal(count, value.size()), "input '{}' takes {} string(s), but got {}",
                  tensor->name, value.size(), count);
    std::vector<std::string_view> texts;
    for (size_t i = 0; i < count; ++i) {
      const auto [bytes, size] = pare::not_null(strings, "strings")[i];
      texts.emplace_back(size == 0 ? "" : pare::not_null(bytes, "bytes"), size);
    }
    tensor->strings = pare::Array::of_strings(value.shape, texts);
    pare::copy_bytes(value.data, tensor->strings.data.data(), value.bytes());
  });
}

PareStatus pare_tensor_get_string(const PareTensor* tensor, size_t index, PareString* string) {
  return pare::guarded([&] {
    const auto texts = pare::not_null(tensor, "tensor")->strings.data.as<std::string_view>();
    pare::require(index < texts.size(), "tensor '{}' holds {} string(s), and no string {}",
                  tensor->name, texts.size(), index);
    *pare::not_null(string, "string") = {texts[index].data(), texts[index].size()};
  });
}
