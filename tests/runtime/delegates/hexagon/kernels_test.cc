#include <cmath>

#include "runtime/delegates/hexagon/hexagon_delegate.h"
#include "runtime/ops/window.h"
#include "tests/runtime/delegates/hexagon/random_case.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

struct Sliding {
  int size;
  int stride;
  int dilation;
  int input;
};

Sliding sliding(RandomCase& c, int most_dilation) {
  const int size = c.pick({1, 1, 2, 3, 3, 3, 4, 5});
  const int dilation = c.coin() ? 1 : c.between(1, most_dilation);
  return {size, c.pick({1, 1, 2, 2, 3, 4}), dilation, (size - 1) * dilation + c.between(1, 13)};
}

// Adds weights, perhaps a bias, and the node. `depth` is the number of products in a sum.
TensorId add_layer(RandomCase& c, Op op, std::vector<TensorId> operands, const Shape& filter,
                   int channel_axis, Options options) {
  const int channels = filter[channel_axis];
  const auto depth = static_cast<float>(element_count(filter)) / static_cast<float>(channels);
  const float input_scale = c.tensor(operands.back()).quantization.scale();
  // One layer in four has tiny sums and a multiplier around or above 1.
  const bool amplifies = c.between(0, 3) == 0;
  Quantization grid = c.grid(c.factor(0.001F, 0.01F));
  const float factor = amplifies ? c.factor(0.3F, 20) : c.factor(0.1F, 1) / (60 * std::sqrt(depth));
  const Quantization output = c.grid(input_scale * grid.scale() / factor);
  if (channels > 1 && c.coin()) {
    while (std::ssize(grid.scales) < channels)
      grid.scales.push_back(grid.scales[0] * c.factor(0.1F, 2));
    grid.zero_points.assign(channels, c.type == DataType::kInt8 ? 0 : grid.zero_points[0]);
    grid.axis = channel_axis;
  }
  const TensorId weights = c.constant(filter, grid);
  if (amplifies) {
    Ints values(element_count(filter), grid.zero_point());
    for (int i = 0; i < channels; ++i)
      values[c.between(0, static_cast<int>(values.size()) - 1)] ^= 1;
    c.tensor(weights).data = Array::vector(values).cast(c.type).data;
  } else if (c.zeros > 0) {
    Ints values = c.tensor(weights).values().to_vector<int32_t>();
    for (int32_t& value : values) {
      if (static_cast<float>(c.between(0, 999)) < 1000 * c.zeros) value = grid.zero_point();
    }
    c.tensor(weights).data = Array::vector(values).cast(c.type).data;
  }
  operands.insert(operands.begin() + 1, weights);
  Ints bias(channels);
  for (int32_t& value : bias)
    value = static_cast<int32_t>(static_cast<float>(c.between(-50, 50)) / factor);
  operands.push_back(c.between(0, 4) == 0 ? kAbsent : c.ints(bias));
  return c.node(op, operands, output, std::move(options));
}

TensorId image(RandomCase& c, const Sliding& rows, const Sliding& columns, int channels) {
  return c.input({c.pick({1, 1, 2}), rows.input, columns.input, channels}, c.grid());
}

// Pruned layers get many channels, as with few the dense kernels are cheaper.
int depth_for(RandomCase& c, int usual) {
  return c.zeros > 0 ? c.pick({32, 33, 48, 64, 130}) : usual;
}

void add_convolution(RandomCase& c) {
  const Sliding rows = sliding(c, 3);
  const Sliding columns = sliding(c, 3);
  const int groups = c.pick({1, 1, 1, 1, 2, 3});
  const int depth = depth_for(c, c.pick({1, 2, 3, 3, 4, 7, 8, 16, 33}));
  add_layer(c, Op::CONV_2D, {image(c, rows, columns, groups * depth)},
            {groups * c.channels(), rows.size, columns.size, depth}, 0,
            Options::make(fb::CreateConv2DOptions, c.padding(), columns.stride, rows.stride,
                          c.activation(), columns.dilation, rows.dilation, 0));
}

TEST_CASE("convolutions: plain, dilated and grouped") {
  CHECK(require_exact(150, add_convolution)["hvx matrix"] > 75);
}

TEST_CASE("convolutions of wide images with few channels") {
  require_exact(100, [](RandomCase& c) {
    const Sliding rows = sliding(c, 2);
    Sliding columns = sliding(c, 3);
    columns.input += c.between(0, 150);
    const int groups = c.pick({1, 1, 1, 2});
    const int depth = c.between(1, 12);
    add_layer(c, Op::CONV_2D, {image(c, rows, columns, groups * depth)},
              {groups * c.pick({1, 2, 3, 4, 4, 5, 8, 12}), rows.size, columns.size, depth}, 0,
              Options::make(fb::CreateConv2DOptions, c.padding(), columns.stride, rows.stride,
                            c.activation(), columns.dilation, rows.dilation, 0));
  });
}

void add_pointwise(RandomCase& c) {
  const int depth = depth_for(c, c.channels());
  const TensorId x = c.input({c.between(1, 2), c.between(1, 9), c.between(1, 9), depth}, c.grid());
  if (c.coin()) {
    add_layer(c, Op::CONV_2D, {x}, {c.channels(), 1, 1, depth}, 0,
              Options::make(fb::CreateConv2DOptions, c.padding(), 1, 1, c.activation(), 1, 1, 0));
    return;
  }
  const bool flattens = c.coin();
  add_layer(c, Op::FULLY_CONNECTED, {x},
            {c.channels(), flattens ? to_dimension(element_count(c.tensor(x).shape, 1, 4)) : depth},
            0,
            Options::make(fb::CreateFullyConnectedOptions, c.activation(), 0, !flattens && c.coin(),
                          false, 0));
}

TEST_CASE("pointwise convolutions and dense layers") {
  CHECK(require_exact(100, add_pointwise)["hvx matrix"] > 50);
}

TEST_CASE("depthwise convolutions") {
  require_exact(150, [](RandomCase& c) {
    const Sliding rows = sliding(c, 3);
    const Sliding columns = sliding(c, 3);
    const int depth = c.channels();
    const int multiplier = c.pick({1, 1, 1, 1, 2, depth < 8 ? 8 : 3});
    add_layer(c, Op::DEPTHWISE_CONV_2D, {image(c, rows, columns, depth)},
              {1, rows.size, columns.size, depth * multiplier}, 3,
              Options::make(fb::CreateDepthwiseOptions, c.padding(), columns.stride, rows.stride,
                            multiplier, c.activation(), columns.dilation, rows.dilation));
  });
}

void add_transposed(RandomCase& c) {
  const Sliding rows = sliding(c, 1);
  const Sliding columns = sliding(c, 1);
  const Padding padding = c.padding();
  const auto narrow = [&](const Sliding& axis) {
    return Window::of(padding, axis.input, axis.size, axis.stride, 1).output;
  };
  const Shape output = {c.between(1, 2), rows.input, columns.input, c.channels()};
  const int depth = depth_for(c, c.pick({1, 3, 4, 10, 32}));
  add_layer(c, Op::TRANSPOSE_CONV,
            {c.ints(output), c.input({output[0], narrow(rows), narrow(columns), depth}, c.grid())},
            {output[3], rows.size, columns.size, depth}, 0,
            Options::make(fb::CreateTransposeConvOptions, padding, columns.stride, rows.stride,
                          c.activation(), 0));
}

TEST_CASE("transposed convolutions") {
  CHECK(require_exact(80, add_transposed)["hvx matrix"] > 40);
}

// The weights' zero points are anywhere, so many weights are too far from them for one step.
TEST_CASE("pruned layers of each kind") {
  for (const auto add : {add_convolution, add_pointwise, add_transposed}) {
    auto kernels = require_exact(50, [&](RandomCase& c) {
      c.zeros = c.pick({0.8F, 0.95F, 0.98F});
      add(c);
    });
    CHECK(kernels["hvx sparse matrix"] >= 8);
  }
}

TEST_CASE("sparse layers in rows of any length") {
  constexpr int kLongestRow = 40;
  int columns = 0;
  auto kernels = require_exact(kLongestRow, [&](RandomCase& c) {
    c.zeros = 0.98F;
    const int depth = c.pick({64, 96, 130});
    const int outputs = c.pick({31, 32, 64, 96, 128, 160});
    // Dense layers round in another way.
    if (++columns % 3 == 0) {
      add_layer(c, Op::FULLY_CONNECTED, {c.input({columns, 3 * depth}, c.grid())},
                {outputs, 3 * depth}, 0, {});
      return;
    }
    const int stride = c.between(1, 2);
    add_layer(
        c, Op::CONV_2D, {c.input({1, c.between(1, 2), columns * stride, depth}, c.grid())},
        {outputs, 1, 3, depth}, 0,
        Options::make(fb::CreateConv2DOptions, Padding::SAME, stride, 1, c.activation(), 1, 1, 0));
  });
  CHECK(kernels["hvx sparse matrix"] > kLongestRow * 3 / 4);
}

TEST_CASE("requantizing at the limits of int32 and of the multiplier") {
  require_exact(60, [](RandomCase& c) {
    constexpr int kChannels = 64;
    Quantization grid{.axis = 0};
    Ints bias;
    for (int i = 0; i < kChannels; ++i) {
      // Powers of two put many sums exactly on a tie.
      const int exponent = c.between(-36, c.type == DataType::kInt8 ? 33 : -2);
      grid.scales.push_back(std::ldexp(c.coin() ? 1 : c.factor(0.5F, 1), exponent));
      grid.zero_points.push_back(0);
      const auto step = static_cast<int64_t>(std::ldexp(c.between(-99, 99), -exponent - 1));
      bias.push_back(c.pick(
          {INT32_MIN, INT32_MAX, 0, static_cast<int32_t>(step), static_cast<int32_t>(step)}));
    }
    const TensorId weights = c.constant(Array::filled(c.type, {kChannels, 1}, 1));
    c.tensor(weights).quantization = grid;
    c.node(Op::FULLY_CONNECTED, {c.input({203, 1}, c.grid(1)), weights, c.ints(bias)}, c.grid(1));
  });
}

TEST_CASE("pooling") {
  require_exact(150, [](RandomCase& c) {
    Sliding rows = sliding(c, 1);
    Sliding columns = sliding(c, 1);
    if (c.between(0, 4) == 0) {
      rows.size = rows.input = rows.stride = c.between(1, 70);
      columns.size = columns.input = columns.stride = c.between(1, 70);
    }
    const TensorId x = image(c, rows, columns, c.channels());
    c.node(rows.size > 5 || c.coin() ? Op::AVERAGE_POOL_2D : Op::MAX_POOL_2D, {x},
           c.tensor(x).quantization,
           Options::make(fb::CreatePoolOptions, c.padding(), columns.stride, rows.stride,
                         columns.size, rows.size, c.activation()));
  });
}

TEST_CASE("reductions along any axes") {
  require_exact(120, [](RandomCase& c) {
    const int rank = c.between(3, 5);
    const TensorId x = c.input(c.shape(rank), c.grid());
    const Op op = c.pick({Op::MEAN, Op::MEAN, Op::SUM, Op::REDUCE_MAX});
    const Quantization same = c.tensor(x).quantization;
    const float spread = op == Op::SUM ? c.factor(2, 20) : c.factor(0.2F, 2);
    c.node(op, {x, c.ints({c.between(-rank, rank - 1), c.between(1, rank - 1)})},
           op == Op::REDUCE_MAX ? same : c.grid(same.scale() * spread),
           Options::make(fb::CreateReduceOptions, c.coin()));
  });
}

TEST_CASE("binary ops, with broadcasting") {
  require_exact(300, [](RandomCase& c) {
    using enum Op;
    const Op op = c.pick({ADD, ADD, SUB, MUL, MUL, SQUARED_DIFFERENCE, PRELU, MINIMUM, MAXIMUM});
    const bool is_extreme = op == MINIMUM || op == MAXIMUM;
    const Shape whole = c.shape(c.between(1, 5));
    const Quantization first = c.grid();
    const Quantization second =
        is_extreme || c.between(0, 4) == 0 ? first : c.grid(c.factor(1e-4F, 0.3F));
    const auto part = [&] {
      if (c.coin()) return whole;
      Shape shape(whole.begin() + c.between(0, rank_of(whole)), whole.end());
      for (int32_t& size : shape) size = c.between(0, 3) == 0 ? 1 : size;
      return shape;
    };
    const TensorId a = c.input(part(), first);
    const TensorId b = c.coin() ? c.input(part(), second) : c.constant(part(), second);
    const float larger = std::max(first.scale(), second.scale());
    const float natural = op == MUL                  ? first.scale() * second.scale() * 50
                          : op == SQUARED_DIFFERENCE ? larger * larger * 50
                                                     : larger;
    const float scale = natural * (c.between(0, 3) == 0 ? c.factor(1e-3F, 1) : c.factor(0.5F, 3));
    const Activation activation = c.activation();
    c.node(op, {a, b}, is_extreme ? first : c.grid(scale),
           op == ADD   ? Options::make(fb::CreateAddOptions, activation, false)
           : op == SUB ? Options::make(fb::CreateSubOptions, activation, false)
           : op == MUL ? Options::make(fb::CreateMulOptions, activation)
                       : Options());
  });
}

TEST_CASE("unary ops, and requantizing between types") {
  require_exact(100, [](RandomCase& c) {
    using enum Op;
    const Op op = c.pick({RELU, RELU6, RELU_N1_TO_1, LOGISTIC, TANH, HARD_SWISH, NEG, RSQRT,
                          LEAKY_RELU, QUANTIZE, QUANTIZE});
    Quantization grid = c.grid();
    if (op == RSQRT) grid.zero_points = {range_of(c.type).min};  // it takes nothing below zero
    const TensorId x = c.input({c.between(1, 5), c.channels()}, grid);
    if (op == QUANTIZE) c.type = c.pick({DataType::kUInt8, DataType::kInt8});
    c.node(op, {x}, c.grid(c.factor(0.004F, 0.1F)),
           op == LEAKY_RELU ? Options::make(fb::CreateLeakyReluOptions, c.pick({0.2F, -0.5F, 3.0F}))
                            : Options());
  });
}

TEST_CASE("softmax and L2 normalization") {
  require_exact(60, [](RandomCase& c) {
    const TensorId x = c.input(c.shape(c.between(1, 4)), c.grid());
    const int lowest = range_of(c.type).min;
    if (c.coin()) {
      c.node(Op::SOFTMAX, {x}, Quantization::per_tensor(1.0F / 256, lowest),
             Options::make(fb::CreateSoftmaxOptions, c.factor(0.5F, 8)));
    } else {
      c.node(Op::L2_NORMALIZATION, {x}, Quantization::per_tensor(1.0F / 128, lowest + 128));
    }
  });
}

TEST_CASE("arg max and arg min") {
  require_exact(50, [](RandomCase& c) {
    const int rank = c.between(1, 4);
    const std::vector<TensorId> operands = {c.input(c.shape(rank), c.grid()),
                                            c.constant(Array::scalar(c.between(-rank, rank - 1)))};
    c.type = c.pick({DataType::kInt32, DataType::kInt64});
    const auto index = static_cast<int8_t>(c.type);
    c.coin() ? c.node(Op::ARG_MAX, operands, {}, Options::make(fb::CreateArgMaxOptions, index))
             : c.node(Op::ARG_MIN, operands, {}, Options::make(fb::CreateArgMinOptions, index));
  });
}

TEST_CASE("resizing") {
  require_exact(80, [](RandomCase& c) {
    const Quantization grid = c.grid();
    const std::vector<TensorId> operands = {c.input(c.shape(4), grid),
                                            c.ints({c.between(1, 12), c.between(1, 12)})};
    const int mode = c.between(0, 2);
    c.coin() ? c.node(Op::RESIZE_BILINEAR, operands, grid,
                      Options::make(fb::CreateResizeBilinearOptions, 0, 0, mode == 1, mode == 2))
             : c.node(Op::RESIZE_NEAREST_NEIGHBOR, operands, grid,
                      Options::make(fb::CreateResizeNearestOptions, mode == 1, mode == 2));
  });
}

TEST_CASE("slices, transposes, reversals and broadcasts") {
  require_exact(150, [](RandomCase& c) {
    const int rank = c.between(1, 6);
    const Quantization grid = c.grid();
    Shape shape = c.shape(rank);
    Ints begin, size, end, steps;
    Ints order = sequence(rank);
    for (int axis = 0; axis < rank; ++axis) {
      begin.push_back(c.between(0, shape[axis] - 1));
      size.push_back(c.coin() ? -1 : c.between(1, shape[axis] - begin[axis]));
      steps.push_back(c.pick({1, 1, 2, 3, -1, -2}));
      end.push_back(steps[axis] > 0 ? shape[axis] : -shape[axis] - 1);
      std::swap(order[axis], order[c.between(0, axis)]);
    }
    const int form = c.between(0, 4);
    const Shape whole = shape;
    if (form == 4) shape[order[0]] = 1;
    const TensorId x = c.input(shape, grid);
    if (form == 0) c.node(Op::SLICE, {x, c.ints(begin), c.ints(size)}, grid);
    if (form == 1) c.node(Op::STRIDED_SLICE, {x, c.ints(begin), c.ints(end), c.ints(steps)}, grid);
    if (form == 2) c.node(Op::TRANSPOSE, {x, c.ints(order)}, grid);
    if (form == 3) c.node(Op::REVERSE_V2, {x, c.ints({order[0]})}, grid);
    if (form == 4) c.node(Op::BROADCAST_TO, {x, c.ints(whole)}, grid);
  });
}

TEST_CASE("moving between space and depth") {
  require_exact(40, [](RandomCase& c) {
    const int block = c.between(1, 3);
    const Shape s = c.shape(4);
    const Quantization grid = c.grid();
    c.coin() ? c.node(Op::SPACE_TO_DEPTH, {c.input({s[0], s[1] * block, s[2] * block, s[3]}, grid)},
                      grid, Options::make(fb::CreateSpaceToDepthOptions, block))
             : c.node(Op::DEPTH_TO_SPACE, {c.input({s[0], s[1], s[2], s[3] * block * block}, grid)},
                      grid, Options::make(fb::CreateDepthToSpaceOptions, block));
  });
}

TEST_CASE("padding and mirroring") {
  require_exact(80, [](RandomCase& c) {
    const Shape shape = c.shape(c.between(1, 4));
    const Op op = c.pick({Op::PAD, Op::PADV2, Op::MIRROR_PAD, Op::MIRROR_PAD});
    const bool repeats_edge = c.coin();
    Ints amounts;
    for (size_t i = 0; i < 2 * shape.size(); ++i)
      amounts.push_back(c.between(0, std::min(3, shape[i / 2] - (repeats_edge ? 0 : 1))));
    const Quantization grid = c.grid();
    std::vector<TensorId> operands = {c.input(shape, grid),
                                      c.constant(Array::of({rank_of(shape), 2}, amounts))};
    if (op == Op::PADV2) operands.push_back(c.constant({}, grid));
    c.node(op, operands, grid, Options::make(fb::CreateMirrorPadOptions, repeats_edge));
  });
}

TEST_CASE("joining, with and without rescaling") {
  require_exact(80, [](RandomCase& c) {
    Shape shape = c.shape(c.between(1, 4));
    const int axis = c.between(0, rank_of(shape) - 1);
    const bool packs = c.coin();
    const Quantization grid = c.grid();
    std::vector<TensorId> parts = {c.input(shape, grid)};
    for (int more = c.between(0, 3); more > 0; --more) {
      if (!packs) shape[axis] = c.between(1, 40);
      const Quantization own = c.coin() ? grid : c.grid();
      parts.push_back(c.coin() ? c.input(shape, own) : c.constant(shape, own));
    }
    packs ? c.node(Op::PACK, parts, grid,
                   Options::make(fb::CreatePackOptions, static_cast<int>(parts.size()), axis))
          : c.node(Op::CONCATENATION, parts, grid,
                   Options::make(fb::CreateConcatOptions, axis, Activation::NONE));
  });
}

TEST_CASE("splitting") {
  require_exact(60, [](RandomCase& c) {
    Shape shape = c.shape(c.between(2, 4));
    const int axis = c.between(0, rank_of(shape) - 1);
    const int parts = c.between(2, 3);
    const Op op = c.pick({Op::SPLIT, Op::SPLIT_V, Op::UNPACK});
    shape[axis] = op == Op::UNPACK ? parts : shape[axis] * parts;
    const Quantization grid = c.grid();
    const TensorId x = c.input(shape, grid);
    const TensorId along = c.constant(Array::scalar(axis));
    if (op == Op::SPLIT) c.node(op, {along, x}, grid, {}, parts);
    if (op == Op::SPLIT_V) c.node(op, {x, c.ints({-1, 1}), along}, grid, {}, 2);
    if (op == Op::UNPACK)
      c.node(op, {x}, grid, Options::make(fb::CreateUnpackOptions, parts, axis), parts);
  });
}

TEST_CASE("in a longer graph, tensors that share memory keep their values") {
  require_exact(40, [](RandomCase& c) {
    const int depth = c.channels();
    const Shape shape = {1, c.between(2, 7), c.between(2, 7), depth};
    std::vector<TensorId> made = {c.input(shape, c.grid())};
    for (int step = 0; step < 10; ++step) {
      const auto any = [&] { return made[c.between(0, static_cast<int>(made.size()) - 1)]; };
      const TensorId x = any();
      const Quantization grid = c.tensor(x).quantization;
      const int form = c.between(0, 3);
      if (form == 0) {
        const TensorId y = any();
        const float coarser = std::max(grid.scale(), c.tensor(y).quantization.scale());
        made.push_back(c.node(Op::ADD, {x, y}, c.grid(2 * coarser)));
      } else if (form == 1) {
        const TensorId wide = c.node(Op::EXPAND_DIMS, {x, c.constant(Array::scalar(0))}, grid);
        const TensorId flat = c.node(Op::SQUEEZE, {wide}, grid);
        made.push_back(c.node(Op::RESHAPE, {flat, c.ints(shape)}, grid));
      } else if (form == 2) {
        made.push_back(add_layer(c, Op::DEPTHWISE_CONV_2D, {x}, {1, 3, 3, depth}, 3,
                                 Options::make(fb::CreateDepthwiseOptions, Padding::SAME, 1, 1, 1,
                                               Activation::NONE, 1, 1)));
      } else {
        made.push_back(add_layer(c, Op::CONV_2D, {x}, {depth, 1, 1, depth}, 0,
                                 Options::make(fb::CreateConv2DOptions, Padding::SAME, 1, 1,
                                               Activation::NONE, 1, 1, 0)));
      }
    }
    c.graph().outputs = {made[1], made[5], made.back()};
  });
}

TEST_CASE("refused nodes fall back with their rule, and the DSP takes what lies around them") {
  RandomCase c(1);
  const Quantization grid = c.grid();
  const TensorId x = c.node(Op::RELU, {c.input({2, 6}, grid)}, grid);
  const TensorId product = c.node(Op::FULLY_CONNECTED, {x, c.input({6, 6}, grid)}, c.grid(1));
  const TensorId tiled =
      c.node(Op::TILE, {product, c.ints({1, 2})}, c.tensor(product).quantization);
  c.node(Op::TANH, {tiled}, grid);
  const auto model = std::make_shared<const Model>(c.model);
  choose_skel("v66");
  Interpreter interpreter(model, {{make_hexagon_delegate()}});
  std::vector<std::string> rules;
  for (const NodeReport& report : interpreter.placement())
    rules.push_back(report.refusals.empty() ? report.backend : report.refusals[0]);
  CHECK(rules == std::vector<std::string>{"hexagon", "hexagon: its operand 1 must be a constant",
                                          "hexagon: the DSP has no kernel for TILE", "hexagon"});
  require_close(interpreter.run(c.inputs), Interpreter(model).run(c.inputs), 0);
}

// Packets for each vector of output, in the emulator.
double packets_per_vector(const RandomCase& c) {
  Interpreter interpreter(std::make_shared<const Model>(c.model), {{make_hexagon_delegate()}});
  const int64_t packets = interpreter.profile()[0].counters.at("packets");
  return static_cast<double>(packets) * 128 / static_cast<double>(interpreter.outputs()[0]->size());
}

TEST_CASE("few channels do not leave most of each vector idle") {
  choose_skel("v66");
  const Op op = GENERATE(Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::AVERAGE_POOL_2D, Op::ADD);
  const auto cost = [&](int channels) {
    RandomCase c(2);
    const Quantization grid = c.grid();
    const TensorId x = c.input({1, 32, 256, op == Op::CONV_2D ? 4 : channels}, grid);
    const Quantization small = c.grid(1e-3F);
    if (op == Op::CONV_2D) {
      c.node(
          op, {x, c.constant({channels, 1, 1, 4}, small)}, grid,
          Options::make(fb::CreateConv2DOptions, Padding::SAME, 1, 1, Activation::NONE, 1, 1, 0));
    } else if (op == Op::DEPTHWISE_CONV_2D) {
      c.node(op, {x, c.constant({1, 3, 3, channels}, small)}, grid,
             Options::make(fb::CreateDepthwiseOptions, Padding::SAME, 1, 1, 1, Activation::NONE, 1,
                           1));
    } else if (op == Op::ADD) {
      c.node(op, {x, c.constant({channels}, small)}, grid);
    } else {
      c.node(op, {x}, grid,
             Options::make(fb::CreatePoolOptions, Padding::VALID, 1, 1, 3, 3, Activation::NONE));
    }
    return packets_per_vector(c);
  };
  // With a vector for each pixel, 8 channels would cost 16 times as much as 128.
  INFO(name_of(op));
  CHECK(cost(8) < 2 * cost(128));
}

TEST_CASE("the skel that traps on misaligned access is another than the one that ships") {
  RandomCase c(3);
  c.node(Op::FULLY_CONNECTED, {c.input({8, 64}, c.grid()), c.constant({32, 64}, c.grid())},
         c.grid());
  choose_skel("v66");
  const double plain = packets_per_vector(c);
  choose_strict_skel();
  CHECK(packets_per_vector(c) > plain);
}

}  // namespace
}  // namespace pare::testing
