#include "tools/report/model_summary.h"

#include "runtime/base/text.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/multiplies.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

int64_t total(const std::vector<ModelSummary::WeightedLayer>& layers,
              int64_t ModelSummary::WeightedLayer::*field) {
  int64_t sum = 0;
  for (const auto& layer : layers) sum += layer.*field;
  return sum;
}

Json describe_all(const Subgraph& graph, const std::vector<TensorId>& ids) {
  Json list = Json::array();
  for (const TensorId id : ids) {
    const Tensor& tensor = graph.tensors[id];
    Json& entry = list.emplace_back(
        Json{{"name", tensor.name}, {"type", name_of(tensor.type)}, {"shape", tensor.signature()}});
    if (!tensor.is_quantized()) continue;
    entry["scale"] = tensor.quantization.scale();
    entry["zero_point"] = tensor.quantization.zero_point();
  }
  return list;
}

// A signature's inputs and outputs alone, named by their keys and in the order of those.
Subgraph keyed_ends(const Model& model, Signature signature) {
  Subgraph ends;
  const auto add = [&](std::vector<NamedTensor>& entries, std::vector<TensorId>& ids) {
    std::ranges::sort(entries, {}, &NamedTensor::name);
    for (const NamedTensor& entry : entries) {
      ids.push_back(ends.add_tensor(model.subgraphs[signature.subgraph].tensors[entry.tensor]));
      ends.tensors.back().name = entry.name;
    }
  };
  add(signature.inputs, ends.inputs);
  add(signature.outputs, ends.outputs);
  return ends;
}

void add_graph(ModelSummary& summary, const Subgraph& graph) {
  const Constants constants(graph);
  for (const Node& node : graph.nodes) {
    if (++summary.op_counts[op_name(node)] == 1 && !find_op(node))
      summary.unrunnable_ops.push_back(op_name(node));
    const int64_t multiplies = multiplies_of(graph, node);
    const TensorId id = node.input(1);
    if ((multiplies == 0 && node.op != Op::EMBEDDING_LOOKUP) || !constants.contains(id)) continue;
    const Tensor& stored = graph.tensors[constants.stored_as(id)];
    if (size_of(stored.type) == 0 && stored.type != DataType::kInt4) continue;
    const Array weights = constants.real_value(id);
    const DataType type = graph.tensors[node.outputs[0]].type;
    const bool is_dynamic = multiplies > 0 && is_float(type) && !is_float(graph.tensors[id].type);
    const std::optional<BlockWeights> blocks = BlockWeights::of(graph, id);
    summary.layers.push_back(
        {graph.name_of(node), op_name(node), weights.shape, weights.size(),
         std::ranges::count(weights.as<float>(), 0.0F),
         name_of(stored.type) + (stored.sparsity ? " sparse" : ""), multiplies,
         is_dynamic ? "dynamic" : name_of(type),
         stored.type == DataType::kInt4 ? 4 : 8 * static_cast<int>(size_of(stored.type)),
         blocks ? blocks->block : 0});
  }
}

}  // namespace

Json ends_to_json(const Subgraph& graph) {
  return {{"inputs", describe_all(graph, graph.inputs)},
          {"outputs", describe_all(graph, graph.outputs)}};
}

void print_ends(const Subgraph& graph) {
  Table table({"", "name", "type", "shape", ""});
  for (const auto& [role, ids] :
       {std::pair("input", &graph.inputs), std::pair("output", &graph.outputs)}) {
    for (const TensorId id : *ids) {
      const Tensor& tensor = graph.tensors[id];
      const Quantization& q = tensor.quantization;
      table.add_row({role, tensor.name, name_of(tensor.type), to_string(tensor.signature()),
                     tensor.is_quantized()
                         ? fmt::format("scale {:.8g}, zero point {}", q.scale(), q.zero_point())
                         : ""});
    }
  }
  table.print();
  print_line();
}

Json signature_ends_to_json(const Model& model) {
  Json ends = Json::object();
  for (const Signature& signature : model.signatures)
    ends[signature.key] = ends_to_json(keyed_ends(model, signature));
  return ends;
}

void print_signatures(const Model& model) {
  if (model.signatures.size() < 2) return print_ends(model.main());
  for (const Signature& signature : model.signatures) {
    print_line("signature " + signature.key);
    print_ends(keyed_ends(model, signature));
  }
}

ModelSummary ModelSummary::of(const Model& model) {
  ModelSummary summary{.subgraphs = model.subgraphs.size()};
  for (const Subgraph& graph : model.subgraphs) add_graph(summary, graph);
  for (const Signature& signature : model.signatures) summary.signatures.push_back(signature.key);
  for (const Metadata& entry : model.metadata) summary.metadata.push_back(entry.name);
  return summary;
}

double ModelSummary::WeightedLayer::sparsity() const { return share_of(zeros, weights); }

std::string ModelSummary::WeightedLayer::describe_storage() const {
  return block > 0 ? fmt::format("{} in blocks of {}", storage, block) : storage;
}

int64_t ModelSummary::weights() const { return total(layers, &WeightedLayer::weights); }

int64_t ModelSummary::multiplies() const { return total(layers, &WeightedLayer::multiplies); }

double ModelSummary::sparsity() const {
  return share_of(total(layers, &WeightedLayer::zeros), weights());
}

Json ModelSummary::to_json() const {
  Json layer_list = Json::array();
  for (const WeightedLayer& layer : layers) {
    layer_list.push_back({{"name", layer.name},
                          {"op", layer.op},
                          {"shape", layer.shape},
                          {"sparsity", layer.sparsity()},
                          {"storage", layer.storage},
                          {"bits", layer.bits},
                          {"block", layer.block},
                          {"activations", layer.activations},
                          {"multiplies", layer.multiplies}});
  }
  return {{"ops", op_counts},           {"unrunnable_ops", unrunnable_ops},
          {"subgraphs", subgraphs},     {"signatures", signatures},
          {"metadata", metadata},       {"weights", weights()},
          {"multiplies", multiplies()}, {"sparsity", sparsity()},
          {"layers", layer_list}};
}

void ModelSummary::print() const {
  Table ops({"op", "count"});
  for (const auto& [op, count] : op_counts) ops.add_row({op, std::to_string(count)});
  ops.print();
  print_line();
  if (!layers.empty()) {
    Table table({"layer", "op", "weights", "zeros", "stored as", "activations"});
    for (const WeightedLayer& layer : layers)
      table.add_row({layer.name, layer.op, to_string(layer.shape), format_percent(layer.sparsity()),
                     layer.describe_storage(), layer.activations});
    table.print();
    print_line(fmt::format("\n{} weights, {} zeros, {} multiplies", weights(),
                           format_percent(sparsity()), multiplies()));
  }
  if (subgraphs > 1) print_line(fmt::format("subgraphs: {}", subgraphs));
  if (!signatures.empty()) print_line("signatures: " + join(signatures));
  if (!metadata.empty()) print_line("metadata: " + join(metadata));
  if (!unrunnable_ops.empty()) print_line("not in Pare's runtime: " + join(unrunnable_ops));
}

}  // namespace pare
