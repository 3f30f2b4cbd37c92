#include "converter/keras/lower.h"

#include <algorithm>

#include "converter/building/first_size.h"
#include "converter/keras/network.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

constexpr const char* kSignatureKey = "serving_default";

void refuse_graph_flags(const SourceOptions& options) {
  const std::pair<bool, const char*> flags[] = {
      {!options.checkpoint.empty(), "--checkpoint"},
      {!options.bindings.empty(), "--set"},
      {!options.tags.empty(), "--tags"},
      {options.moving_averages, "--moving-averages"},
      {options.allow_custom_ops, "--allow-custom-ops"},
  };
  for (const auto& [is_given, flag] : flags)
    require(!is_given, "{} is for TensorFlow's graphs, and this is a Keras file. Leave it out",
            flag);
  require(options.more_signatures.empty() &&
              (options.signature.empty() || options.signature == kSignatureKey),
          "a Keras file has only the signature {}. Leave out --signature", kSignatureKey);
}

DeclaredEnds::Input declared_input(const Network& network, const Network::End& end) {
  const Setting declared = network.declaration_of(end.port);
  require(
      !declared["sparse"].is_true() && !declared["ragged"].is_true(),
      "the input '{}' is sparse or ragged, which TFLite lacks. Build the model with a dense one",
      end.name);
  const Setting& shape =
      declared["batch_shape"].is_list() ? declared["batch_shape"] : declared["batch_input_shape"];
  return {end.name, declared["dtype"].is_text() ? declared["dtype"].text() : "float32",
          shape.is_list() ? std::optional(shape.integers()) : std::nullopt};
}

struct Input {
  Network::End end;
  DataType type;
  Shape shape;
};

// One of the model's own inputs, or a layer at which it is cut.
Input input_for(const Network& network, const InputSpec& spec, std::optional<int32_t> batch) {
  const auto own = std::ranges::find(network.inputs(), spec.name, &Network::End::name);
  if (own == network.inputs().end()) {
    const Network::Port port = network.port_of(spec.name);
    require(spec.shape.has_value(), "give the shape of what '{0}' gives, as --input {0}=D0,D1,...",
            spec.name);
    const Layer& layer = network.layer_at(port);
    const bool gives_ids =
        is_one_of(layer.class_name,
                  "TextVectorization StringLookup IntegerLookup Hashing HashedCrossing") &&
        layer.config["output_mode"].is("int");
    return {{spec.name, port}, gives_ids ? DataType::kInt64 : DataType::kFloat32, *spec.shape};
  }
  const DeclaredEnds::Input declared = declared_input(network, *own);
  require(spec.shape || declared.shape,
          "the model does not say what shape its input has. Give it as --input {}=D0,D1,...",
          spec.name);
  if (is_one_of(declared.type, "float16 float64 bfloat16"))
    log_warning("input '{}' is {} in the model, and float32 in the .tflite file", spec.name,
                declared.type);
  if (spec.shape && declared.shape && !are_compatible(*spec.shape, *declared.shape)) {
    log_warning("input '{}' has shape {} in the model; using {} as asked", spec.name,
                to_string(*declared.shape), to_string(*spec.shape));
  }
  Shape shape = spec.shape ? *spec.shape : *declared.shape;
  if (!spec.shape && batch && !shape.empty() && shape[0] == kDynamic) shape[0] = *batch;
  require(std::ranges::all_of(shape, [](int32_t size) { return size >= kDynamic; }),
          "input '{}' has a negative size", spec.name);
  return {*own, type_named(declared.type), shape};
}

// Those that the user names come first. The model's other inputs follow, unless it is cut.
std::vector<Input> choose_inputs(const Network& network, const SourceOptions& options) {
  std::vector<InputSpec> specs = options.inputs;
  const auto is_own = [&](const InputSpec& spec) {
    return std::ranges::count(network.inputs(), spec.name, &Network::End::name) > 0;
  };
  if (std::ranges::all_of(specs, is_own)) {
    for (const Network::End& end : network.inputs()) {
      if (std::ranges::count(options.inputs, end.name, &InputSpec::name) == 0)
        specs.push_back({end.name});
    }
  }
  std::vector<Input> inputs;
  for (const InputSpec& spec : specs) {
    require(std::ranges::count(options.inputs, spec.name, &InputSpec::name) <= 1,
            "--input names '{}' twice", spec.name);
    inputs.push_back(input_for(network, spec, options.batch));
  }
  return inputs;
}

// A layer with several outputs, or one that is called twice, would give two of them one name.
void number_repeats(std::vector<Network::End>& ends) {
  std::set<std::string> taken;
  for (Network::End& end : ends) {
    const std::string base = end.name;
    for (int number = 1; !taken.insert(end.name).second; ++number)
      end.name = fmt::format("{}_{}", base, number);
  }
}

std::vector<Network::End> choose_outputs(const Network& network, const SourceOptions& options) {
  std::vector<Network::End> own = network.outputs();
  number_repeats(own);
  std::vector<Network::End> chosen;
  for (const std::string& name : options.outputs) {
    const auto found = std::ranges::find(own, name, &Network::End::name);
    chosen.push_back(found != own.end() ? *found : Network::End{name, network.port_of(name)});
  }
  number_repeats(chosen);
  return chosen.empty() ? own : chosen;
}

// Fixed shapes are what delegates and rewrites do best on.
void settle_batch(Model& model, const std::vector<Input>& inputs, const SourceOptions& options) {
  const auto has_rows = [](const Input& input) {
    return !input.shape.empty() && input.shape[0] == kDynamic;
  };
  const auto has_open_size = [](const Input& input) {
    return input.shape.size() > 1 && !is_static(std::span(input.shape).subspan(1));
  };
  const auto asks_for_open_size = [](const InputSpec& spec) {
    return spec.shape && !is_static(*spec.shape);
  };
  if (options.batch || std::ranges::any_of(options.inputs, asks_for_open_size) ||
      std::ranges::none_of(inputs, has_rows))
    return;
  const bool is_open = std::ranges::any_of(inputs, has_open_size);
  if (std::optional<Subgraph> fixed =
          is_open ? std::nullopt : with_first_size_of_one(model.main())) {
    model.subgraphs = {std::move(*fixed)};
    return;
  }
  log_info(
      "the sizes that the model leaves open stay dynamic. Fixed ones, as in --input {}=1,..., suit "
      "delegates better",
      std::ranges::find_if(inputs, has_rows)->end.name);
}

}  // namespace

Model lower(const ModelFile& file, const SourceOptions& options, Initializer& initializer) {
  refuse_graph_flags(options);
  Network network(*file.model, file.version);
  std::vector<Input> inputs = choose_inputs(network, options);
  const std::vector<Network::End> outputs = choose_outputs(network, options);

  Model model{.subgraphs = {Subgraph()}};
  Frame frame(model.subgraphs);
  Context context{file.version, frame, initializer, options.keeps_way_back};
  for (const Input& input : inputs)
    network.feed(input.end.port,
                 {frame.builder().add_input(input.end.name, input.type, input.shape)});
  Wires results;
  for (const Flow& output : network.evaluate(context, outputs)) results.push_back(output.value);
  for (const auto& [cell, state] : context.state) state.variable.write(state.value);
  frame.builder().set_outputs(results);
  frame.builder().remove_unused();
  frame.builder().release_unused_constants();
  model.main() = std::move(frame.builder()).finish();
  settle_batch(model, inputs, options);

  Subgraph& graph = model.main();
  graph.name = "main";
  std::vector<Network::End> input_ends;
  for (const Input& input : inputs) input_ends.push_back(input.end);
  number_repeats(input_ends);
  Signature& signature = model.signatures.emplace_back(Signature{kSignatureKey});
  for (size_t i = 0; i < inputs.size(); ++i)
    signature.inputs.push_back({input_ends[i].name, graph.inputs[i]});
  for (size_t i = 0; i < outputs.size(); ++i)
    signature.outputs.push_back({outputs[i].name, graph.outputs[i]});
  return model;
}

DeclaredEnds declared_ends(const ModelFile& file) {
  const Network network(*file.model, file.version);
  DeclaredEnds ends;
  for (const Network::End& input : network.inputs())
    ends.inputs.push_back(declared_input(network, input));
  for (const Network::End& output : choose_outputs(network, {}))
    ends.outputs.push_back(output.name);
  return ends;
}

}  // namespace pare::keras
