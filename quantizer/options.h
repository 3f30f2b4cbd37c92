#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/targets/stock/narrow_weights.h"
#include "graph/targets/target.h"
#include "quantizer/grid.h"
#include "quantizer/node_recipe.h"
#include "training/data/drop_limits.h"
#include "training/trainer.h"

namespace pare {

enum class Scheme {
  // Weights and activations, asymmetric and per tensor.
  kUInt8,
  // Weights symmetric, and activations asymmetric.
  kInt8,
  // int8 weights, and int16 activations that are centred on zero.
  kInt16x8,
  // Weights only.
  kFloat16,
  // int8 weights, with activations that are quantized anew on each run.
  kDynamic,
};

// As on the command line.
inline std::vector<std::pair<std::string, Scheme>> named_schemes() {
  return {{"uint8", Scheme::kUInt8},
          {"int8", Scheme::kInt8},
          {"int16x8", Scheme::kInt16x8},
          {"float16", Scheme::kFloat16},
          {"dynamic", Scheme::kDynamic}};
}

// Whether a step that can harm is taken. kAuto lets the error on held-out samples decide.
enum class Use { kAuto, kAlways, kNever };

struct QuantizeOptions {
  Scheme scheme = Scheme::kInt8;
  // Of integer weights: 8, or 4 where stock runs those.
  int bits = 8;
  // For 4-bit weights, where stock runs blocks: see NodeRecipe.
  int block = kBlockUnit;
  // They come before all else but `skip`, and the last that matches a node counts.
  std::vector<RecipeRule> node_rules;
  // For int8 weights: one scale per output channel.
  bool per_channel = true;
  // Patterns of node names that stay in float.
  std::vector<std::string> skip;
  // Whether nodes may stay in float: those that have no 8-bit form or that 8 bits would ruin, and
  // those that it takes to meet given `limits`.
  bool allow_float = false;
  // If set, the result meets its `quantizing` rules, and is tailored to it.
  const Target* target = nullptr;
  // Whether a pruned model's weights are stored sparse, where the target allows it.
  bool sparse = true;

  // Of the model's float inputs and outputs: float32, uint8, int8 or int16. By default as the
  // scheme.
  std::optional<DataType> input_type;
  std::optional<DataType> output_type;
  // By position among the inputs. These come before all that is trained, stored or measured.
  std::map<size_t, Grid> input_grids;
  // Gives an image input its range, and is stored in the result.
  Preprocessing preprocessing;
  // For activations that neither FakeQuant nodes nor samples give a range.
  std::optional<Range> default_range;

  // For the model with its signatures joined.
  std::optional<Samples> samples;
  // How many to calibrate on. By default as many as the model's size allows in a short time.
  std::optional<int> most_samples;
  // Whether samples also serve to remove dead channels, refit, round and correct biases.
  bool refine = true;
  Use equalize = Use::kAuto;
  Use search_ranges = Use::kAuto;
  // Fine-tuning with fake quantization, if it has steps. Its seed and threads are those below.
  // The rate is low, as training should only tip weights over to a neighbouring step.
  TrainingOptions training = {.rate = 5e-4};
  DropLimits limits;

  uint64_t seed = 0;
  int threads = 1;

  // What the scheme asks of every node.
  NodeRecipe usual_recipe() const;
  bool quantizes_activations() const { return usual_recipe().is_integer(); }
  // Whether the scheme or a recipe asks for integer activations, or for 4 bits, on any node.
  bool has_integer_nodes() const;
  bool has_4_bit_nodes() const;
  // Smoothing adds float nodes.
  bool smooths() const { return refine && !target && (allow_float || !quantizes_activations()); }
  QuantizingRules rules() const { return target ? *target->quantizing : QuantizingRules(); }
  bool stores_sparse() const { return sparse && rules().takes_sparse_weights; }
  bool has_channel_scales() const { return per_channel && scheme != Scheme::kUInt8; }
};

}  // namespace pare
