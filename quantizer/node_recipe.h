#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/data_type.h"

namespace pare {

// How one node computes, and how its weights are stored. Each --type is a way to fill these in.
struct NodeRecipe {
  static constexpr int kFloatBits = 32;

  // float32, uint8, int8 or int16.
  DataType activations = DataType::kFloat32;
  // With float32: whether a layer rounds its input to 8 bits anew on each run.
  bool is_dynamic = false;
  // Of its weights: float32, float16, or integers of 8 or 4 bits.
  int bits = kFloatBits;
  // 4-bit weights that share a scale, or 0 for all of an output channel.
  int block = 0;

  bool is_integer() const { return activations != DataType::kFloat32; }
  bool operator==(const NodeRecipe&) const = default;
};

// What the user asks for the nodes whose names match a pattern.
struct RecipeRule {
  std::string pattern;
  // Gives the activations, and the bits that go with them unless those are given too.
  std::optional<NodeRecipe> kind;
  std::optional<int> bits;
  std::optional<int> block;

  // Such as "*/query/*=dynamic,bits=4,block=64".
  static RecipeRule parse(std::string_view text);
  // `usual` has the bits and the block that the flags give integer weights.
  NodeRecipe applied_to(NodeRecipe recipe, const NodeRecipe& usual) const;
};

// Fails unless stock has blocks of that size.
void require_block_size(int block);

}  // namespace pare
