#include "training/data/task_library.h"

#include "graph/metadata/standard.h"
#include "runtime/base/log.h"
#include "training/data/described_inputs.h"

namespace pare {
namespace {

void warn(const std::string& text) { log_warning("TFLite's Task library {}", text); }

void check_picture(const Model& model, const Tensor& input) {
  const Preprocessing settings = Preprocessing().completed_from(model);
  const Shape& shape = input.shape;
  if (shape.size() != 4 || shape[0] != 1 || shape[3] != 3)
    return warn(fmt::format("takes only RGB pictures of shape [1,H,W,3], and this input is {}",
                            to_string(shape)));
  if (settings.bgr)
    warn(
        "will refuse this model, since standard metadata cannot say BGR. `pare metadata --to-rgb` "
        "makes it take RGB");
  if (input.type != DataType::kFloat32 && input.type != DataType::kUInt8) {
    warn(
        fmt::format("refuses an {} input. For that library, quantize with --input-type uint8 or "
                    "float",
                    name_of(input.type)));
  } else if (input.type == DataType::kUInt8 && settings.scales_pixels() &&
             !gives_pixels_back(settings, input)) {
    warn(
        "hands a uint8 input the pixels as they are, and this one needs them scaled by its mean "
        "and std. For that library, quantize with --input-type float");
  }
}

}  // namespace

void warn_of_task_library(const Model& model) {
  const Subgraph& graph = model.main();
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  const standard::EndT* end = metadata ? described_input(*metadata, 0) : nullptr;
  if (end == nullptr || graph.inputs.size() != 1 || !(picture_of(*end) || sound_of(*end))) return;
  const Tensor& input = graph.tensors[graph.inputs[0]];
  if (picture_of(*end)) {
    check_picture(model, input);
  } else if (input.type != DataType::kFloat32) {
    warn("takes sound only as float32. For that library, quantize with --input-type float");
  }
  for (const TensorId id : graph.outputs) {
    const Tensor& output = graph.tensors[id];
    if (output.is_quantized() && output.type != DataType::kUInt8)
      warn(
          fmt::format("refuses an {} output. For that library, quantize with --output-type uint8 "
                      "or float",
                      name_of(output.type)));
  }
}

}  // namespace pare
