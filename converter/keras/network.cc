#include "converter/keras/network.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// In place of a part, for a Sequential model without an InputLayer.
constexpr size_t kImplicitInput = SIZE_MAX;
constexpr std::string_view kConstantMark = "_CONSTANT_VALUE";

// [layer, call, output], which Keras 2 may follow with the call's named arguments.
bool is_reference(const Setting& value) {
  return value.list().size() >= 3 && value.list().size() <= 4 && value.at(0).is_text() &&
         value.at(1).is_integer();
}

bool is_input_layer(const Layer& layer) { return layer.class_name == "InputLayer"; }

bool has_own_graph(const Layer& model) {
  if (!model.is_model || model.parts.empty()) return false;
  const Layer& first = *model.parts[0].layer;
  return model.class_name != "Sequential" || is_input_layer(first) ||
         first.config["batch_input_shape"].is_list() || has_own_graph(first);
}

// Keras 2 lists the named arguments with each tensor of the first.
const Setting& named_arguments_in(const Setting& node) {
  if (is_reference(node)) return node.at(3);
  if (node.is_list() || node.map().empty())
    return node.list().empty() ? node : named_arguments_in(node.at(0));
  return named_arguments_in(node.map().begin()->second);
}

}  // namespace

Network::Network(const Layer& model, Version version)
    : model_(model), version_(version), is_sequential_(model.class_name == "Sequential") {
  require(!model.parts.empty(), "the model has no layers");
  for (size_t i = 0; i < model.parts.size(); ++i) parts_[model.parts[i].name] = i;
  if (is_sequential_) {
    const Layer::Part& first = model.parts[0];
    inputs_ = {is_input_layer(*first.layer) ? End{first.name, {0}}
                                            : End{first.name + "_input", {kImplicitInput}}};
    outputs_ = {{model.parts.back().name, {model.parts.size() - 1}}};
    return;
  }
  add_ends(model.config["input_layers"], "", inputs_);
  add_ends(model.config["output_layers"], "", outputs_);
  require(!outputs_.empty(), "the model has no outputs");
}

// A nested model counts the call that built its own graph, which its file does not list. Keras 3
// counts it only in the model's inputs and outputs.
std::optional<Network::Port> Network::parse_port(const Setting& reference, bool is_end) const {
  if (!is_reference(reference) || !parts_.contains(reference.at(0).text())) return std::nullopt;
  const size_t place = parts_.at(reference.at(0).text());
  const Layer::Part& part = model_.parts[place];
  const bool counts_own = version_ < kKeras3 ? has_own_graph(*part.layer)
                                             : is_end && part.layer->class_name == "Functional";
  const int32_t call =
      part.calls.list().size() <= 1 ? 0 : reference.at(1).integer() - (counts_own ? 1 : 0);
  return Port{place, static_cast<size_t>(call), static_cast<size_t>(reference.at(2).integer())};
}

void Network::add_ends(const Setting& listed, const std::string& name,
                       std::vector<End>& ends) const {
  if (is_reference(listed)) {
    const std::optional<Port> port = parse_port(listed, true);
    require(port.has_value(), "the model refers to a layer '{}' that it lacks",
            listed.at(0).text());
    ends.push_back({name.empty() ? listed.at(0).text() : name, *port});
    return;
  }
  for (const Setting& item : listed.list()) add_ends(item, name, ends);
  for (const auto& [key, item] : listed.map()) add_ends(item, key, ends);
}

Setting Network::declaration_of(Port input) const {
  if (input.part != kImplicitInput) return layer_at(input).config;
  const Layer& first = *model_.parts[0].layer;
  if (first.config["batch_input_shape"].is_list()) return first.config;
  if (first.is_model && !model_.built_for.is_list()) {
    const Network inner(first, version_);
    require(inner.inputs().size() == 1, "its first layer takes several inputs");
    return inner.declaration_of(inner.inputs()[0].port);
  }
  return Setting(Setting::Map{{"batch_shape", model_.built_for}});
}

Network::Port Network::port_of(const std::string& name) const {
  std::vector<std::string> names;
  for (const auto& [known, place] : parts_) names.push_back(known);
  if (!parts_.contains(name))
    fail("the model has no layer '{}'.{} `pare inspect` lists its inputs and outputs", name,
         suggest(name, names));
  require(model_.parts[parts_.at(name)].calls.list().size() <= 1,
          "the layer '{}' is called several times. Name one before or after it", name);
  return {parts_.at(name)};
}

Setting Network::resolved(const Setting& value, const Resolver& resolve) const {
  if (value["class_name"].is("__keras_tensor__")) {
    const std::optional<Port> port = parse_port(value["config"]["keras_history"], false);
    require(port.has_value(), "a layer's input comes from a layer that the model lacks");
    return resolve(*port);
  }
  if (version_ < kKeras3 && is_reference(value)) {
    if (value.at(0).is(kConstantMark)) return value.at(2);
    const std::optional<Port> port = parse_port(value, false);
    require(port.has_value(),
            "the model refers to a layer '{}' that it lacks. Save it as a .keras file",
            value.at(0).text());
    return resolve(*port);
  }
  if (value.is_list()) {
    Setting::List items;
    for (const Setting& item : value.list()) items.push_back(resolved(item, resolve));
    return Setting(std::move(items));
  }
  Setting::Map entries;
  for (const auto& [key, item] : value.map()) entries[key] = resolved(item, resolve);
  return value.is_map() ? Setting(std::move(entries)) : value;
}

// The node is the first argument. One tensor is mostly listed as a list of one.
Arguments Network::keras2_arguments(const Setting& node, const Resolver& resolve) const {
  const bool is_one = node.list().size() == 1 && is_reference(node.at(0));
  return {{resolved(is_one ? node.at(0) : node, resolve)},
          resolved(named_arguments_in(node), resolve).map()};
}

Arguments Network::arguments_of(Node node, const Resolver& resolve) const {
  require(node.first != kImplicitInput && !is_input_layer(layer_at({node.first})),
          "the outputs need the input '{}' too. Name it with --input",
          node.first == kImplicitInput ? inputs_[0].name : model_.parts[node.first].name);
  if (is_sequential_) return {{resolve({node.first == 0 ? kImplicitInput : node.first - 1})}};
  const Setting& call = model_.parts[node.first].calls.at(node.second);
  require(!call.is_null(), "the model refers to a call of '{}' that it lacks",
          model_.parts[node.first].name);
  if (version_ < kKeras3) return keras2_arguments(call, resolve);
  return {resolved(call["args"], resolve).list(), resolved(call["kwargs"], resolve).map()};
}

std::vector<Network::Node> Network::missing_for(Node node) const {
  std::vector<Node> missing;
  if (values_.contains(node)) return missing;
  arguments_of(node, [&](Port port) {
    if (!values_.contains({port.part, port.call})) missing.emplace_back(port.part, port.call);
    return Setting();
  });
  return missing;
}

// In a Sequential model, a layer passes all of its outputs on.
Setting Network::value_at(const Context& context, Port port) const {
  Setting::List all;
  for (Flow flow : values_.at({port.part, port.call})) {
    if (context.unmasked.contains(flow.value.id())) flow.mask = {};
    all.emplace_back(flow);
  }
  require(port.output < all.size(), "the model needs an output {} that a layer does not give",
          port.output);
  return is_sequential_ && all.size() > 1 ? Setting(all) : all[port.output];
}

// With a stack of our own, since models can be far deeper than the machine's.
void Network::lower_with_needs(Context& context, Node root) {
  std::set<Node> open;
  for (std::vector<Node> pending = {root}; !pending.empty();) {
    const Node node = pending.back();
    if (const std::vector<Node> missing = missing_for(node); !missing.empty()) {
      require(open.insert(node).second, "the layer '{}' depends on itself",
              model_.parts[node.first].name);
      pending.insert(pending.end(), missing.rbegin(), missing.rend());
      continue;
    }
    pending.pop_back();
    if (values_.contains(node)) continue;
    const Arguments arguments =
        arguments_of(node, [&](Port port) { return value_at(context, port); });
    values_[node] = apply(context, layer_at({node.first}), arguments);
  }
}

Flows Network::evaluate(Context& context, const std::vector<End>& ends) {
  std::vector<Node> pending;
  for (const End& end : ends) pending.emplace_back(end.port.part, end.port.call);
  std::set<Node> needed;
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (needed.insert(node).second)
      std::ranges::copy(missing_for(node), std::back_inserter(pending));
  }
  // A model lists its layers in the order in which they run.
  for (const Node& node : needed) lower_with_needs(context, node);
  Flows results;
  for (const End& end : ends) {
    const Setting value = value_at(context, end.port);
    require(value.is_tensor(), "the last layer of a Sequential model must give one output");
    results.push_back(value.flow());
  }
  return results;
}

Flows run_nested(Context& context, const Layer& model, const Arguments& arguments) {
  Network network(model, context.version);
  const Call call(context, model, arguments);
  Flows given = call.inputs();
  require(given.size() == network.inputs().size(), "it takes {} input(s), and is given {}",
          network.inputs().size(), given.size());
  if (given.size() == 1) given[0].mask = call.mask();
  for (size_t i = 0; i < given.size(); ++i) {
    const Network::Port port = network.inputs()[i].port;
    // A model casts its inputs to the types that it declares.
    if (const Setting type = network.declaration_of(port)["dtype"];
        type.is_text() && port.part != kImplicitInput)
      given[i].value = cast(given[i].value, type_named(type.text()));
    network.feed(port, given[i]);
  }
  return network.evaluate(context, network.outputs());
}

}  // namespace pare::keras
