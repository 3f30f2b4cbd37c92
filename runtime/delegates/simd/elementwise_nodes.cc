// Arithmetic and activations.
#include <bit>
#include <cmath>

#include "runtime/delegates/simd/lowering.h"
#include "runtime/ops/unary.h"

namespace pare::simd {
namespace {

struct Row {
  Op op;
  Function function;
  Activation activation = Activation::NONE;
  double cycles = 2.5;
};

constexpr auto kRows = std::to_array<Row>({
    {Op::ADD, Function::kAdd},
    {Op::SUB, Function::kSubtract},
    {Op::MUL, Function::kMultiply},
    {Op::DIV, Function::kDivide, Activation::NONE, 5},
    {Op::MAXIMUM, Function::kMaximum},
    {Op::MINIMUM, Function::kMinimum},
    {Op::SQUARED_DIFFERENCE, Function::kSquaredDifference},
    {Op::PRELU, Function::kPrelu},
    {Op::LEAKY_RELU, Function::kPrelu},
    {Op::RELU, Function::kIdentity, Activation::RELU},
    {Op::RELU6, Function::kIdentity, Activation::RELU6},
    {Op::RELU_N1_TO_1, Function::kIdentity, Activation::RELU_N1_TO_1},
    {Op::ABS, Function::kAbs},
    {Op::NEG, Function::kNegate},
    {Op::SQUARE, Function::kSquare},
    {Op::SQRT, Function::kSqrt, Activation::NONE, 6},
    {Op::RSQRT, Function::kReciprocalSqrt, Activation::NONE, 10},
    {Op::GELU, Function::kGelu, Activation::NONE, 10},
    {Op::FLOOR, Function::kFloor},
    {Op::CEIL, Function::kCeil},
    {Op::ROUND, Function::kRound},
    {Op::HARD_SWISH, Function::kHardSwish},
    {Op::LOGISTIC, Function::kLogistic, Activation::NONE, 9},
    {Op::TANH, Function::kTanh, Activation::NONE, 12},
    {Op::ELU, Function::kElu, Activation::NONE, 12},
});

const Row* row_of(Op op) {
  const auto row = std::ranges::find(kRows, op, &Row::op);
  return row == kRows.end() ? nullptr : &*row;
}

// Lets the layer that computes an operand do a float activation, or a sum, as it stores its result.
bool fold_into_producer(Lowering& lowering, Function function, const Finish& finish) {
  const OpContext& context = lowering.context();
  const bool adds = function == Function::kAdd;
  if (!adds && function != Function::kIdentity) return false;
  for (size_t operand = adds ? 2 : 1; operand-- > 0;) {
    const Layer* producer = lowering.private_input(operand);
    if (!producer || !producer->applies_finish || std::isfinite(producer->finish.clamp.min))
      continue;
    if (adds && (!producer->takes_addend || context.in(0).size() != context.in(1).size() ||
                 context.in(0).size() != context.out().size() ||
                 lowering.graph().is_constant(lowering.node().inputs[1 - operand])))
      continue;
    const LayerId id = lowering.input(operand);
    if (adds) {
      const LayerId addend = lowering.input(1 - operand);
      if (lowering.layer(addend).image != lowering.layer(id).image) continue;
      lowering.layer(id).inputs.push_back(addend);
      lowering.layer(id).takes_addend = false;
    }
    lowering.layer(id).finish = finish;
    lowering.set_output(id, "fused");
    return true;
  }
  return false;
}

// MUL(x, LOGISTIC(x)) in one pass.
bool lower_as_swish(Lowering& lowering, const Finish& finish) {
  const Node& node = lowering.node();
  if (node.op != Op::MUL) return false;
  for (size_t operand = 0; operand < 2; ++operand) {
    const Node* gate = lowering.wiring().plain_producer(node.inputs[1 - operand]);
    if (!gate || gate->op != Op::LOGISTIC || gate->inputs[0] != node.inputs[operand]) continue;
    const auto run = [map = lowering.kernels().floats.map,
                      is_one_pixel = lowering.output_image().pixels() == 1](const Job& job,
                                                                            int32_t) {
      const View input = is_one_pixel ? as_one_row(job.inputs[0], job.part.planes) : job.inputs[0];
      map({.function = Function::kSwish,
           .operands = {{{input}, {input}}},
           .output = is_one_pixel ? as_one_row(job.output, job.part.planes) : job.output,
           .finish = job.finish},
          is_one_pixel ? Part{{0, 1}, {0, 1}} : job.part);
    };
    const Image image = lowering.output_image();
    const double cycles = lowering.cycles_for(image, row_of(Op::LOGISTIC)->cycles);
    lowering.set_output(lowering.add({{lowering.input(operand)}, image, cycles, run, finish}),
                        "swish");
    return true;
  }
  return false;
}

// Copies an 8-bit image's one channel to the other three bytes of its cells.
LayerId add_spreading(Lowering& lowering, LayerId source) {
  const Image image = lowering.layer(source).image;
  const auto run = [](const Job& job, int32_t) {
    const Cell* cells = job.inputs[0].at(0, job.part.rows.begin);
    std::transform(
        cells, cells + ptrdiff_t{job.part.rows.size()} * job.output.width,
        job.output.at(0, job.part.rows.begin), [](Cell cell) {
          return std::bit_cast<Cell>(0x01010101U * (std::bit_cast<uint32_t>(cell) & 0xFF));
        });
  };
  return lowering.add({{source}, image, static_cast<double>(image.pixels()), run});
}

// Whether a constant is the same as one sample of the output in shape, or as all of them.
bool fills_samples(const Value& constant, const Value& output, const Image& image) {
  const int64_t size = constant.size();
  const auto first =
      std::ranges::find_if(constant.shape, [](int32_t length) { return length != 1; });
  return (size == output.size() || size == int64_t{image.pixels()} * image.channels) &&
         std::equal(first, constant.shape.end(),
                    output.shape.end() - (constant.shape.end() - first));
}

class Elementwise {
 public:
  Elementwise(Lowering& lowering, Function function, Layer& layer)
      : kernel_(lowering.kernels_for(layer.image).map),
        map_{function},
        is_one_pixel_(layer.image.pixels() == 1) {
    const OpContext& context = lowering.context();
    if (layer.image.is_8bit) map_.factor = 1 / context.out().scale();
    for (size_t i = 0; i < std::min<size_t>(context.inputs.size(), 2); ++i) {
      const Value& value = context.in(i);
      require(layer.image.is_8bit ? value.is_quantized() : value.type == DataType::kFloat32,
              "it mixes float and other operands");
      if (layer.image.is_8bit) {
        map_.operands[i] = {.scale = value.scale(), .zero = static_cast<float>(zero_byte(value))};
        require(value.scale() * map_.factor < 0x1p20, "an input's scale is too large");
      }
      const TensorId tensor = lowering.node().inputs[i];
      if (!lowering.graph().is_constant(tensor)) {
        add_input(lowering, i, layer);
      } else if (value.size() == 1 ||
                 (value.size() == layer.image.channels && value.dim(-1) == value.size())) {
        set_constant(i, lowering.graph().constant(tensor), layer.image);
      } else {
        require(fills_samples(value, context.out(), layer.image),
                "it cannot broadcast a constant along these axes");
        layer.inputs.push_back(lowering.constant_layer(tensor, layer.image));
      }
    }
    if (context.inputs.size() > 1) return;
    // Unary functions ignore their second operand, except for this slope.
    map_.operands[1].uniform = true;
    constants_[1].assign(layer.image.planes() + kCellsPerLine,
                         context.options<fb::LeakyReluOptions>().alpha());
  }

  void operator()(const Job& job, int32_t /*batch_index*/) {
    Map map = map_;
    map.output = job.output;
    map.finish = job.finish;
    for (size_t i = 0, next = 0; i < 2; ++i) {
      View& view = map.operands[i].view;
      view = constants_[i].empty() ? job.inputs[next++] : View{constants_[i].data(), 1, 0, 1};
      if (has_one_plane_[i]) view.stride = 0;
    }
    if (!is_one_pixel_) return kernel_(map, job.part);
    for (size_t i = 0; i < 2; ++i) {
      map.operands[i].uniform = has_one_plane_[i];
      map.operands[i].view = as_one_row(map.operands[i].view, job.part.planes);
    }
    map.output = as_one_row(job.output, job.part.planes);
    kernel_(map, {{0, 1}, {0, 1}});
  }

 private:
  void set_constant(size_t operand, const Array& values, const Image& image) {
    const int64_t count = element_count(values.shape);
    map_.operands[operand].uniform = true;
    std::vector<Cell>& cells = constants_[operand];
    cells.resize(image.planes() + kCellsPerLine);
    const std::vector<float> numbers = values.to_vector<float>();
    for (int32_t c = 0; c < image.channels; ++c) {
      const float number = numbers[c % count];
      if (image.is_8bit) {
        reinterpret_cast<uint8_t*>(cells.data())[c] =
            static_cast<uint8_t>(number - static_cast<float>(range_of(values.type).min));
      } else {
        cells[c] = number;
      }
    }
  }

  void add_input(Lowering& lowering, size_t operand, Layer& layer) {
    LayerId source = lowering.input(operand);
    const Image image = lowering.layer(source).image;
    const bool uniform = image.pixels() == 1;
    has_one_plane_[operand] = image.channels != layer.image.channels;
    const bool has_same_pixels =
        image.height == layer.image.height && image.width == layer.image.width;
    const OpContext& context = lowering.context();
    require((uniform || has_same_pixels) && (context.in(operand).rank() == context.out().rank() ||
                                             context.in(operand).size() == context.out().size()),
            "it cannot broadcast along these axes");
    if (image.is_8bit && has_one_plane_[operand]) source = add_spreading(lowering, source);
    map_.operands[operand].uniform = uniform;
    if (uniform && layer.inputs.empty()) layer.rows.reset();
    layer.inputs.push_back(source);
  }

  void (*kernel_)(const Map&, const Part&);
  Map map_;
  bool is_one_pixel_;
  std::array<std::vector<Cell>, 2> constants_;
  std::array<bool, 2> has_one_plane_{};
};

}  // namespace

bool is_elementwise(Op op) {
  return row_of(op) || is_unary(op) || op == Op::QUANTIZE || op == Op::DEQUANTIZE;
}

void lower_elementwise(Lowering& lowering) {
  const OpContext& context = lowering.context();
  const Op op = lowering.node().op;
  const Image image = lowering.output_image();
  if (image.is_8bit && lower_as_lookup(lowering)) return;
  require(row_of(op) != nullptr && (!image.is_8bit || !is_unary(op)), "it has no such op");
  const Row& row = *row_of(op);
  const Finish finish =
      finish_of(context.out(), lowering.node().options.activation().value_or(row.activation));
  if (!image.is_8bit && (lower_as_normalization(lowering) || lower_as_swish(lowering, finish) ||
                         fold_into_producer(lowering, row.function, finish)))
    return;
  Layer layer{.image = image,
              .cycles = lowering.cycles_for(image, image.is_8bit ? 4 * row.cycles + 6 : row.cycles),
              .finish = finish,
              .applies_finish = true};
  const bool approximates = op == Op::GELU && context.options<fb::GeluOptions>().approximate();
  layer.run =
      Elementwise(lowering, approximates ? Function::kApproximateGelu : row.function, layer);
  lowering.set_output(lowering.add(std::move(layer)), "elementwise");
}

}  // namespace pare::simd
