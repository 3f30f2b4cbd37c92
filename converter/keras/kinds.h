#pragma once

#include <string_view>
#include <vector>

#include "converter/keras/layer.h"

// The table of all layers and ops that Pare knows.
namespace pare::keras {

class Call;

// A weight that a layer has, in the order in which the layer made them.
struct Slot {
  // One of a layer that Keras makes inside this one starts with its attribute, as "cell/kernel".
  std::string name;
  bool is_present = true;
  bool is_trained = true;
};
using Slots = std::vector<Slot>;

// A layer's outputs, from whatever its function finds handiest to return.
struct Results {
  Results(Wire value) : flows{{value}} {}        // NOLINT(google-explicit-constructor)
  Results(Flow flow) : flows{flow} {}            // NOLINT(google-explicit-constructor)
  Results(Flows all) : flows(std::move(all)) {}  // NOLINT(google-explicit-constructor)
  Results(const Wires& values);                  // NOLINT(google-explicit-constructor)
  Flows flows;
};

enum class Mask {
  // The outputs have the masks that the layer's function gives them, if any.
  kOwn,
  // They have that of the first input.
  kKept,
};

struct Kind {
  // With spaces between them.
  std::string_view names;
  Results (*lower)(const Call&);
  Mask mask = Mask::kOwn;
  // Null if it has no weights.
  Slots (*slots)(const Layer&) = nullptr;
};

struct Family {
  std::string_view title;
  std::vector<Kind> kinds;
};

const std::vector<Family>& layer_families();
// For the classes of keras.ops, and the functions in Keras 2's TFOpLambda layers. The two share an
// entry where their names differ only in case and underscores.
const std::vector<Family>& op_families();

// Null if there is none.
const Kind* find_kind(const Layer& layer);
const Kind* find_op_kind(std::string_view name);

// Those that are present.
Slots slots_of(const Layer& layer);
// For the many layers that have just these two.
Slots kernel_and_bias(const Layer& layer);
inline bool has_bias(const Layer& layer) {
  return layer.config["use_bias"].is_null() || layer.config["use_bias"].is_true();
}

// In toolkit.cc. The weights of its inner layer that a wrapper of TF-MOT holds in that one's place.
std::vector<std::string> borrowed_weights(const Layer& wrapper);

// One table per family, each in the file of that name.
std::vector<Kind> activation_layers();
std::vector<Kind> attention_layers();
std::vector<Kind> audio_layers();
std::vector<Kind> convolution_layers();
std::vector<Kind> core_layers();
std::vector<Kind> feature_layers();
std::vector<Kind> image_layers();
std::vector<Kind> merging_layers();
std::vector<Kind> normalization_layers();
std::vector<Kind> pooling_layers();
std::vector<Kind> recurrent_layers();
std::vector<Kind> reshaping_layers();
std::vector<Kind> toolkit_layers();
std::vector<Kind> training_layers();
std::vector<Kind> wrapper_layers();
std::vector<Kind> activation_ops();
std::vector<Kind> elementwise_ops();
std::vector<Kind> array_ops();
std::vector<Kind> reduction_ops();
std::vector<Kind> network_ops();
// Those that no file for stock LiteRT can compute. Each fails with the reason.
std::vector<Kind> refused_layers();

}  // namespace pare::keras
