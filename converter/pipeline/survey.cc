#include "converter/pipeline/survey.h"

#include <algorithm>

#include "converter/keras/lower.h"
#include "converter/lowering/lower.h"
#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"

namespace pare {
namespace {

std::string type_name(tf::DataType type) {
  try {
    return name_of(stored_type(type));
  } catch (const Error&) {
    return tf::DataType_Name(type);
  }
}

Survey survey(Source source, SourceOptions options) {
  Survey result{signature_keys(source.meta),
                static_cast<size_t>(source.meta.graph_def().node_size())};
  const bool has_default = std::ranges::count(result.signatures, Ends().signature_key) > 0;
  if (options.signature.empty() && !result.signatures.empty() && !has_default)
    options.signature = result.signatures[0];
  options.needs_shapes = false;
  FrozenGraph frozen = select_graph(std::move(source), options);
  for (const tf::NodeDef& node : frozen.graph.node()) {
    result.variables += is_variable(node) ? 1 : 0;
    if (node.op() != "Placeholder") continue;
    const auto named = std::ranges::find(frozen.ends.inputs, node.name(), &End::tensor);
    Survey::Input& input = result.inputs.emplace_back(Survey::Input{
        named == frozen.ends.inputs.end() ? frozen.ends.name_of(node.name()) : named->name,
        type_name(value_type(node)), output_shape(node, 0)});
    if (frozen.inference_values.contains(node.name()))
      input.inference_value = frozen.inference_values[node.name()];
  }
  for (const End& output : frozen.ends.outputs) result.outputs.push_back(output.name);
  for (const auto& [op, nodes] : nodes_by_op(frozen.graph)) result.op_counts[op] = nodes.size();
  result.unsupported = unsupported_ops(frozen.graph);
  return result;
}

void count_layers(const keras::Layer& layer, std::set<const keras::Layer*>& seen, Survey& result) {
  for (const keras::Layer::Part& part : layer.parts) {
    const keras::Layer& inner = *part.layer;
    if (!seen.insert(&inner).second) continue;
    ++result.total_nodes;
    ++result.op_counts[inner.class_name];
    result.variables += inner.weights.size();
    if (!inner.is_known()) result.unsupported[inner.class_name].push_back(inner.name);
    count_layers(inner, seen, result);
  }
}

Survey survey(const keras::ModelFile& file) {
  const keras::DeclaredEnds ends = keras::declared_ends(file);
  Survey result{.outputs = ends.outputs};
  for (const auto& [name, type, shape] : ends.inputs) result.inputs.push_back({name, type, shape});
  std::set<const keras::Layer*> seen;
  count_layers(*file.model, seen, result);
  return result;
}

}  // namespace

Survey survey_source(const std::string& path, const SourceOptions& options) {
  return with_context(path, [&] {
    if (keras::is_model_file(path)) return survey(keras::load_model_file(path));
    return survey(load_source(path, options.tags), options);
  });
}

}  // namespace pare
