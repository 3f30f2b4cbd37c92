#include "runtime/ops/traits.h"

#include <algorithm>
#include <array>

namespace pare {

bool is_reshape(Op op) { return op == Op::RESHAPE || op == Op::SQUEEZE || op == Op::EXPAND_DIMS; }

bool only_moves(Op op) {
  constexpr std::array kMoves = {Op::TRANSPOSE, Op::REVERSE_V2, Op::SLICE, Op::STRIDED_SLICE,
                                 Op::GATHER,    Op::SPLIT_V,    Op::UNPACK};
  return is_reshape(op) || std::ranges::count(kMoves, op) > 0;
}

bool takes_strings(Op op) {
  constexpr std::array kOthers = {
      Op::SHAPE,          Op::RANK,  Op::FILL,      Op::TILE,
      Op::GATHER_ND,      Op::EQUAL, Op::NOT_EQUAL, Op::HASHTABLE_IMPORT,
      Op::HASHTABLE_FIND, Op::WHILE, Op::IF,        Op::CUSTOM};
  return only_moves(op) || std::ranges::count(kOthers, op) > 0;
}

bool is_resource_op(Op op) {
  constexpr std::array kOps = {Op::VAR_HANDLE,     Op::READ_VARIABLE, Op::ASSIGN_VARIABLE,
                               Op::CALL_ONCE,      Op::HASHTABLE,     Op::HASHTABLE_IMPORT,
                               Op::HASHTABLE_FIND, Op::HASHTABLE_SIZE};
  return std::ranges::count(kOps, op) > 0;
}

std::optional<LayerSlots> LayerSlots::of(Op op) {
  switch (op) {
    case Op::CONV_2D:
    case Op::FULLY_CONNECTED:
      return LayerSlots{};
    case Op::DEPTHWISE_CONV_2D:
      return LayerSlots{.channel_axis = 3};
    case Op::CONV_3D:
      return LayerSlots{.channel_axis = 4, .reads_patches = false};
    case Op::TRANSPOSE_CONV:
      return LayerSlots{.input = 2, .bias = 3, .reads_patches = false};
    default:
      return std::nullopt;
  }
}

bool is_patch_layer(Op op) {
  const std::optional<LayerSlots> slots = LayerSlots::of(op);
  return slots && slots->reads_patches;
}

}  // namespace pare
