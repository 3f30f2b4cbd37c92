#include "runtime/bindings/delegate/stock_ops.h"

#include <algorithm>
#include <map>

namespace pare::stock {
namespace {

// Reads the fields of an op's C struct in their order. Enums are ints.
class Fields {
 public:
  Fields(const void* start, int version)
      : start_(static_cast<const std::byte*>(start)), version_(version) {}

  template <typename T = int>
  T next() {
    require(start_ != nullptr, "it has no options");
    offset_ = (offset_ + alignof(T) - 1) / alignof(T) * alignof(T);
    T value;
    copy_bytes(&value, start_ + offset_, sizeof value);
    offset_ += sizeof value;
    return value;
  }
  bool flag() { return next<uint8_t>() != 0; }

  Padding padding() {
    const int number = next();
    require(number == 1 || number == 2, "its padding is unknown");
    return number == 1 ? Padding::SAME : Padding::VALID;
  }
  Activation activation() {
    const int number = next();
    require(number >= 0 && number <= static_cast<int>(Activation::RELU6),
            "its activation is no clamp");
    return static_cast<Activation>(number);
  }
  int8_t type() {
    const std::optional<DataType> type = type_of_number(next());
    require(type.has_value(), "its result has an unknown type");
    return static_cast<int8_t>(*type);
  }
  // Up to eight sizes or axes, and then their count.
  std::vector<int32_t> short_list() {
    const auto items = next<std::array<int32_t, 8>>();
    const int count = next();
    require(count >= 0 && count <= std::ssize(items), "its list is too long");
    return {items.begin(), items.begin() + count};
  }
  // A field that came with a later version of the op. In a release before that, its place is the
  // allocator's slack and may hold anything, so only zero is believed of an earlier version.
  template <typename T>
  T since(int version, T value) const {
    require(version_ >= version || value == T{}, "it has an option of a later version");
    return value;
  }

 private:
  const std::byte* start_;
  int version_;
  size_t offset_ = 0;
};

// The type of a bias is that of its tensor, which is all that Pare's kernels go by.
constexpr int8_t kNoBiasType = 0;

Options convolution(Fields fields) {
  const Padding padding = fields.padding();
  const auto [stride_w, stride_h] = fields.next<std::array<int, 2>>();
  const Activation activation = fields.activation();
  const auto [dilation_w, dilation_h] = fields.next<std::array<int, 2>>();
  return Options::make(fb::CreateConv2DOptions, padding, stride_w, stride_h, activation, dilation_w,
                       dilation_h, kNoBiasType);
}

Options depthwise(Fields fields) {
  const Padding padding = fields.padding();
  const auto [stride_w, stride_h, multiplier] = fields.next<std::array<int, 3>>();
  const Activation activation = fields.activation();
  const auto [dilation_w, dilation_h] = fields.next<std::array<int, 2>>();
  return Options::make(fb::CreateDepthwiseOptions, padding, stride_w, stride_h, multiplier,
                       activation, dilation_w, dilation_h);
}

Options transposed_convolution(Fields fields) {
  const Padding padding = fields.padding();
  const auto [stride_w, stride_h] = fields.next<std::array<int, 2>>();
  return Options::make(fb::CreateTransposeConvOptions, padding, stride_w, stride_h,
                       fields.since(4, fields.activation()), kNoBiasType);
}

Options pooling(Fields fields) {
  const Padding padding = fields.padding();
  const auto [stride_w, stride_h, width, height] = fields.next<std::array<int, 4>>();
  return Options::make(fb::CreatePoolOptions, padding, stride_w, stride_h, width, height,
                       fields.activation());
}

Options dense(Fields fields) {
  const Activation activation = fields.activation();
  require(fields.next() == 0, "its weights are shuffled");
  const auto [keep_dims, asymmetric] = fields.next<std::array<bool, 2>>();
  return Options::make(fb::CreateFullyConnectedOptions, activation, 0, keep_dims, asymmetric,
                       kNoBiasType);
}

Options batched_product(Fields fields) {
  const auto [transpose_a, transpose_b] = fields.next<std::array<bool, 2>>();
  return Options::make(fb::CreateBatchMatMulOptions, transpose_a, transpose_b,
                       fields.since(4, fields.flag()));
}

template <auto create>
Options sum(Fields fields) {
  const Activation activation = fields.activation();
  return Options::make(create, activation, fields.flag());
}

Options concatenation(Fields fields) {
  const int axis = fields.next();
  return Options::make(fb::CreateConcatOptions, axis, fields.activation());
}

Options gather(Fields fields) {
  const int axis = fields.next();
  return Options::make(fb::CreateGatherOptions, axis, fields.since(5, fields.next()));
}

Options strided_slice(Fields fields) {
  const auto [begin, end, ellipsis, new_axis, shrink] = fields.next<std::array<int, 5>>();
  return Options::make(fb::CreateStridedSliceOptions, begin, end, ellipsis, new_axis, shrink,
                       fields.since(8, fields.flag()));
}

Options bilinear(Fields fields) {
  const auto [align_corners, half_pixel] = fields.next<std::array<bool, 2>>();
  return Options::make(fb::CreateResizeBilinearOptions, 0, 0, align_corners, half_pixel);
}

Options mirror_pad(Fields fields) {
  constexpr int kSymmetric = 2;
  return Options::make(fb::CreateMirrorPadOptions, fields.next() == kSymmetric);
}

Options none(Fields /*fields*/) { return {}; }

template <auto create, typename T>
Options one(Fields fields) {
  return Options::make(create, fields.next<T>());
}

template <auto create, typename T>
Options two(Fields fields) {
  const auto [first, second] = fields.next<std::array<T, 2>>();
  return Options::make(create, first, second);
}

template <auto create>
Options an_activation(Fields fields) {
  return Options::make(create, fields.activation());
}

template <auto create>
Options a_type(Fields fields) {
  return Options::make(create, fields.type());
}

template <auto create>
Options a_list(Fields fields) {
  const std::vector<int32_t> items = fields.short_list();
  return Options::make(create, &items);
}

struct KnownOp {
  Op op;
  // That of LiteRT 2.4. A later one may add an option that changes the result.
  int highest_version;
  Options (*read)(Fields) = none;
};

constexpr auto kReduction = one<fb::CreateReduceOptions, bool>;

// The ops that some backend has kernels for, and those that compute shapes.
constexpr KnownOp kKnownOps[] = {
    {Op::ABS, 5},
    {Op::ADD, 6, sum<fb::CreateAddOptions>},
    {Op::ARG_MAX, 3, a_type<fb::CreateArgMaxOptions>},
    {Op::ARG_MIN, 3, a_type<fb::CreateArgMinOptions>},
    {Op::AVERAGE_POOL_2D, 3, pooling},
    {Op::BATCH_MATMUL, 4, batched_product},
    {Op::BROADCAST_ARGS, 1},
    {Op::BROADCAST_TO, 4},
    {Op::CAST, 9},
    {Op::CEIL, 1},
    {Op::CONCATENATION, 7, concatenation},
    {Op::CONV_2D, 8, convolution},
    {Op::COS, 2},
    {Op::DENSIFY, 1},
    {Op::DEPTH_TO_SPACE, 2, one<fb::CreateDepthToSpaceOptions, int>},
    {Op::DEPTHWISE_CONV_2D, 7, depthwise},
    {Op::DEQUANTIZE, 9},
    {Op::DIV, 2, an_activation<fb::CreateDivOptions>},
    {Op::ELU, 1},
    {Op::EXP, 2},
    {Op::EXPAND_DIMS, 1},
    {Op::FILL, 5},
    {Op::FLOOR, 1},
    {Op::FLOOR_DIV, 3},
    {Op::FLOOR_MOD, 2},
    {Op::FULLY_CONNECTED, 14, dense},
    {Op::GATHER, 8, gather},
    {Op::GELU, 3, one<fb::CreateGeluOptions, bool>},
    {Op::HARD_SWISH, 1},
    {Op::L2_NORMALIZATION, 2, an_activation<fb::CreateL2NormOptions>},
    {Op::LEAKY_RELU, 2, one<fb::CreateLeakyReluOptions, float>},
    {Op::LOG, 2},
    {Op::LOGISTIC, 3},
    {Op::MAX_POOL_2D, 3, pooling},
    {Op::MAXIMUM, 4},
    {Op::MEAN, 3, kReduction},
    {Op::MINIMUM, 4},
    {Op::MIRROR_PAD, 3, mirror_pad},
    {Op::MUL, 8, an_activation<fb::CreateMulOptions>},
    {Op::NEG, 1},
    {Op::PACK, 5, two<fb::CreatePackOptions, int>},
    {Op::PAD, 6},
    {Op::PADV2, 6},
    {Op::PRELU, 1},
    {Op::QUANTIZE, 6},
    {Op::RANGE, 2},
    {Op::RANK, 1},
    {Op::REDUCE_MAX, 3, kReduction},
    {Op::REDUCE_PROD, 2, kReduction},
    {Op::RELU, 3},
    {Op::RELU6, 3},
    {Op::RELU_0_TO_1, 1},
    {Op::RELU_N1_TO_1, 1},
    {Op::RESHAPE, 1, a_list<fb::CreateReshapeOptionsDirect>},
    {Op::RESIZE_BILINEAR, 4, bilinear},
    {Op::RESIZE_NEAREST_NEIGHBOR, 4, two<fb::CreateResizeNearestOptions, bool>},
    {Op::REVERSE_V2, 4},
    {Op::ROUND, 1},
    {Op::RSQRT, 3},
    {Op::SHAPE, 1, a_type<fb::CreateShapeOptions>},
    {Op::SIN, 2},
    {Op::SLICE, 8},
    {Op::SOFTMAX, 4, one<fb::CreateSoftmaxOptions, float>},
    {Op::SPACE_TO_DEPTH, 2, one<fb::CreateSpaceToDepthOptions, int>},
    {Op::SPLIT, 5, one<fb::CreateSplitOptions, int>},
    {Op::SPLIT_V, 3, one<fb::CreateSplitVOptions, int>},
    {Op::SQRT, 2},
    {Op::SQUARE, 1},
    {Op::SQUARED_DIFFERENCE, 2},
    {Op::SQUEEZE, 2, a_list<fb::CreateSqueezeOptionsDirect>},
    {Op::STRIDED_SLICE, 8, strided_slice},
    {Op::SUB, 5, sum<fb::CreateSubOptions>},
    {Op::SUM, 2, kReduction},
    {Op::TANH, 3},
    {Op::TILE, 3},
    {Op::TRANSPOSE, 9},
    {Op::TRANSPOSE_CONV, 5, transposed_convolution},
    {Op::UNPACK, 6, two<fb::CreateUnpackOptions, int>},
};

}  // namespace

std::optional<DataType> type_of_number(int number) {
  static const std::map<int, DataType> kTypes = {
      {1, DataType::kFloat32}, {2, DataType::kInt32},    {3, DataType::kUInt8},
      {4, DataType::kInt64},   {6, DataType::kBool},     {7, DataType::kInt16},
      {9, DataType::kInt8},    {10, DataType::kFloat16}, {18, DataType::kInt4}};
  const auto found = kTypes.find(number);
  if (found == kTypes.end()) return std::nullopt;
  return found->second;
}

Options options_of(const Node& node, const Registration& registration) {
  const auto* known = std::ranges::find(kKnownOps, static_cast<Op>(registration.op), &KnownOp::op);
  require(known != std::end(kKnownOps), "no backend is faster at this op");
  require(registration.version <= known->highest_version, "its version is newer than Pare");
  return known->read(Fields(node.options, registration.version));
}

}  // namespace pare::stock
