#include "tools/verify/recording.h"

#include <algorithm>
#include <filesystem>

#include "training/data/feed.h"
#include "training/data/npy.h"

namespace pare {
namespace {

std::vector<Array> load_numbered(const std::string& folder, std::string_view prefix, size_t count) {
  const auto path = [&](size_t i) { return fmt::format("{}/{}{}.npy", folder, prefix, i); };
  std::error_code ignored;
  require(count == 0 || std::filesystem::exists(path(count - 1), ignored),
          "{} is missing. --expect names a folder with in0.npy, ... and out0.npy, ... for each "
          "input and output",
          path(count - 1));
  require(!std::filesystem::exists(path(count), ignored),
          "{} has no counterpart: the model has {} {}put(s)", path(count), count, prefix);
  std::vector<Array> arrays;
  for (size_t i = 0; i < count; ++i) arrays.push_back(load_npy(path(i)));
  return arrays;
}

Cases::Getter rows_of(std::vector<Array> arrays, size_t rows) {
  return [arrays = std::move(arrays), rows](size_t row) {
    std::vector<Array> parts = arrays;
    for (Array& part : parts) {
      if (rows == 1) break;
      part.shape[0] = 1;
      part.data = part.data.slice(row * (part.data.size() / rows), part.data.size() / rows);
    }
    return parts;
  };
}

}  // namespace

Cases recorded_cases(const std::string& folder, const Subgraph& graph) {
  const std::vector<Array> inputs = load_numbered(folder, "in", graph.inputs.size());
  std::vector<Array> outputs = load_numbered(folder, "out", graph.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = graph.tensors[graph.outputs[i]];
    outputs[i] = with_numbers_for_strings(outputs[i]);
    if (output.is_quantized() && outputs[i].shape == output.shape)
      outputs[i] = dequantize(outputs[i], output.quantization);
  }
  const int32_t batch = inputs.empty() || inputs[0].shape.empty() ? 1 : inputs[0].shape[0];
  const auto has_batch = [&](const Array& values) {
    return !values.shape.empty() && values.shape[0] == batch;
  };
  const auto takes_one = [&](TensorId id) {
    return graph.tensors[id].shape.size() == inputs[0].shape.size() &&
           graph.tensors[id].signature()[0] == 1;
  };
  const bool splits = batch > 1 && takes_one(graph.inputs[0]) &&
                      std::ranges::all_of(inputs, has_batch) &&
                      std::ranges::all_of(outputs, has_batch);
  const size_t count = splits ? batch : 1;
  return {.count = count,
          .inputs = rows_of(inputs, count),
          .expected = rows_of(outputs, count),
          .description = count_of(count, "recorded input")};
}

}  // namespace pare
