#include "converter/pipeline/pipeline.h"

#include <algorithm>

#include "converter/lowering/lower.h"
#include "converter/passes/passes.h"
#include "runtime/base/file.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/model/reader.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

// Kernels check more than shape inference does, such as their operands' types.
void require_runnable(const Model& model) {
  const auto has_all_ops = [](const Subgraph& graph) {
    return std::ranges::all_of(graph.nodes, find_op);
  };
  const auto is_fixed = [&](TensorId id) { return model.main().tensors[id].dynamic_axes == 0; };
  if (std::ranges::all_of(model.subgraphs, has_all_ops) &&
      std::ranges::all_of(model.main().inputs, is_fixed)) {
    const Interpreter planned(std::make_shared<Model>(model));
  }
}

}  // namespace

Model convert(Source source, const SourceOptions& options, Rewrites rewrites) {
  Model model = lower(freeze(std::move(source), options), options.allow_custom_ops);
  model.description = "Converted by Pare";
  if (rewrites == Rewrites::kAll) optimize(model);
  legalize(model);
  finish_outputs(model);
  require_runnable(model);
  return model;
}

Model load_model(const std::string& path, const SourceOptions& options, Rewrites rewrites) {
  if (is_tflite_file(path)) return load_tflite(path);
  return with_context(path,
                      [&] { return convert(load_source(path, options.tags), options, rewrites); });
}

bool is_tflite_file(const std::string& path) {
  try {
    return has_tflite_identifier(map_file(path));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace pare
