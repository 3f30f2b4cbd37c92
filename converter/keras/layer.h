#pragma once

#include <compare>
#include <optional>

#include "converter/keras/setting.h"

namespace pare::keras {

// Of the Keras that saved the file. Releases differ in what some layers compute, mostly with masks.
// A model is converted as it ran when it was trained.
struct Version {
  int generation = 0;
  int release = 0;
  auto operator<=>(const Version&) const = default;
};
inline constexpr Version kKeras3 = {3, 0};
// MultiHeadAttention heeds the masks of its inputs.
inline constexpr Version kAttentionHeedsMasks = {2, 10};
// A merged step is data if it is so in any input. In Keras 2 it had to be so in all, and until now
// Keras 3 dropped the masks.
inline constexpr Version kMergesAnyMask = {3, 4};
// CategoryEncoding drops a last axis of one in one_hot mode, as in Keras 2.
inline constexpr Version kOneHotSqueezes = {3, 4};
// RandomCrop stops cropping at inference.
inline constexpr Version kRandomCropVanishes = {3, 7};
// MultiHeadAttention takes the masks off its inputs, so that layers after it see none on those.
inline constexpr Version kAttentionTakesMasks = {3, 8};
// A softmax gives zeros for a row that is all masked, where earlier releases give equal shares.
inline constexpr Version kSoftmaxZeroesMasked = {3, 10};
// Discretization gives int32, where earlier releases give int64.
inline constexpr Version kNarrowBins = {3, 12};
// Sparsemax gets the published threshold. Earlier releases sum the running sums.
inline constexpr Version kTrueSparsemax = {3, 16};
// Recurrent layers and their wrappers stop passing their mask on. Attention zeroes masked weights.
inline constexpr Version kRecurrentDropsMask = {3, 16};

struct Kind;

// A layer, a model, or an op of a functional graph.
struct Layer {
  // A layer inside this one, and the attribute under which Keras saves it.
  struct Part {
    std::string attribute;
    std::shared_ptr<Layer> layer;
    // In a model: the name by which others refer to it, and the arguments of each of its calls.
    std::string name = {};
    Setting calls = {};
  };

  std::string class_name;
  std::string name;
  // What its variables are named after, if that is not its own name.
  std::string variable_scope;
  Setting config;
  // What a Sequential model was built for, if its file says.
  Setting built_for;
  // Null for a model, and for a layer that Pare does not know.
  const Kind* kind = nullptr;
  bool is_model = false;
  // An op of Keras 3 is no layer, and has no place among the weights.
  bool is_op = false;
  std::vector<Part> parts;
  std::map<std::string, Array, std::less<>> weights;

  bool is_known() const { return kind != nullptr || is_model; }
  // Fails if there is none.
  const Layer& part(std::string_view attribute) const;
  std::string describe() const { return fmt::format("{} '{}'", class_name, name); }
};

// A layer with all that is inside it, from {"class_name": ..., "config": ...}. It has no weights
// yet.
std::shared_ptr<Layer> parse_layer(const Setting& serialized, Version version);

// How the path of one of the layer's weights ends in Keras, such as "attention/query/kernel".
std::string variable_path(const Layer& layer, std::string_view weight, Version version);

// The layer itself or the first inside it that Pare does not know, or null.
const Layer* first_unknown(const Layer& layer);

// How to convert what Pare cannot.
inline constexpr std::string_view kExportRemedy =
    "In Python, write a SavedModel with model.export('folder'), and convert that folder";

}  // namespace pare::keras
