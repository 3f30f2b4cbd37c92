#include "graph/tflite/op_versions.h"

#include <algorithm>

#include "runtime/ops/block_weights.h"

namespace pare {
namespace {

using enum DataType;

// The version in which an op gained each type. Types not listed were there from the start.
struct TypeVersions {
  Op op;
  std::vector<std::pair<DataType, int>> since;
  size_t operand = 0;
};

const std::vector<TypeVersions>& type_versions() {
  static const std::vector<TypeVersions> kTable = [] {
    std::vector<TypeVersions> table = {
        {Op::ABS, {{kInt8, 2}, {kUInt8, 2}, {kInt32, 5}}},
        {Op::ADD, {{kInt8, 2}, {kInt64, 4}}},
        {Op::ARG_MAX, {{kInt8, 2}, {kBool, 3}}},
        {Op::ARG_MIN, {{kInt8, 2}, {kBool, 3}}},
        {Op::BROADCAST_TO, {{kInt8, 3}}},
        {Op::CAST, {{kInt8, 3}, {kFloat16, 5}, {kFloat64, 5}}},
        {Op::CONV_2D, {{kInt8, 3}}},
        {Op::DEPTHWISE_CONV_2D, {{kInt8, 3}}},
        {Op::DEQUANTIZE, {{kInt8, 2}, {kInt16, 3}, {kFloat16, 3}}},
        {Op::DYNAMIC_UPDATE_SLICE, {{kInt64, 2}}, 2},
        {Op::FILL, {{kBool, 2}, {kString, 2}, {kInt8, 3}, {kInt16, 3}}, 1},
        {Op::EQUAL, {{kInt8, 2}, {kString, 3}}},
        {Op::FLOOR_DIV, {{kFloat32, 2}, {kInt8, 3}, {kInt16, 3}}},
        {Op::FULLY_CONNECTED, {{kInt8, 4}}},
        {Op::GATHER, {{kInt8, 2}, {kBool, 3}, {kInt16, 4}}},
        {Op::GATHER_ND, {{kString, 2}, {kInt16, 3}, {kBool, 5}}},
        {Op::GELU, {{kInt8, 2}, {kUInt8, 2}}},
        {Op::MUL, {{kInt8, 2}, {kInt64, 5}}},
        {Op::NOT_EQUAL, {{kInt8, 2}, {kString, 3}}},
        {Op::PAD, {{kInt8, 2}, {kBool, 5}}},
        {Op::PADV2, {{kInt8, 2}, {kBool, 5}}},
        {Op::RANGE, {{kInt64, 2}}},
        {Op::RELU, {{kInt8, 2}, {kUInt8, 2}}},
        {Op::REVERSE_V2, {{kBool, 2}, {kInt8, 3}}},
        {Op::SIGN, {{kInt32, 2}}},
        {Op::SPARSE_TO_DENSE, {{kInt64, 2}, {kInt8, 3}, {kUInt8, 3}}, 2},
        {Op::SPLIT, {{kInt8, 2}, {kInt32, 3}}, 1},
        {Op::SLICE, {{kInt8, 2}, {kString, 3}}},
        {Op::SQUEEZE, {{kString, 2}}},
        {Op::STRIDED_SLICE, {{kInt8, 2}, {kBool, 3}, {kString, 5}}},
        {Op::SUB, {{kInt8, 2}, {kInt64, 4}}},
        {Op::TILE, {{kString, 2}, {kInt8, 3}}},
        {Op::TRANSPOSE, {{kInt8, 2}, {kBool, 3}, {kInt16, 5}}},
        {Op::TRANSPOSE_CONV, {{kInt8, 2}}, 1},
        {Op::UNPACK, {{kInt8, 2}, {kUInt8, 2}, {kBool, 3}}},
    };
    for (const Op op : {Op::AVERAGE_POOL_2D,
                        Op::BATCH_MATMUL,
                        Op::BATCH_TO_SPACE_ND,
                        Op::CONCATENATION,
                        Op::DEPTH_TO_SPACE,
                        Op::EXP,
                        Op::FLOOR_MOD,
                        Op::GREATER,
                        Op::GREATER_EQUAL,
                        Op::L2_NORMALIZATION,
                        Op::LESS,
                        Op::LESS_EQUAL,
                        Op::LOG,
                        Op::LOGISTIC,
                        Op::LOG_SOFTMAX,
                        Op::MAXIMUM,
                        Op::MAX_POOL_2D,
                        Op::MEAN,
                        Op::MINIMUM,
                        Op::MIRROR_PAD,
                        Op::PACK,
                        Op::REDUCE_MAX,
                        Op::REDUCE_MIN,
                        Op::REDUCE_PROD,
                        Op::RELU6,
                        Op::RESIZE_BILINEAR,
                        Op::RESIZE_NEAREST_NEIGHBOR,
                        Op::RSQRT,
                        Op::SOFTMAX,
                        Op::SPACE_TO_BATCH_ND,
                        Op::SPACE_TO_DEPTH,
                        Op::SPLIT_V,
                        Op::SQRT,
                        Op::SQUARED_DIFFERENCE,
                        Op::SUM,
                        Op::TANH,
                        Op::TOPK_V2}) {
      table.push_back({op, {{kInt8, 2}}});
    }
    return table;
  }();
  return kTable;
}

// The version in which an op gained quantized int16 activations, where the table above lacks it.
int int16_version(Op op) {
  switch (op) {
    case Op::CONV_2D:
      return 8;
    case Op::FULLY_CONNECTED:
      return 7;
    case Op::DEPTHWISE_CONV_2D:
    case Op::TRANSPOSE_CONV:
    case Op::SUB:
      return 5;
    case Op::MUL:
    case Op::SPLIT:
    case Op::SLICE:
    case Op::UNPACK:
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::SPACE_TO_BATCH_ND:
    case Op::BATCH_TO_SPACE_ND:
      return 4;
    case Op::ADD:
    case Op::MAX_POOL_2D:
    case Op::AVERAGE_POOL_2D:
    case Op::RELU:
    case Op::RELU6:
    case Op::PACK:
    case Op::TANH:
    case Op::LOGISTIC:
    case Op::BATCH_MATMUL:
    case Op::PAD:
    case Op::PADV2:
    case Op::CONCATENATION:
    case Op::SOFTMAX:
    case Op::MEAN:
    case Op::MIRROR_PAD:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
    case Op::RSQRT:
    case Op::TOPK_V2:
    case Op::BROADCAST_TO:
      return 3;
    case Op::ABS:
    case Op::LEAKY_RELU:
    case Op::EXP:
    case Op::LOG:
      return 2;
    default:
      return 1;
  }
}

class Features {
 public:
  Features(const Subgraph& graph, const Node& node) : graph_(graph), node_(node) {}

  int for_types() const {
    const auto row = std::ranges::find(type_versions(), node_.op, &TypeVersions::op);
    if (row == type_versions().end()) return 1;
    const auto entry =
        std::ranges::find(row->since, in(row->operand).type, &std::pair<DataType, int>::first);
    return entry == row->since.end() ? 1 : entry->second;
  }

  int for_int16() const {
    const bool is_wide = out().type == kInt16 && out().is_quantized();
    return is_wide ? int16_version(node_.op) : 1;
  }

  // Blocks have no version of their own. TensorFlow 2.19 would load them, and then crash or give
  // wrong numbers, so they get the first version that it refuses.
  int for_int4() const {
    if (in(1).type != kInt4) return 1;
    const bool has_blocks = BlockWeights::of(graph_, node_.inputs[1]).has_value();
    if (node_.op == Op::EMBEDDING_LOOKUP) return has_blocks ? 5 : 4;
    if (node_.op != Op::FULLY_CONNECTED) return 7;
    return highest(
        {{true, 10}, {in(0).type == kFloat32, 12}, {in(0).type == kInt16, 13}, {has_blocks, 14}});
  }

  // The highest version that the node's options, ranks or quantization call for.
  int for_options() const {
    const bool hybrid = in(0).type == kFloat32 && in(1).type == kInt8;
    const bool per_channel = in(1).quantization.per_channel();
    const size_t rank = in(0).shape.size();
    const bool wide_broadcast =
        in(0).shape != in(1).shape && std::max(rank, in(1).shape.size()) > 4;
    switch (node_.op) {
      case Op::CONV_2D:
        return highest(
            {{hybrid, 2},
             {hybrid && per_channel, 5},
             {rank == 4 && in(1).shape.size() == 4 && in(0).shape[3] > in(1).shape[3], 6}});
      case Op::DEPTHWISE_CONV_2D: {
        const auto& o = as<fb::DepthwiseOptions>();
        return highest({{o.dilation_w() != 1 || o.dilation_h() != 1, 2},
                        {hybrid, 4},
                        {hybrid && per_channel, 6}});
      }
      case Op::FULLY_CONNECTED: {
        const auto& o = as<fb::FullyConnectedOptions>();
        return highest({{o.weights_format() != 0, 2},
                        {hybrid, 3},
                        {o.keep_dims(), 5},
                        {node_.inputs.size() == 2, 6},
                        {in(1).sparsity != nullptr, 8},
                        {hybrid && o.asymmetric_inputs(), 9},
                        {hybrid && per_channel, 12}});
      }
      case Op::TRANSPOSE_CONV:
        return highest(
            {{node_.input(3) != kAbsent, 3}, {node_.activation() != Activation::NONE, 4}});
      case Op::BATCH_MATMUL:
        return highest({{hybrid && as<fb::BatchMatMulOptions>().asymmetric_inputs(), 4}});
      case Op::MUL:
        return highest({{in(0).is_quantized() && in(1).is_quantized() && out().is_quantized() &&
                             in(0).quantization.scale() * in(1).quantization.scale() >=
                                 out().quantization.scale(),
                         3}});
      case Op::SUB:
      case Op::MAXIMUM:
      case Op::MINIMUM:
        return highest({{wide_broadcast, 3}});
      case Op::DIV:
        return highest({{wide_broadcast, 2}});
      case Op::STRIDED_SLICE: {
        const auto& o = as<fb::StridedSliceOptions>();
        return highest({{rank > 4, 4},
                        {o.ellipsis_mask() != 0 || o.new_axis_mask() != 0, 6},
                        {o.end_is_offset(), 8}});
      }
      case Op::RESIZE_BILINEAR:
        return highest({{as<fb::ResizeBilinearOptions>().half_pixel_centers(), 3}});
      case Op::RESIZE_NEAREST_NEIGHBOR: {
        const auto& o = as<fb::ResizeNearestOptions>();
        return highest({{o.half_pixel_centers() || o.align_corners(), 3}});
      }
      case Op::TRANSPOSE:
        return highest({{rank > 4, 4}, {rank > 5, 6}, {rank > 6, 8}});
      case Op::SLICE:
        return highest({{rank > 4, 5}});
      case Op::PAD:
      case Op::PADV2:
        return highest({{rank > 4, 4}});
      case Op::SELECT:
        return highest({{in(1).shape.size() > 4, 3}});
      case Op::SPACE_TO_BATCH_ND:
      case Op::BATCH_TO_SPACE_ND:
        return highest({{rank != 4, 3}});
      case Op::GATHER:
        return highest({{as<fb::GatherOptions>().batch_dims() != 0, 5}});
      case Op::EMBEDDING_LOOKUP:
        return highest({{per_channel, 4}});
      case Op::DEQUANTIZE:
        return highest({{in(0).quantization.per_channel(), 5}});
      case Op::QUANTIZE:
        return highest({{out().type == kInt16, 2}, {out().quantization.per_channel(), 3}});
      case Op::CAST:
        return highest(
            {{out().type == kInt8, 3}, {out().type == kFloat16 || out().type == kFloat64, 5}});
      case Op::FAKE_QUANT:
        return highest({{as<fb::FakeQuantOptions>().narrow_range(), 2}});
      case Op::WHERE:
        return highest({{in(0).type != kBool, 2}});
      case Op::BROADCAST_TO:
        return 2;  // version 1 had another opcode
      default:
        return 1;
    }
  }

 private:
  static int highest(std::initializer_list<std::pair<bool, int>> needs) {
    int version = 1;
    for (const auto& [applies, since] : needs) version = std::max(version, applies ? since : 1);
    return version;
  }

  template <typename Table>
  const Table& as() const {
    return node_.options.as<Table>();
  }
  const Tensor& tensor(TensorId id) const { return id == kAbsent ? absent_ : graph_.tensors[id]; }
  const Tensor& in(size_t index) const { return tensor(node_.input(index)); }
  const Tensor& out() const { return tensor(node_.outputs.empty() ? kAbsent : node_.outputs[0]); }

  const Subgraph& graph_;
  const Node& node_;
  Tensor absent_;
};

}  // namespace

int32_t lowest_version(const Subgraph& graph, const Node& node) {
  const Features features(graph, node);
  return std::max(
      {features.for_types(), features.for_int16(), features.for_int4(), features.for_options()});
}

}  // namespace pare
