#include "converter/tensorflow/cut.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "converter/tensorflow/likely_ends.h"
#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

void collect_json(const nlohmann::json& value, size_t depth, Shape& shape,
                  std::vector<double>& numbers) {
  constexpr std::string_view kExpected =
      "the value must be a number, true, false, or lists of them with equal lengths";
  if (!value.is_array()) {
    require((value.is_number() || value.is_boolean()) && depth == shape.size(), kExpected);
    numbers.push_back(value.is_boolean() ? static_cast<double>(value.get<bool>())
                                         : value.get<double>());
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
  std::vector<double> numbers;
  collect_json(nlohmann::json::parse(text, nullptr, false), 0, shape, numbers);
  const Array given = Array::of(shape, numbers);
  Array values = given.cast(type);
  if (!is_float(type) && values.to_vector<double>() != numbers)
    fail("the tensor holds {} values, and {} is not one", name_of(type), text);
  return values;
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
  if (chosen != meta.signature_def().end())
    return {ends.signature_key, ends_of(chosen->value().inputs()),
            ends_of(chosen->value().outputs())};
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
    ends.outputs = choose_outputs();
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

  void bind(Port port, const std::string& json) {
    const tf::DataType type = output_type(*index_[port.node].def, port.output);
    make_constant(replacement_for(port), parse_binding(json, stored_type(type)), type);
  }

  std::string feed(Port port, const std::optional<Shape>& asked) {
    const tf::NodeDef& original = *index_[port.node].def;
    std::optional<Shape> shape = output_shape(original, port.output);
    // Old graphs spell an unknown shape as a scalar's.
    if (asked && shape && !shape->empty() && original.op() == "Placeholder" &&
        !are_compatible(*asked, *shape)) {
      log_warning("input '{}' has shape {} in the graph; using {} as asked", original.name(),
                  to_string(*shape), to_string(*asked));
    }
    if (options_.needs_shapes && !asked && !settle_batch(shape, options_.batch)) {
      fail(
          "input '{}' has the shape {}. Give its sizes as --input {}=D0,D1,..., with -1 for those "
          "that vary",
          original.name(), shape ? to_string(*shape) : "unknown", index_.name_of(port));
    }
    tf::NodeDef& placeholder = replacement_for(port);
    reset_node(placeholder, "Placeholder", {}, "dtype", output_type(original, port.output));
    if (asked || shape)
      set_shape(*mutable_attribute(placeholder, "shape").mutable_shape(), asked ? *asked : *shape);
    return placeholder.name();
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

  std::vector<End> choose_outputs() const {
    std::vector<End> outputs;
    for (const std::string& name : options_.outputs) {
      outputs.push_back({name, with_context("--output " + name, [&] {
                           return final_name(resolve(name, signature_.outputs));
                         })});
    }
    if (!outputs.empty()) return outputs;
    for (const End& output : signature_.outputs)
      outputs.push_back({output.name, final_name(index_.resolve(output.tensor))});
    if (!outputs.empty()) return outputs;
    std::vector<std::string> names;
    for (const Port& port : likely_outputs(index_))
      outputs.push_back({names.emplace_back(index_.name_of(port)), final_name(port)});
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
    for (auto& [port, replacement] : replacements_) {
      if (port.output == 0)
        index_[port.node].def->set_name(unused_name(replacement.name() + "/uncut"));
      *graph_.add_node() = std::move(replacement);
    }
  }

  tf::GraphDef& graph_;
  GraphIndex index_;
  const SourceOptions& options_;
  Ends signature_;
  std::map<Port, tf::NodeDef> replacements_;
};

}  // namespace

Ends cut_graph(tf::MetaGraphDef& meta, const SourceOptions& options) {
  return Cutter(meta, options).cut();
}

bool settle_batch(std::optional<Shape>& shape, int32_t batch) {
  if (!shape || shape->empty()) return shape.has_value();
  if (shape->front() == kDynamic) shape->front() = batch;
  return is_static(std::span(*shape).subspan(1));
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
