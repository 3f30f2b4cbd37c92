#include "converter/tensorflow/cut.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "converter/tensorflow/likely_ends.h"
#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

void collect_json(const nlohmann::json& value, size_t depth, Shape& shape,
                  std::vector<nlohmann::json>& numbers) {
  constexpr std::string_view kExpected =
      "the value must be a number, true, false, or lists of them with equal lengths";
  if (!value.is_array()) {
    require((value.is_number() || value.is_boolean()) && depth == shape.size(), kExpected);
    numbers.push_back(value.is_boolean() ? nlohmann::json(value.get<bool>() ? 1 : 0) : value);
    return;
  }
  if (depth == shape.size() && numbers.empty()) shape.push_back(to_dimension(std::ssize(value)));
  require(depth < shape.size() && shape[depth] == std::ssize(value) && depth < limits::kRank,
          kExpected);
  for (const nlohmann::json& item : value) collect_json(item, depth + 1, shape, numbers);
}

Array parse_binding(std::string text, DataType type) {
  if (text == "True" || text == "False")
    text[0] = static_cast<char>(std::tolower(text[0]));  // as Python spells them
  Shape shape;
  std::vector<nlohmann::json> numbers;
  collect_json(nlohmann::json::parse(text, nullptr, false), 0, shape, numbers);
  std::vector<double> reals;
  for (const nlohmann::json& number : numbers) reals.push_back(number.get<double>());
  if (is_float(type)) return Array::of(shape, reals).cast(type);
  // A double does not hold every int64.
  std::vector<int64_t> integers = Array::vector(reals).to_vector<int64_t>();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i].is_number_integer()) integers[i] = numbers[i].get<int64_t>();
  }
  Array values = Array::of(shape, integers).cast(type);
  if (values.to_vector<double>() != reals)
    fail("the tensor holds {} values, and {} is not one", name_of(type), text);
  return values;
}

// Whether all that follows from the declared shape is true of the new one too.
bool refines(const Shape& shape, const Shape& declared) {
  return std::ranges::equal(
      shape, declared, [](int32_t size, int32_t old) { return old == kDynamic || old == size; });
}

// The shapes that TensorFlow inferred when the graph was built. It trusts them on import.
void forget_shapes(tf::GraphDef& graph) {
  for_each_node(graph, [](tf::NodeDef& node) {
    if (node.op() != "Placeholder") erase_attributes(*node.mutable_attr(), "_output_shapes");
    if (is_one_of(node.op(), "If StatelessIf Case StatelessCase While StatelessWhile"))
      erase_attributes(*node.mutable_attr(), "output_shapes");
  });
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    erase_attributes(*function.mutable_attr(), "_input_shapes");
    for (auto& argument : *function.mutable_arg_attr())
      erase_attributes(*argument.mutable_value()->mutable_attr(), "_output_shapes");
  }
}

std::vector<End> ends_of(
    const google::protobuf::RepeatedPtrField<tf::SignatureDef::Entry>& entries) {
  std::vector<End> ends;
  for (const auto& entry : entries) {
    require(!entry.value().name().empty(),
            "'{}' in the signature is a sparse or ragged tensor. Name dense ones with --input and "
            "--output",
            entry.key());
    ends.push_back({entry.key(), entry.value().name()});
  }
  std::ranges::sort(ends, {}, &End::name);
  return ends;
}

Ends from_signature(const tf::MetaGraphDef& meta, const SourceOptions& options) {
  const std::vector<std::string> keys = signature_keys(meta);
  Ends ends;
  if (options.signature.empty() && keys.empty()) return ends;
  if (!options.signature.empty() || keys.size() == 1)
    ends.signature_key = options.signature.empty() ? keys[0] : options.signature;
  const auto chosen = std::ranges::find(meta.signature_def(), ends.signature_key,
                                        &tf::MetaGraphDef::SignatureEntry::key);
  if (chosen != meta.signature_def().end()) {
    if (options.signature.empty() && options.outputs.empty() && keys.size() > 1)
      log_info("of the signatures {}, taking only {}. Repeat --signature to take more",
               join(keys, ", ", 10), ends.signature_key);
    return {ends.signature_key, ends_of(chosen->value().inputs()),
            ends_of(chosen->value().outputs())};
  }
  if (options.signature.empty() && !options.outputs.empty()) return ends;
  require(
      !keys.empty(),
      "it has no signatures. Leave out --signature, and name tensors with --input and --output");
  fail("it has no signature '{}'. Pass --signature with one of: {}", ends.signature_key,
       join(keys));
}

class Cutter {
 public:
  Cutter(tf::MetaGraphDef& meta, const SourceOptions& options)
      : graph_(*meta.mutable_graph_def()),
        index_(graph_),
        options_(options),
        signature_(from_signature(meta, options)) {}

  Ends cut() {
    Ends ends{.signature_key = signature_.signature_key, .batch = options_.batch};
    for (const Binding& binding : options_.bindings) {
      with_context("--set " + binding.name,
                   [&] { bind(resolve(binding.name, signature_.inputs), binding.json); });
    }
    for (const InputSpec& input : options_.inputs) {
      if (input.shape && !is_static(*input.shape)) ends.has_dynamic_sizes = true;
      with_context("--input " + input.name, [&] {
        ends.inputs.push_back(
            {input.name, feed(resolve(input.name, signature_.inputs), input.shape)});
      });
    }
    // A signature stands in for whichever of the two lists the user left out.
    const bool by_signature =
        !signature_.outputs.empty() && (options_.outputs.empty() || !options_.signature.empty());
    ends.infers_inputs = options_.inputs.empty() && !by_signature;
    if (by_signature && std::ranges::all_of(options_.inputs, [&](const InputSpec& input) {
          return is_in_signature(input.name);
        })) {
      for (const End& input : signature_.inputs) {
        const Port port = index_.resolve(input.tensor);
        if (!replacements_.contains(port))
          ends.inputs.push_back({input.name, feed(port, std::nullopt)});
      }
    }
    const std::vector<std::pair<std::string, Port>> outputs = choose_outputs();
    std::vector<Port> ports;
    for (const auto& [name, port] : outputs) ports.push_back(port);
    const std::set<Port> reached = reached_from(ports);
    require_bindings_among(reached);
    ends.pipeline_outputs = feed_pipelines(reached);
    if (ends.infers_inputs) feed_default_data(reached);
    for (const auto& [name, port] : outputs) ends.outputs.push_back({name, final_name(port)});
    apply();
    return ends;
  }

 private:
  Port resolve(const std::string& name, const std::vector<End>& aliases) const {
    const auto alias = std::ranges::find(aliases, name, &End::name);
    return index_.resolve(alias == aliases.end() ? name : alias->tensor);
  }

  bool is_in_signature(const std::string& name) const {
    return std::ranges::any_of(signature_.inputs, [&](const End& input) {
      return index_.resolve(input.tensor) == resolve(name, signature_.inputs);
    });
  }

  tf::NodeDef& replacement_for(Port port) {
    const auto [entry, is_new] = replacements_.try_emplace(port);
    require(is_new, "that tensor is named twice among --input and --set");
    const std::string& name = index_[port.node].def->name();
    entry->second.set_name(port.output == 0 ? name
                                            : unused_name(fmt::format("{}_{}", name, port.output)));
    return entry->second;
  }

  std::string unused_name(std::string name) const {
    while (index_.find(name)) name += '_';
    return name;
  }

  tf::DataType type_at(Port port) const {
    const tf::DataType type = index_.type_of(port);
    require(
        type != tf::DT_INVALID,
        "the graph does not say that {} has an output {}, or of what type. Name a tensor before "
        "or after it, or convert the SavedModel or .meta file, which define their ops",
        index_[port.node].op(), port.output);
    return type;
  }

  void note_new_shape(Port port, const Shape& shape) {
    const std::optional<Shape> declared = output_shape(*index_[port.node].def, port.output);
    if (declared && !refines(shape, *declared)) has_stale_shapes_ = true;
  }

  void bind(Port port, const std::string& json) {
    const tf::DataType type = type_at(port);
    const Array values = parse_binding(json, stored_type(type));
    note_new_shape(port, values.shape);
    make_constant(replacement_for(port), values, type);
  }

  std::string feed(Port port, const std::optional<Shape>& asked) {
    const tf::NodeDef& original = *index_[port.node].def;
    std::optional<Shape> shape = output_shape(original, port.output);
    if (asked) note_new_shape(port, *asked);
    // Old graphs spell an unknown shape as a scalar's.
    if (asked && shape && !shape->empty() && original.op() == "Placeholder" &&
        !are_compatible(*asked, *shape)) {
      log_warning("input '{}' has shape {} in the graph; using {} as asked", original.name(),
                  to_string(*shape), to_string(*asked));
    }
    if (options_.needs_shapes && !asked && shape && !settle_batch(shape, options_.batch)) {
      fail(
          "input '{}' has the shape {}. Give its sizes as --input {}=D0,D1,..., with -1 for those "
          "that vary",
          original.name(), to_string(*shape), index_.name_of(port));
    }
    return put_placeholder(port, asked ? asked : shape);
  }

  std::string put_placeholder(Port port, const std::optional<Shape>& shape) {
    const tf::DataType type = type_at(port);
    tf::NodeDef& placeholder = replacement_for(port);
    reset_node(placeholder, "Placeholder", {}, "dtype", type);
    if (shape) set_shape(*mutable_attribute(placeholder, "shape").mutable_shape(), *shape);
    return placeholder.name();
  }

  // The tensors that `outputs` are computed from, back to the cuts and the input pipelines.
  std::set<Port> reached_from(std::vector<Port> pending) const {
    std::set<Port> reached;
    while (!pending.empty()) {
      const Port port = pending.back();
      pending.pop_back();
      const GraphIndex::Entry& entry = index_[port.node];
      if (!reached.insert(port).second || replacements_.contains(port) ||
          is_input_pipeline(*entry.def))
        continue;
      pending.insert(pending.end(), entry.inputs.begin(), entry.inputs.end());
      for (const int control : entry.controls) pending.push_back({control, kControl});
    }
    return reached;
  }

  void require_bindings_among(const std::set<Port>& reached) const {
    for (const Binding& binding : options_.bindings) {
      require(reached.contains(resolve(binding.name, signature_.inputs)),
              "--set {}: the outputs do not depend on that tensor. Leave the flag out",
              binding.name);
    }
  }

  // Behind an iterator or a queue lie the training samples, or their paths.
  std::vector<End> feed_pipelines(const std::set<Port>& reached) {
    std::vector<End> fed;
    for (const Port& port : reached) {
      const tf::NodeDef& node = *index_[port.node].def;
      if (is_input_pipeline(node) && port.output != kControl && !replacements_.contains(port))
        fed.push_back(
            {index_.name_of(port), put_placeholder(port, output_shape(node, port.output))});
    }
    return fed;
  }

  // Where nothing else brings data in, a tensor's default is only an example of it.
  void feed_default_data(const std::set<Port>& reached) {
    std::vector<Port> defaulted;
    for (const Port& port : reached) {
      const tf::NodeDef& node = *index_[port.node].def;
      if (port.output != 0 && !is_input_pipeline(node)) continue;
      const bool is_fed = is_one_of(node.op(), "Placeholder PlaceholderWithDefault");
      if (!is_fed && !is_input_pipeline(node)) continue;
      const std::optional<Shape> shape = output_shape(node, port.output);
      if (shape && shape->empty()) continue;
      if (node.op() != "PlaceholderWithDefault") return;
      if (shape && !replacements_.contains(port)) defaulted.push_back(port);
    }
    for (const Port& port : defaulted)
      put_placeholder(port, output_shape(*index_[port.node].def, 0));
  }

  // The name that a port has once the replacements are in.
  std::string final_name(Port port) const {
    if (const auto replaced = replacements_.find(port); replaced != replacements_.end())
      return replaced->second.name();
    const std::string& name = index_[port.node].def->name();
    return TensorName{replacements_.contains({port.node, 0}) ? unused_name(name + "/uncut") : name,
                      port.output}
        .to_string();
  }

  std::vector<std::pair<std::string, Port>> choose_outputs() const {
    std::vector<std::pair<std::string, Port>> outputs;
    for (const std::string& name : options_.outputs) {
      outputs.emplace_back(name, with_context("--output " + name,
                                              [&] { return resolve(name, signature_.outputs); }));
    }
    if (!outputs.empty()) return outputs;
    for (const End& output : signature_.outputs)
      outputs.emplace_back(output.name, index_.resolve(output.tensor));
    if (!outputs.empty()) return outputs;
    std::vector<std::string> names;
    for (const Port& port : likely_outputs(index_))
      outputs.emplace_back(names.emplace_back(index_.name_of(port)), port);
    require(!outputs.empty(), "no node looks like an output. Name one with --output");
    log_info("taking {} as the output{}", join(names, ", ", 10), names.size() > 1 ? "s" : "");
    return outputs;
  }

  void apply() {
    std::vector<std::tuple<int, int, std::string>>
        edits;  // a node, one of its inputs, the new text
    for (int node = 0; node < index_.size(); ++node) {
      for (int i = 0; i < std::ssize(index_[node].inputs); ++i) {
        const Port port = index_[node].inputs[i];
        if (replacements_.contains(port) || replacements_.contains({port.node, 0}))
          edits.emplace_back(node, i, final_name(port));
      }
    }
    for (const auto& [node, input, name] : edits) index_[node].def->set_input(input, name);
    // Inputs that nobody named keep the graph's order, so a replacement goes where its node was.
    std::unordered_map<const tf::NodeDef*, int> places;
    for (int node = 0; node < index_.size(); ++node) places[index_[node].def] = node;
    for (auto& [port, replacement] : replacements_) {
      if (port.output == 0)
        index_[port.node].def->set_name(unused_name(replacement.name() + "/uncut"));
      tf::NodeDef* added = graph_.add_node();
      *added = std::move(replacement);
      places[added] = port.node;
    }
    std::stable_sort(
        graph_.mutable_node()->pointer_begin(), graph_.mutable_node()->pointer_end(),
        [&](const tf::NodeDef* a, const tf::NodeDef* b) { return places[a] < places[b]; });
    if (has_stale_shapes_) forget_shapes(graph_);
  }

  // In place of an output's number, for a node that is reached by a control edge.
  static constexpr int kControl = -1;

  tf::GraphDef& graph_;
  GraphIndex index_;
  const SourceOptions& options_;
  Ends signature_;
  std::map<Port, tf::NodeDef> replacements_;
  bool has_stale_shapes_ = false;
};

}  // namespace

Ends cut_graph(tf::MetaGraphDef& meta, const SourceOptions& options) {
  return Cutter(meta, options).cut();
}

std::string Ends::name_of(const std::string& placeholder) const {
  const auto found = std::ranges::find(pipeline_outputs, placeholder, &End::tensor);
  return found == pipeline_outputs.end() ? placeholder : found->name;
}

bool settle_batch(std::optional<Shape>& shape, std::optional<int32_t> batch) {
  if (!shape || shape->empty()) return shape.has_value();
  if (shape->front() == kDynamic) shape->front() = batch.value_or(kDynamic);
  return is_static(std::span(*shape).subspan(1));
}

std::vector<std::string> input_keys(const tf::MetaGraphDef& meta, const std::string& signature) {
  std::vector<std::string> keys;
  for (const End& input : from_signature(meta, {.signature = signature}).inputs)
    keys.push_back(input.name);
  return keys;
}

std::vector<std::string> signature_keys(const tf::MetaGraphDef& meta) {
  std::vector<std::string> keys;
  for (const auto& entry : meta.signature_def()) {
    if (!entry.key().starts_with("__saved_model")) keys.push_back(entry.key());
  }
  std::ranges::sort(keys);
  return keys;
}

}  // namespace pare
