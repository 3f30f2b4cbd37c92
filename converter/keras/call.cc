#include "converter/keras/call.h"

#include <algorithm>
#include <utility>

#include "converter/keras/limits.h"
#include "converter/keras/network.h"
#include "graph/origin.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// Settings that a layer's function need not read.
constexpr auto kHarmless = std::to_array<std::string_view>({
    // Names, types and shapes, which follow from the inputs. All floats are float32.
    "name dtype autocast batch_input_shape batch_shape input_shape input_length function",
    // The weights and the inner layers say the same.
    "units filters kernel_size rank groups depth_multiplier input_dim output_dim use_bias center "
    "scale "
    "layer layers backward_layer cell cells",
    // For training only. A file holds LoRA's weights merged.
    "trainable training seed dropout recurrent_dropout momentum unit_forget_bias lora_rank "
    "lora_alpha",
    // How fast it runs.
    "implementation use_cudnn unroll flash_attention",
    // Keras records the masks that it passes on, whether the layer uses them or not.
    "mask",
});

bool is_harmless(const std::string& key) {
  return key.ends_with("_initializer") || key.ends_with("_regularizer") ||
         key.ends_with("_constraint") ||
         std::ranges::any_of(kHarmless,
                             [&](std::string_view words) { return is_one_of(key, words); });
}

Flows apply_kind(Context& context, const Layer& layer, const Arguments& arguments) {
  const Setting& policy = layer.config["dtype"]["class_name"];
  require(
      !policy.is_text() || is_one_of(policy.text(), "DTypePolicy FloatDTypePolicy Policy PolicyV1"),
      "Keras has quantized it. Convert the model from before that, and use `pare quantize`");
  const Call call(context, layer, arguments);
  Flows results = layer.kind->lower(call).flows;
  call.require_all_read();
  if (layer.kind->mask == Mask::kKept && !call.inputs().empty())
    results.at(0).mask = call.inputs()[0].mask;
  return results;
}

}  // namespace

Flows apply(Context& context, const Layer& layer, const Arguments& arguments) {
  require(++context.calls <= kMostCalls && context.depth < limits::kNesting,
          "the model calls more than the limit of {} layers, or nests deeper than {}", kMostCalls,
          limits::kNesting);
  if (const Layer* unknown = first_unknown(layer)) {
    const Setting& function = unknown->config["function"];
    fail("{} is {}. {}", unknown->describe(),
         unknown->is_op ? "an op that Pare does not take from Keras files"
         : unknown->class_name.ends_with("OpLambda")
             ? fmt::format("tf.{}, which Pare does not take from Keras files", function.text())
             : "not built into Keras, or not known to Pare, which runs no Python code",
         kExportRemedy);
  }
  Builder& builder = context.frame.builder();
  const TensorId first_new = builder.tensor_count();
  const auto training = arguments.named.find("training");
  const bool was_training = context.is_training;
  if (training != arguments.named.end() && !training->second.is_null())
    context.is_training = training->second.is_true();
  ++context.depth;
  builder.set_name_hint(layer.name);
  Flows results = with_context([&] { return layer.describe(); },
                               [&] {
                                 return layer.is_model ? run_nested(context, layer, arguments)
                                                       : apply_kind(context, layer, arguments);
                               });
  --context.depth;
  context.is_training = was_training;
  for (const Flow& result : results) {
    if (!layer.is_model && result.value.id() >= first_new && result.value.producer())
      result.value.builder().annotate(result.value).name = layer.name;
  }
  return results;
}

const Setting& Call::operator[](std::string_view names) const {
  ignore(names);
  for (const Setting::Map* entries : {&arguments.named, &layer.config.map()}) {
    for (const std::string& name : split(names, ' ')) {
      const auto found = entries->find(name);
      if (found != entries->end() && !found->second.is_null()) return found->second;
    }
  }
  return layer.config.at(SIZE_MAX);
}

const Setting& Call::argument(size_t position, std::string_view names) const {
  const Setting& named = (*this)[names];
  if (position < arguments.positional.size()) return arguments.positional[position];
  if (position > 0 || !named.is_null()) return named;
  // The first argument may go by any name, if it is the only tensor.
  const auto has_tensors = [](const auto& entry) {
    return entry.first != "mask" && !entry.second.flows().empty();
  };
  const auto found = std::ranges::find_if(arguments.named, has_tensors);
  require(std::ranges::count_if(arguments.named, has_tensors) == 1,
          "it is called without an input");
  return (*this)[found->first];
}

bool Call::flag(std::string_view names, bool fallback) const {
  return (*this)[names].is_null() ? fallback : (*this)[names].is_true();
}

int32_t Call::integer(std::string_view names, int32_t fallback) const {
  return (*this)[names].is_null() ? fallback : (*this)[names].integer();
}

double Call::number(std::string_view names, double fallback) const {
  return (*this)[names].is_null() ? fallback : (*this)[names].number();
}

std::string Call::text(std::string_view names, const std::string& fallback) const {
  return (*this)[names].is_null() ? fallback : (*this)[names].text();
}

Ints Call::per_axis(std::string_view names, int count, int32_t fallback) const {
  const Ints values = (*this)[names].is_null() ? Ints{fallback} : (*this)[names].integers();
  require(values.size() == 1 || std::ssize(values) == count, "its '{}' needs {} value(s)", names,
          count);
  return values.size() == 1 ? Ints(count, values[0]) : values;
}

void Call::ignore(std::string_view names) const {
  for (std::string& name : split(names, ' ')) read_.insert(std::move(name));
}

void Call::ignore_all() const {
  for (const Setting::Map* entries : {&arguments.named, &layer.config.map()}) {
    for (const auto& [key, value] : *entries) read_.insert(key);
  }
}

// A setting that a newer Keras adds is off by default, so that older files keep their meaning.
void Call::require_all_read() const {
  for (const Setting::Map* entries : {&arguments.named, &layer.config.map()}) {
    for (const auto& [key, value] : *entries) {
      require(!value.is_true() || read_.contains(key) || is_harmless(key),
              "Pare does not know what its setting '{}' does to the result. {}", key,
              kExportRemedy);
    }
  }
}

// A TFOpLambda layer has a "dtype" of its own, which is not its function's.
DataType Call::result_type(DataType fallback) const {
  ignore("dtype out_type output_type");
  for (const char* key : {"dtype", "out_type", "output_type"}) {
    const Setting& type = arguments.named.contains(key) ? arguments.named.at(key)
                          : layer.is_op                 ? layer.config[key]
                                                        : Setting();
    if (type.is_text()) return type_named(type.text());
  }
  return fallback;
}

Wire Call::tensor(const Setting& value) const {
  if (value.is_tensor()) return value.flow().value;
  if (value.flows().empty()) return constant(value.to_array());
  if (value.flows().size() == 1 && &value == &argument(0)) return value.flows()[0].value;
  // Sizes, some of which the graph computes.
  Wires items;
  for (const Setting& item : value.list()) items.push_back(cast(tensor(item), DataType::kInt32));
  return pack(items, 0);
}

Flows Call::inputs() const {
  const Setting& first = argument(0);
  if (!first.is_list() || first.flows().empty()) return first.flows();
  Flows all;
  for (const Setting& item : first.list())
    std::ranges::copy(item.flows().empty() ? Flows{{tensor(item)}} : item.flows(),
                      std::back_inserter(all));
  return all;
}

Wire Call::mask() const {
  const Flows given = (*this)["mask"].flows();
  if (!given.empty()) return cast(given[0].value, DataType::kBool);
  return inputs().empty() ? Wire() : inputs()[0].mask;
}

Wire Call::weight(std::string_view name) const {
  if (const auto given = arguments.weights.find(name); given != arguments.weights.end())
    return given->second;
  const auto found = layer.weights.find(name);
  if (found == layer.weights.end()) return {};
  const Array& stored = found->second;
  require(is_float(stored.type), "its weight '{}' holds {} values", name, name_of(stored.type));
  // The copy is aligned, and lets the file's pages go.
  const Array own{stored.type, stored.shape,
                  Buffer::copy_of(stored.data.data(), stored.data.size())};
  release_pages(stored.data);
  const Wire wire = constant(own.cast(DataType::kFloat32));
  Tensor& tensor = wire.builder().annotate(wire);
  tensor.name = variable_path(layer, name, context.version);
  tensor.origin = Origin::of_variable(tensor.name, tensor.values(), context.keeps_way_back);
  return wire;
}

int Call::spatial_axes() const {
  for (const int count : {1, 2, 3}) {
    if (layer.class_name.find(fmt::format("{}D", count)) != std::string::npos) return count;
  }
  return input().rank() - 2;
}

Wire biased_and_activated(const Call& call, Wire x) {
  const Wire bias = call.weight("bias");
  return activate(call.context, call["activation"], bias ? x + bias : x);
}

}  // namespace pare::keras
