// Arithmetic and activations.
#include <bit>
#include <cmath>

#include "runtime/delegates/simd/lowering.h"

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
    {Op::QUANTIZE, Function::kIdentity},
    {Op::RELU, Function::kIdentity, Activation::RELU},
    {Op::RELU6, Function::kIdentity, Activation::RELU6},
    {Op::RELU_N1_TO_1, Function::kIdentity, Activation::RELU_N1_TO_1},
    {Op::ABS, Function::kAbs},
    {Op::NEG, Function::kNegate},
    {Op::SQUARE, Function::kSquare},
    {Op::SQRT, Function::kSqrt, Activation::NONE, 6},
    {Op::FLOOR, Function::kFloor},
    {Op::CEIL, Function::kCeil},
    {Op::ROUND, Function::kRound},
    {Op::HARD_SWISH, Function::kHardSwish},
    {Op::LOGISTIC, Function::kLogistic, Activation::NONE, 12},
    {Op::TANH, Function::kTanh, Activation::NONE, 12},
    {Op::ELU, Function::kElu, Activation::NONE, 12},
});

// Lets the layer that computes an operand do a float activation, or a sum, as it stores its result.
bool fold_into_producer(Lowering& lowering, Function function, const Finish& finish) {
  const OpContext& context = lowering.context();
  const bool adds = function == Function::kAdd;
  if (context.out().type != DataType::kFloat32 || (!adds && function != Function::kIdentity))
    return false;
  for (size_t operand = adds ? 2 : 1; operand-- > 0;) {
    const Layer* producer = lowering.private_input(operand);
    if (!producer || !producer->applies_finish || std::isfinite(producer->finish.clamp.min))
      continue;
    if (adds && (!producer->takes_addend || context.in(0).shape != context.in(1).shape ||
                 lowering.graph().is_constant(lowering.node().inputs[1 - operand])))
      continue;
    const LayerId id = lowering.input(operand);
    if (adds) {
      const LayerId addend = lowering.input(1 - operand);
      lowering.layer(id).inputs.push_back(addend);
      lowering.layer(id).takes_addend = false;
    }
    lowering.layer(id).finish = finish;
    lowering.set_output(id, "fused");
    return true;
  }
  return false;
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
      if (lowering.graph().is_constant(lowering.node().inputs[i])) {
        set_constant(i, lowering.graph().constant(lowering.node().inputs[i]), layer.image);
      } else {
        add_input(lowering, i, layer);
      }
    }
    if (context.inputs.size() > 1) return;
    // Unary functions ignore their second operand, except for this slope.
    map_.operands[1] = {.uniform = true, .scale = context.options<fb::LeakyReluOptions>().alpha()};
    constants_[1].assign(layer.image.planes() + kCellsPerLine, layer.image.is_8bit
                                                                   ? std::bit_cast<Cell>(0x01010101)
                                                                   : map_.operands[1].scale);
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
    // Planes of one cell lie side by side, and can pass for one row.
    for (size_t i = 0; i < 2; ++i) {
      map.operands[i].uniform = has_one_plane_[i];
      map.operands[i].view.data = map.operands[i].view.at(job.part.planes.begin, 0);
    }
    map.output = {job.output.at(job.part.planes.begin, 0), 0, 0, job.part.planes.size()};
    kernel_(map, {{0, 1}, {0, 1}});
  }

 private:
  void set_constant(size_t operand, const Array& values, const Image& image) {
    const int64_t count = element_count(values.shape);
    require(count == 1 || (count == image.channels && values.shape.back() == count),
            "a constant operand is neither a scalar nor one value per channel");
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
    const LayerId source = lowering.input(operand);
    const Image image = lowering.layer(source).image;
    const bool uniform = image.pixels() == 1;
    has_one_plane_[operand] = image.channels != layer.image.channels;
    require(lowering.context().in(operand).rank() == lowering.context().out().rank() &&
                (uniform || image.pixels() == layer.image.pixels()) &&
                !(image.is_8bit && has_one_plane_[operand]),
            "it cannot broadcast along these axes");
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

bool is_elementwise(Op op) { return std::ranges::find(kRows, op, &Row::op) != kRows.end(); }

void lower_fake_quant(Lowering& lowering) {
  const auto& o = lowering.context().options<fb::FakeQuantOptions>();
  const FakeQuantGrid grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range());
  const LayerId source = lowering.input(0);
  const Image image = lowering.layer(source).image;
  require(grid.scale > 0 && !image.is_8bit, "it needs floats, and a range that is not empty");
  const auto run = [grid, kernel = lowering.kernels().fake_quantize](const Job& job, int32_t) {
    kernel(grid, job.inputs[0], job.output, job.part);
  };
  lowering.set_output(lowering.add({{source}, image, lowering.cycles_for(image, 3), run}),
                      "elementwise");
}

void lower_elementwise(Lowering& lowering) {
  const Row& row = *std::ranges::find(kRows, lowering.node().op, &Row::op);
  const Value& output = lowering.context().out();
  const Image image = lowering.image_of(output);
  const Finish finish =
      finish_of(output, lowering.node().options.activation().value_or(row.activation));
  if (fold_into_producer(lowering, row.function, finish)) return;
  Layer layer{.image = image,
              .cycles = lowering.cycles_for(image, image.is_8bit ? 4 * row.cycles + 6 : row.cycles),
              .finish = finish,
              .applies_finish = true};
  layer.run = Elementwise(lowering, row.function, layer);
  lowering.set_output(lowering.add(std::move(layer)), "elementwise");
}

}  // namespace pare::simd
