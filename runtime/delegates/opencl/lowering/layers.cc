// Convolutions and products of matrices.
#include "runtime/delegates/opencl/lowering/families.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::opencl {
namespace {

// Each is a launch of its own. Real models have strides of 32 at the most.
constexpr int64_t kMostPhases = 32 * 32;
// Each has a row in a table.
constexpr int64_t kMostProducts = 1 << 20;

// The operands of a layer, as its kernels take them. A hybrid layer runs in floats, on an input
// that is rounded as stock rounds it.
class Operands {
 public:
  // A hybrid layer rounds each run of `row_size` inputs to a grid of its own.
  Operands(PlanBuilder& plan, const OpContext& context, size_t input, size_t bias, int64_t row_size)
      : plan_(plan),
        context_(context),
        x_(context.in(input)),
        bias_(context.node->input(bias)),
        input_(plan.slot_of(context.node->inputs[input])),
        target_(fused_target(plan, context, activation_of_steps(context))) {
    require_constant(plan, context, bias);
    if (is_hybrid()) round_input(row_size);
  }

  bool is_hybrid() const { return !is_8bit(x_.type) && is_8bit(context_.in(1).type); }

  // `layer` has its windows and the places of its output. The filter gives the rest.
  void launch_layer(const char* kernel, Layer layer, const Filter& filter) {
    layer.depth = to_dimension(filter.depth);
    layer.group_channels = to_dimension(filter.group_channels);
    layer.group_blocks = to_dimension(filter.group_blocks());
    layer.blocks = to_dimension(filter.groups * filter.group_blocks());
    const int64_t tiles = layer.lanes > 0 ? layer.pixels : ceiling_of(layer.pixels, kTile);
    layer.jobs = to_dimension(tiles * layer.blocks);
    const Slot channels = channel_table(filter.groups, filter.group_channels, layer.summing);
    plan_.launch(
        kernel, x_.type, {layer.jobs, std::max(layer.lanes, 1)},
        {plan_.record(layer), target_.values, target_.finish, input_, packed(filter), channels});
  }

  void launch_product(Product product, const std::vector<int32_t>& starts) {
    const Slot channels = channel_table(1, product.columns, product.summing);
    const Slot weights = is_hybrid() ? plan_.add({context_.in(1).size() * sizeof(float),
                                                  [read = reader()] { return read().data; }})
                                     : plan_.slot_of(context_.node->inputs[1]);
    plan_.launch("multiply", x_.type, {product.jobs},
                 {plan_.record(product), target_.values, target_.finish, input_, weights,
                  plan_.table(starts), channels});
  }

 private:
  void round_input(int64_t row_size) {
    const int64_t rows = x_.size() / row_size;
    const Run run{.jobs = to_dimension(rows * ceiling_of(row_size, kVector)),
                  .row_size = to_dimension(row_size),
                  .asymmetric = HybridGrid::is_asymmetric(context_)};
    const Slot lows = row_extremes(plan_, kSmaller, input_, rows, row_size);
    const Slot highs = row_extremes(plan_, kLarger, input_, rows, row_size);
    const Slot given = std::exchange(input_, plan_.temporary(x_.type, x_.size()));
    plan_.launch("round_rows", x_.type, {run.jobs},
                 {plan_.record(run), input_, given, lows, highs});
  }

  // Gives the weights in the input's type, when it is called.
  std::function<Array()> reader() const {
    require_constant(plan_, context_, 1);
    return [&graph = plan_.graph(), id = context_.node->inputs[1], dequantizes = is_hybrid()] {
      Array stored = graph.constant(id);
      if (!dequantizes) return stored;
      std::vector<float> real(stored.size());
      HybridGrid::dequantize_weights(stored.data.data(), graph.value(id), real.data());
      return Array::of(stored.shape, std::move(real));
    };
  }

  Slot packed(const Filter& filter) const {
    WeightCache::Key key = {context_.node->inputs[1],
                            static_cast<int64_t>(x_.type),
                            filter.depth,
                            filter.channel_step,
                            filter.groups,
                            filter.group_channels};
    key.insert(key.end(), filter.taps.begin(), filter.taps.end());
    return plan_.add({filter.packed_size() * size_of(x_.type),
                      [filter, read = reader()] { return filter.pack(read()); },
                      &plan_.graph().cache_for(plan_.node()), std::move(key)});
  }

  // For each block a vector of biases, and in 8 bits one of mantissas and one of shifts.
  Slot channel_table(int64_t groups, int64_t group_channels, Summing& summing) const {
    const int32_t channels = to_dimension(groups * group_channels);
    std::vector<Requantizer> requantizers;
    if (is_8bit(x_.type)) {
      const Value& weights = context_.in(1);
      requantizers = channel_requantizers(context_, x_, weights, channels);
      summing = {zero_of(x_), weights.quantization->zero_point() + device_offset(weights.type),
                 requantizers[0].rounds_once};
    }
    const Buffer bias = bias_ == kAbsent ? Buffer() : plan_.graph().constant(bias_).data;
    const int64_t block_size = (requantizers.empty() ? 1 : 3) * kVector;
    const int64_t group_blocks = ceiling_of(group_channels, kVector);
    std::vector<int32_t> table(groups * group_blocks * block_size);
    for (int32_t channel = 0; channel < channels; ++channel) {
      const int64_t within = channel % group_channels;
      const int64_t block = channel / group_channels * group_blocks + within / kVector;
      int32_t* own = &table[block * block_size + within % kVector];
      if (!bias.empty()) copy_bytes(own, bias.data() + channel * sizeof *own, sizeof *own);
      if (requantizers.empty()) continue;
      own[kVector] = requantizers[channel].multiplier.mantissa;
      own[2 * kVector] = requantizers[channel].multiplier.shift;
    }
    return plan_.table(table);
  }

  PlanBuilder& plan_;
  const OpContext& context_;
  const Value& x_;
  TensorId bias_;
  Slot input_;
  Target target_;
};

int64_t image_size(const Value& images) { return images.size() / images.dim(0); }

// For an output that is dense.
Layer layer_of(const Geometry& g) {
  const Strides steps = strides_of(g.output_shape());
  return {.rows = slide_of(g.height),
          .columns = slide_of(g.width),
          .pixels = g.batch * g.height.output * g.width.output,
          .in_channels = g.in_channels,
          .image_step = to_dimension(steps[0]),
          .row_step = to_dimension(steps[1]),
          .column_step = to_dimension(steps[2])};
}

// Rows that fill no tile would leave the device too few jobs, so lanes share each one.
void multiply_rows(Operands& operands, int32_t rows, int32_t depth, int32_t channels) {
  Layer layer = layer_of({rows, {}, {}, depth, channels, 1});
  if (rows < kTile) layer.lanes = lanes_for(depth);
  operands.launch_layer(rows < kTile ? "dense" : "convolve", layer,
                        {{0}, depth, depth, 1, channels});
}

// The outputs of a transposed convolution that lie a stride apart use the same taps. Along one
// axis, they are a plain convolution whose taps step backwards.
struct Phase {
  Slide slide;
  int32_t first_tap;

  // `window` is that of the convolution that is undone.
  static Phase of(const Window& window, int32_t first_output) {
    const Slide whole = slide_of(window);
    const int32_t shifted = first_output + whole.pad;
    const int32_t first_tap = shifted % whole.stride;
    return {{.input = whole.output,
             .output = to_dimension(ceiling_of(whole.input - first_output, whole.stride)),
             .size = to_dimension(ceiling_of(whole.size - first_tap, whole.stride)),
             .stride = 1,
             .dilation = -1,
             .pad = -(shifted / whole.stride)},
            first_tap};
  }
};

}  // namespace

void lower_convolution(PlanBuilder& plan, const OpContext& context) {
  const Geometry g = convolution_geometry(*context.node, context.in(0).shape, context.in(1).shape);
  Operands operands(plan, context, 0, 2, image_size(context.in()));
  const Layer layer = layer_of(g);
  const int64_t taps = int64_t{g.height.size} * g.width.size;
  const bool is_depthwise = context.node->op == Op::DEPTHWISE_CONV_2D;
  if (taps == 1 && g.groups == 1 && g.height.stride == 1 && g.width.stride == 1)
    return multiply_rows(operands, layer.pixels, g.in_channels, g.out_channels);

  const int64_t depth = g.in_channels / g.groups;
  Filter filter{{}, depth, is_depthwise ? 1 : taps * depth, g.groups, g.out_channels / g.groups};
  for (int64_t tap = 0; tap < taps; ++tap)
    filter.taps.push_back(tap * (is_depthwise ? g.out_channels : depth));
  const bool keeps_channels_apart = depth == 1 && filter.group_channels == 1;
  if (keeps_channels_apart) std::swap(filter.groups, filter.group_channels);
  operands.launch_layer(keeps_channels_apart ? "depthwise" : "convolve", layer, filter);
}

void lower_transposed_convolution(PlanBuilder& plan, const OpContext& context) {
  const TransposedConvolution op = TransposedConvolution::of(context);
  const Window& height = op.geometry.height;
  const Window& width = op.geometry.width;
  const int32_t downs = std::min(height.stride, height.input);
  const int32_t acrosses = std::min(width.stride, width.input);
  require(int64_t{downs} * acrosses <= kMostPhases, "its strides multiply to over {}", kMostPhases);
  Operands operands(plan, context, op.input_operand, op.bias_operand, image_size(op.layer.input));
  const Strides steps = strides_of(context.out().shape);
  const Strides filter_steps = strides_of(op.layer.weights.shape);
  const int32_t depth = op.layer.input.dim(3);
  for (int32_t phase = 0; phase < downs * acrosses; ++phase) {
    const int32_t top = phase / acrosses;
    const int32_t left = phase % acrosses;
    const Phase rows = Phase::of(height, top);
    const Phase columns = Phase::of(width, left);
    Filter filter{{}, depth, filter_steps[0], 1, op.layer.channels};
    for (int32_t down = rows.first_tap; down < height.size; down += height.stride) {
      for (int32_t across = columns.first_tap; across < width.size; across += width.stride)
        filter.taps.push_back(down * filter_steps[1] + across * filter_steps[2]);
    }
    const Layer layer{.rows = rows.slide,
                      .columns = columns.slide,
                      .pixels = context.out().dim(0) * rows.slide.output * columns.slide.output,
                      .in_channels = depth,
                      .first = to_dimension(top * steps[1] + left * steps[2]),
                      .image_step = to_dimension(steps[0]),
                      .row_step = to_dimension(downs * steps[1]),
                      .column_step = to_dimension(acrosses * steps[2])};
    operands.launch_layer("convolve", layer, filter);
  }
}

void lower_dense(PlanBuilder& plan, const OpContext& context) {
  require(!BlockWeights::of(context), "its weights have a scale for each block");
  const int32_t depth = context.in(1).dim(1);
  Operands operands(plan, context, 0, 2, depth);
  multiply_rows(operands, to_dimension(context.in().size() / depth), depth, context.in(1).dim(0));
}

void lower_batch_product(PlanBuilder& plan, const OpContext& context) {
  const Value& a = context.in(0);
  const Value& b = context.in(1);
  const Value& y = context.out();
  const auto& options = context.options<fb::BatchMatMulOptions>();
  const size_t no_bias = context.inputs.size();
  Operands operands(plan, context, 0, no_bias, a.dim(-1));
  Product product{.rows = y.dim(-2),
                  .columns = y.dim(-1),
                  .depth = a.dim(options.transpose_a() ? -2 : -1),
                  .a_row_step = a.dim(-1),
                  .a_depth_step = 1,
                  .b_column_step = 1,
                  .b_depth_step = b.dim(-1)};
  if (options.transpose_a()) std::swap(product.a_row_step, product.a_depth_step);
  if (options.transpose_b()) std::swap(product.b_column_step, product.b_depth_step);

  const auto batch_of = [](const Value& x) { return Shape(x.shape.begin(), x.shape.end() - 2); };
  const Shape batch = batch_of(y);
  require(element_count(batch) <= kMostProducts, "it has over {} products", kMostProducts);
  const StridedLoop loop(
      batch, {broadcast_strides(batch_of(a), batch), broadcast_strides(batch_of(b), batch)});
  std::vector<int32_t> starts;
  loop.for_each_row([&](const StridedLoop::Offsets& at) {
    for (int64_t i = 0; i < loop.row_length(); ++i) {
      starts.push_back(to_dimension((at[0] + i * loop.row_steps()[0]) * a.dim(-2) * a.dim(-1)));
      starts.push_back(to_dimension((at[1] + i * loop.row_steps()[1]) * b.dim(-2) * b.dim(-1)));
    }
  });
  product.jobs = to_dimension(element_count(batch) * ceiling_of(product.rows, kTile) *
                              ceiling_of(product.columns, kVector));
  operands.launch_product(product, starts);
}

}  // namespace pare::opencl
