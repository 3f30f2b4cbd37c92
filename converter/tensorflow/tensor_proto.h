#pragma once

#include <optional>

#include "runtime/base/array.h"
#include "schema/graph.pb.h"

// TensorFlow's types, shapes and tensors as Pare's.
namespace pare {

tf::DataType without_reference(tf::DataType type);
// The type whose bytes are the same, strings apart. Fails for resources and other types that Pare
// lacks.
DataType stored_type(tf::DataType type);
// The same, except that all floats are float32, since that is what TFLite computes in.
DataType computed_type(tf::DataType type);

// Nothing for an unknown rank.
std::optional<Shape> to_shape(const tf::TensorShape& shape);
void set_shape(tf::TensorShape& target, const Shape& shape);

// Of the stored type. Takes the tensor's bytes, so that weights are not held twice.
Array take_values(tf::Tensor& tensor);

}  // namespace pare
