#include "converter/pipeline/pipeline.h"

#include <algorithm>

#include "converter/building/shared_weights.h"
#include "converter/keras/lower.h"
#include "converter/lowering/lower.h"
#include "converter/passes/passes.h"
#include "converter/tensorflow/graph_index.h"
#include "converter/tensorflow/node_def.h"
#include "graph/edit.h"
#include "graph/origin.h"
#include "graph/signatures.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/legalize.h"
#include "graph/targets/stock/shared_buffers.h"
#include "graph/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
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

SourceOptions with_ends_of(const Model& model, Source& source, SourceOptions options) {
  const Subgraph& graph = model.main();
  const GraphIndex index(*source.meta.mutable_graph_def());
  const auto in_source = [&](TensorId id) {
    return index.find(TensorName::parse(graph.tensors[id].name).node).has_value();
  };
  const bool has_signature =
      !model.signatures.empty() &&
      std::ranges::count(signature_keys(source.meta), model.signatures[0].key) > 0;
  const bool by_signature = has_signature && !(std::ranges::all_of(graph.inputs, in_source) &&
                                               std::ranges::all_of(graph.outputs, in_source));
  if (by_signature && options.signature.empty()) options.signature = model.signatures[0].key;
  if (options.inputs.empty() && (by_signature || std::ranges::all_of(graph.inputs, in_source))) {
    for (const TensorId id : graph.inputs)
      options.inputs.push_back({graph.tensors[id].name, graph.tensors[id].signature()});
  }
  if (options.outputs.empty() && (by_signature || std::ranges::all_of(graph.outputs, in_source))) {
    for (const TensorId id : graph.outputs) options.outputs.push_back(graph.tensors[id].name);
  }
  return options;
}

SourceOptions with_shapes_of(const Model& model, SourceOptions options) {
  if (!options.inputs.empty()) return options;
  for (const TensorId id : model.main().inputs)
    options.inputs.push_back({model.main().tensors[id].name, model.main().tensors[id].signature()});
  return options;
}

// The options for one of several signatures: of the inputs and bindings, only its own.
SourceOptions for_signature(const Source& source, SourceOptions options, const std::string& key) {
  options.signature = key;
  options.more_signatures.clear();
  const std::vector<std::string> names = input_keys(source.meta, key);
  const auto is_foreign = [&](const auto& flag) {
    return std::ranges::count(names, flag.name) == 0;
  };
  std::erase_if(options.inputs, is_foreign);
  std::erase_if(options.bindings, is_foreign);
  return options;
}

Model lower_signatures(const Source& source, const SourceOptions& options,
                       Initializer& initializer) {
  std::vector<std::string> keys = options.more_signatures;
  keys.insert(keys.begin(), options.signature);
  require(options.outputs.empty(),
          "--output cannot choose among the outputs of several signatures. Leave it out");
  std::vector<std::string> names;
  for (const std::string& key : keys) {
    require(std::ranges::count(keys, key) == 1, "--signature {} is given twice. Give it once", key);
    std::ranges::copy(input_keys(source.meta, key), std::back_inserter(names));
  }
  const auto require_known = [&](const auto& flag) {
    require(std::ranges::count(names, flag.name) > 0,
            "none of the signatures has an input '{}'. Choose from {}", flag.name, join(names));
  };
  std::ranges::for_each(options.inputs, require_known);
  std::ranges::for_each(options.bindings, require_known);
  const std::set<std::string> state = state_of_signatures(source, keys);
  std::vector<Model> models;
  for (const std::string& key : keys) {
    models.push_back(with_context(fmt::format("signature '{}'", key), [&] {
      return lower(freeze_to_convert(source, for_signature(source, options, key), state),
                   options.allow_custom_ops, initializer);
    }));
  }
  return combine_signatures(std::move(models));
}

// `model` has one signature.
void rewrite_for_stock(Model& model, Rewrites rewrites) {
  share_weights(model);
  if (rewrites == Rewrites::kAll) optimize(model);
  legalize(model);
  defer_convolutions(model);
  for (Subgraph& graph : model.subgraphs) name_after_variables(graph);
  finish_outputs(model);
  protect_shared_buffers(model);
  require_stock_runs(model);
  require_runnable(model);
}

Model convert_keras(const std::string& path, const SourceOptions& options, Rewrites rewrites) {
  Initializer initializer;
  Model model = keras::lower(keras::load_model_file(path), options, initializer);
  return finish_conversion(std::move(model), rewrites, initializer);
}

}  // namespace

Model finish_conversion(Model model, Rewrites rewrites, const Initializer& initializer) {
  require(!model.signatures.empty(), "internal error: a front end must give a signature");
  if (model.signatures.size() == 1) {
    rewrite_for_stock(model, rewrites);
  } else {
    // In one graph, so that no rewrite changes a weight for one signature alone.
    Model joined = join_signatures(model);
    rewrite_for_stock(joined, rewrites);
    model = split_signatures(std::move(joined), model);
    for (const Signature& signature : model.signatures) {
      for (const NamedTensor& output : signature.outputs)
        model.subgraphs[signature.subgraph].tensors[output.tensor].name = output.name;
    }
    tidy(model);
  }
  initializer.add_to(model);
  model.description = "Converted by Pare";
  return model;
}

Model convert(Source source, const SourceOptions& options, Rewrites rewrites) {
  Initializer initializer;
  Model model = options.more_signatures.empty()
                    ? lower(freeze_to_convert(std::move(source), options, {}),
                            options.allow_custom_ops, initializer)
                    : lower_signatures(source, options, initializer);
  return finish_conversion(std::move(model), rewrites, initializer);
}

Model load_model(const std::string& path, const SourceOptions& options, Rewrites rewrites) {
  if (is_tflite_file(path)) {
    Model model = load_tflite(path);
    if (options.signature.empty()) return model;
    return with_context(
        path, [&] { return with_signature_as_main(std::move(model), options.signature); });
  }
  return with_context(path, [&] {
    if (keras::is_model_file(path)) return convert_keras(path, options, rewrites);
    return convert(load_source(path, options.tags), options, rewrites);
  });
}

Model load_model_to_run(const std::string& path, const SourceOptions& options) {
  Model model = load_model(path, options);
  if (entry_graphs(model).size() > 1) {
    log_info("{}: its main graph runs. --signature chooses from {}", path,
             join(signature_keys(model)));
  }
  return model;
}

Model load_source_of(const Model& model, const std::string& path, const SourceOptions& options) {
  return with_context(path, [&] {
    if (keras::is_model_file(path))
      return convert_keras(path, with_shapes_of(model, options), Rewrites::kNone);
    Source source = load_source(path, options.tags);
    const SourceOptions completed = with_ends_of(model, source, options);
    return convert(std::move(source), completed, Rewrites::kNone);
  });
}

FrozenFile freeze_to_file(const std::string& path, SourceOptions options,
                          const std::string& target) {
  options.needs_shapes = false;
  FrozenGraph frozen =
      with_context(path, [&] { return freeze(load_source(path, options.tags), options); });
  FrozenFile file{0, frozen.graph.node_size()};
  for (const End& input : frozen.ends.inputs) file.inputs.push_back(input.tensor);
  for (const tf::NodeDef& node : frozen.graph.node()) {
    const bool takes_data = node.op() == "Placeholder" || is_input_pipeline(node);
    if (takes_data && std::ranges::count(file.inputs, node.name()) == 0)
      file.inputs.push_back(node.name());
  }
  for (const End& output : frozen.ends.outputs) file.outputs.push_back(output.tensor);
  const std::string bytes = with_context(path, [&] { return to_graph_def(std::move(frozen)); });
  write_file(target, {bytes});
  file.bytes = bytes.size();
  return file;
}

size_t tflite_bytes(const std::string& path, const Model& model) {
  return (is_tflite_file(path) ? map_file(path) : write_tflite(model)).size();
}

bool is_tflite_file(const std::string& path) {
  try {
    return has_tflite_identifier(map_file(path));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace pare
