#include "converter/tensorflow/tensor_proto.h"

#include <algorithm>
#include <complex>

#include "runtime/base/limits.h"

namespace pare {
namespace {

// The last listed value repeats to the end, and no value at all means zeros.
template <typename Stored, typename List>
Buffer expand(const List& listed, int64_t count) {
  require(static_cast<int64_t>(listed.size()) <= count,
          "a constant has more values than its shape holds");
  std::vector<Stored> values(
      count, listed.empty() ? Stored{} : static_cast<Stored>(listed[listed.size() - 1]));
  std::ranges::transform(listed, values.begin(),
                         [](const auto& value) { return static_cast<Stored>(value); });
  return Buffer::adopt(std::move(values));
}

std::vector<std::complex<float>> complex_values(const tf::Tensor& tensor) {
  std::vector<std::complex<float>> values;
  for (int i = 0; i + 1 < tensor.scomplex_val_size(); i += 2)
    values.emplace_back(tensor.scomplex_val(i), tensor.scomplex_val(i + 1));
  return values;
}

Buffer listed_values(const tf::Tensor& tensor, DataType type, int64_t count) {
  switch (type) {
    case DataType::kFloat32:
      return expand<float>(tensor.float_val(), count);
    case DataType::kFloat64:
      return expand<double>(tensor.double_val(), count);
    case DataType::kString:
      return expand<std::string_view>(tensor.string_val(), count);
    case DataType::kFloat16:
    case DataType::kBFloat16:
      return expand<uint16_t>(tensor.half_val(), count);
    case DataType::kComplex64:
      return expand<std::complex<float>>(complex_values(tensor), count);
    case DataType::kInt64:
      return expand<int64_t>(tensor.int64_val(), count);
    case DataType::kInt32:
      return expand<int32_t>(tensor.int_val(), count);
    case DataType::kInt16:
      return expand<int16_t>(tensor.int_val(), count);
    case DataType::kBool:
      return expand<uint8_t>(tensor.bool_val(), count);
    default:
      return expand<uint8_t>(tensor.int_val(), count);
  }
}

}  // namespace

tf::DataType without_reference(tf::DataType type) {
  constexpr int kReferenceOffset = 100;
  return type > kReferenceOffset ? static_cast<tf::DataType>(type - kReferenceOffset) : type;
}

DataType stored_type(tf::DataType type) {
  switch (without_reference(type)) {
    case tf::DT_FLOAT:
      return DataType::kFloat32;
    case tf::DT_DOUBLE:
      return DataType::kFloat64;
    case tf::DT_HALF:
      return DataType::kFloat16;
    case tf::DT_BFLOAT16:
      return DataType::kBFloat16;
    case tf::DT_STRING:
      return DataType::kString;
    case tf::DT_BOOL:
      return DataType::kBool;
    case tf::DT_COMPLEX64:
      return DataType::kComplex64;
    case tf::DT_INT64:
      return DataType::kInt64;
    case tf::DT_INT32:
    case tf::DT_QINT32:
      return DataType::kInt32;
    case tf::DT_INT16:
    case tf::DT_QINT16:
      return DataType::kInt16;
    case tf::DT_INT8:
    case tf::DT_QINT8:
      return DataType::kInt8;
    case tf::DT_UINT8:
    case tf::DT_QUINT8:
      return DataType::kUInt8;
    default:
      fail(
          "values of type {} are not supported. Cut the graph after them with --input, or before "
          "them with --output",
          tf::DataType_IsValid(type) ? tf::DataType_Name(type) : std::to_string(type));
  }
}

DataType computed_type(tf::DataType type) {
  return is_float(stored_type(type)) ? DataType::kFloat32 : stored_type(type);
}

std::optional<Shape> to_shape(const tf::TensorShape& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  require(shape.dim_size() <= limits::kRank, "rank {} is over the limit of {}", shape.dim_size(),
          limits::kRank);
  Shape result;
  for (const auto& dim : shape.dim())
    result.push_back(dim.size() < 0 ? kDynamic : to_dimension(dim.size()));
  return result;
}

void set_shape(tf::TensorShape& target, const Shape& shape) {
  target.Clear();
  for (const int32_t size : shape) target.add_dim()->set_size(size);
}

Array take_values(tf::Tensor& tensor) {
  const DataType type = stored_type(tensor.dtype());
  const Shape shape = to_shape(tensor.tensor_shape()).value_or(Shape{kDynamic});
  const size_t bytes = byte_count(type, shape);
  if (tensor.tensor_content().empty())
    return Array{type, shape, listed_values(tensor, type, element_count(shape))}.self_contained();
  require(type != DataType::kString,
          "a constant's strings are packed in a way that Pare does not read");
  std::string content = std::move(*tensor.mutable_tensor_content());
  require(content.size() == bytes, "a constant of shape {} holds {} bytes, not {}",
          to_string(shape), content.size(), bytes);
  if (type == DataType::kBool)
    std::ranges::replace_if(
        content, [](char byte) { return byte != 0; }, 1);
  return {type, shape, Buffer::adopt(std::move(content))};
}

}  // namespace pare
