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
  return value_of(tensor) ? tensor->value->data : nullptr;
}
