// Convolutions and dense layers.
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/delegates/simd/lowering.h"
#include "runtime/delegates/simd/matrix.h"
#include "runtime/ops/hybrid_grid.h"

namespace pare::simd {

struct Product {
  BlockChoice choice;
  std::optional<PackedMatrix> packed;
};

namespace {

// Takes as much of a weight as fits a signed byte, and leaves the rest.
int8_t take_term(int16_t& weight) {
  const auto term = static_cast<int8_t>(std::clamp<int>(weight, INT8_MIN, INT8_MAX));
  weight = static_cast<int16_t>(weight - term);
  return term;
}

bool is_all_zero(std::span<const int16_t> weights) {
  return std::ranges::all_of(weights, [](int16_t weight) { return weight == 0; });
}

// The node's weights, bias and scales.
class Parameters {
 public:
  Parameters(const Lowering& lowering, int32_t channels)
      : graph_(lowering.graph()),
        context_(lowering.context()),
        channels_(channels),
        input_offset_(lowering.kernels().input_offset) {
    const Node& node = *context_.node;
    require(graph_.is_constant(node.inputs[1]) &&
                (node.input(2) == kAbsent || graph_.is_constant(node.input(2))),
            "the weights or the bias are not constant");
    require(context_.in(1).size() > 0, "it has no weights");
    if (!is_8bit(context_.in().type)) return;
    const double largest_sum = 255.0 * 255 * static_cast<double>(context_.in(1).size()) / channels;
    const std::vector<double> biases = bias().to_vector<double>();
    for (int32_t channel = 0; channel < channels; ++channel) {
      scales_.push_back(static_cast<float>(static_cast<double>(context_.in().scale()) *
                                           context_.in(1).quantization->scale(channel) /
                                           context_.out().scale()));
      require(scales_.back() * (largest_sum + std::abs(biases[channel])) < 0x1p31 - 0x1p10,
              "the requantization factor is too large");
    }
  }

  bool is_hybrid() const { return context_.in().type != context_.in(1).type; }
  // Padded to whole cells, as the biases are.
  std::vector<float> scales() const { return padded(scales_); }
  std::vector<float> float_bias() const { return padded(bias().to_vector<float>()); }

  Buffer float_weights() const {
    const Array stored = graph_.constant(context_.node->inputs[1]);
    if (!is_hybrid()) return stored.data;
    std::vector<float> real(context_.in(1).size());
    HybridGrid::dequantize_weights(stored.data.data(), context_.in(1), real.data());
    return Buffer::adopt(std::move(real));
  }

  // Less their zero point.
  std::vector<int16_t> integer_weights() const {
    const Array stored = graph_.constant(context_.node->inputs[1]);
    const int32_t zero = context_.in(1).quantization->zero_point();
    std::vector<int16_t> weights(stored.data.size());
    dispatch<uint8_t, int8_t>(stored.type, [&]<typename T>(T) {
      std::ranges::transform(stored.data.as<T>(), weights.begin(),
                             [&](T weight) { return static_cast<int16_t>(weight - zero); });
    });
    return weights;
  }

  // For dot products, which do not subtract the input's zero point. `sums` are each channel's.
  std::vector<Cell> integer_bias(const std::vector<uint32_t>& sums) const {
    const std::vector<int32_t> given = bias().to_vector<int32_t>();
    const uint32_t offset = zero_byte(context_.in()) - input_offset_;
    std::vector<Cell> cells;
    for (int32_t channel = 0; channel < channels_; ++channel)
      cells.push_back(std::bit_cast<Cell>(given[channel] - offset * sums[channel]));
    return padded(std::move(cells));
  }

 private:
  Array bias() const {
    const TensorId tensor = context_.node->input(2);
    return tensor == kAbsent ? Array::filled(DataType::kInt32, {channels_}, 0)
                             : graph_.constant(tensor);
  }
  std::vector<float> padded(std::vector<float> values) const {
    values.resize(round_up(channels_, kBytesPerCell));
    return values;
  }

  const GraphView& graph_;
  const OpContext& context_;
  int32_t channels_;
  int32_t input_offset_;
  std::vector<float> scales_;
};

template <typename T>
std::vector<T> transposed(std::span<const T> values, size_t columns) {
  const size_t rows = values.size() / columns;
  std::vector<T> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) result[i % columns * rows + i / columns] = values[i];
  return result;
}

// `is_transposed` says that the output channel is the weights' last axis, and not their first.
DenseMatrix matrix_of(const Parameters& parameters, const Image& input, int32_t taps, int32_t rows,
                      bool is_transposed) {
  DenseMatrix matrix{rows, taps * input.planes(), input.is_8bit};
  if (!input.is_8bit) {
    const Buffer weights = parameters.float_weights();
    matrix.terms = {is_transposed ? Buffer::adopt(transposed(weights.as<float>(), rows)) : weights};
    matrix.bias = parameters.float_bias();
    return matrix;
  }
  std::vector<int16_t> weights = parameters.integer_weights();
  if (is_transposed) weights = transposed<int16_t>(weights, rows);
  const size_t depth = weights.size() / rows;
  std::vector<uint32_t> sums;
  for (size_t start = 0; start < weights.size(); start += depth)
    sums.push_back(std::accumulate(&weights[start], &weights[start] + depth, 0U));
  matrix.bias = parameters.integer_bias(sums);
  matrix.scales = parameters.scales();
  const size_t padded_channels = round_up(input.channels, kBytesPerCell);
  while (!is_all_zero(weights)) {
    std::vector<int8_t> term(padded_channels * taps * rows);
    for (size_t from = 0, to = 0; to < term.size(); to += padded_channels) {
      for (int32_t c = 0; c < input.channels; ++c) term[to + c] = take_term(weights[from++]);
    }
    matrix.terms.push_back(Buffer::adopt(std::move(term)));
  }
  return matrix;
}

// Rounds an image to the 8-bit grid that a hybrid layer would quantize it to.
LayerId round_for_hybrid(Lowering& lowering, LayerId source) {
  const Image image = lowering.layer(source).image;
  const auto run = [&kernels = lowering.kernels(), image,
                    asymmetric = HybridGrid::is_asymmetric(lowering.context())](const Job& job,
                                                                                int32_t) {
    const Clamp extent = kernels.extent(job.inputs[0], image.planes(), image.pixels());
    const HybridGrid grid = HybridGrid::of(extent.min, extent.max, asymmetric);
    Cell step = grid.scale > 0 ? grid.scale : 1;
    kernels.floats.map({.function = Function::kRoundToStep,
                        .operands = {{{job.inputs[0]}, {{&step}, true}}},
                        .output = job.output,
                        .finish = {0, {grid.steps.min * step, grid.steps.max * step}}},
                       job.part);
  };
  return lowering.add({.inputs = {source},
                       .image = image,
                       .cycles = lowering.cycles_for(image, 8),
                       .run = run,
                       .rows = std::nullopt,
                       .plane_step = 0,
                       .splits_rows = false});
}

LayerId input_of(Lowering& lowering, const Parameters& parameters) {
  const LayerId source = lowering.input(0);
  return parameters.is_hybrid() ? round_for_hybrid(lowering, source) : source;
}

// A convolution is a matrix times the taps of its window.
void lower_product(Lowering& lowering, const Window& height, const Window& width,
                   int32_t channels) {
  const Parameters parameters(lowering, channels);
  LayerId source = input_of(lowering, parameters);
  const Image input = lowering.layer(source).image;
  const int64_t taps = int64_t{height.size} * width.size;
  require(taps * input.planes() <= PackedMatrix::kMostColumns, "each output has too many weights");
  const bool unfolds = taps > 1 || height.stride > 1 || width.stride > 1;
  if (unfolds) {
    source = lowering.unfold(source, height, width);
    lowering.layer(source).storage = Layer::Storage::kBands;
    require(lowering.layer(source).image.row_bytes() < 1 << 26, "its rows are too long");
  }
  Layer layer{.inputs = {source},
              .image = {height.output, width.output, channels, input.is_8bit},
              .finish = finish_of(lowering.context().out(), lowering.node().activation()),
              .plane_step = PackedMatrix::kRowStep / input.channels_per_cell(),
              .applies_finish = true,
              .takes_addend = !input.is_8bit};
  std::string name;
  if (lowering.depth() != Lowering::Depth::kCheck) {
    const int32_t pixels = layer.image.pixels();
    std::shared_ptr<Product>& product = lowering.shared_product(pixels);
    if (!product) {
      DenseMatrix matrix = matrix_of(parameters, input, static_cast<int32_t>(taps), channels,
                                     lowering.node().op == Op::DEPTHWISE_CONV_2D);
      product =
          std::make_shared<Product>(Product{BlockChoice::of(matrix, lowering.kernels(), pixels)});
      if (lowering.depth() == Lowering::Depth::kPack)
        product->packed.emplace(std::move(matrix), product->choice, lowering.kernels().lanes,
                                pixels, lowering.program().memory);
    }
    layer.cycles = product->choice.cycles;
    layer.run = [product](const Job& job, int32_t) { product->packed->multiply(job); };
    name = (unfolds ? "unfold, " : "") + product->choice.name;
    lowering.set_why_dense(product->choice.why_dense);
  }
  lowering.set_output(lowering.add(std::move(layer)), name);
}

// A depthwise kernel, and the weights of all planes in the form that it takes.
struct Filters {
  SweepKernel kernel = nullptr;
  std::vector<Cell> weights;
  std::vector<Cell> bias;
};

// From [tap][channel] to [plane][tap][channel in the cell].
template <typename T>
std::vector<Cell> by_plane(std::span<const T> weights, const Image& image) {
  const size_t taps = weights.size() / image.channels;
  const size_t group = image.channels_per_cell();
  std::vector<Cell> result(taps * group * image.planes());
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t c = i % image.channels;
    result[(c / group * taps + i / image.channels) * group + c % group] = weights[i];
  }
  return result;
}

class Depthwise {
 public:
  Depthwise(const Kernels& kernels, const Parameters& parameters, const Sweep& sweep,
            const Image& image)
      : sweep_(sweep), scales_(parameters.scales()), choices_(image.planes()) {
    const CellKernels& cells = image.is_8bit ? kernels.bytes : kernels.floats;
    const SweepKernel fast =
        is_fast(sweep) ? cells.depthwise[sweep.width.size / 5][sweep.width.stride - 1] : nullptr;
    if (!image.is_8bit) {
      filters_[0] = {is_narrow(sweep, kernels) ? kernels.narrow_depthwise
                     : fast                    ? fast
                                               : cells.weighted_sum,
                     by_plane(parameters.float_weights().as<float>(), image),
                     parameters.float_bias()};
      return;
    }
    const std::vector<int16_t> weights = parameters.integer_weights();
    filters_[0] = {cells.weighted_sum, by_plane<int16_t>(weights, image), parameters.float_bias()};
    if (!fast) return;
    std::vector<uint32_t> sums(image.channels);
    for (size_t i = 0; i < weights.size(); ++i) sums[i % image.channels] += weights[i];
    if (sweep.width.size == 3)
      add_dot_products(2, kernels.two_term_depthwise[sweep.width.stride - 1], weights, image,
                       parameters.integer_bias(sums));
    add_dot_products(1, fast, weights, image, parameters.integer_bias(sums));
    for (size_t terms = 0; terms < filters_.size(); ++terms) {
      if (std::ranges::count(choices_, terms) == 0) filters_[terms] = {};
    }
  }

  static bool is_fast(const Sweep& sweep) {
    const Window& h = sweep.height;
    const Window& w = sweep.width;
    return sweep.multiplier == 1 && h.size == w.size && (w.size == 3 || w.size == 5) &&
           h.stride == w.stride &&
           (w.stride == 1 || (w.stride == 2 && h.dilation == 1 && w.dilation == 1));
  }

  static bool is_narrow(const Sweep& sweep, const Kernels& kernels) {
    const auto keeps_size = [](const Window& w) {
      return w.size == 3 && w.stride == 1 && w.dilation == 1 && w.pad_before == 1 &&
             w.output == w.input;
    };
    return kernels.narrow_depthwise && sweep.multiplier == 1 && keeps_size(sweep.height) &&
           keeps_size(sweep.width) && 2 * sweep.width.input < kernels.lanes;
  }

  void operator()(const Job& job, int32_t /*batch_index*/) const {
    Sweep sweep = sweep_;
    sweep.scales = scales_.data();
    sweep.finish = job.finish;
    for (Range run{0, job.part.planes.begin}; run.end < job.part.planes.end;) {
      run.begin = run.end;
      while (run.end < job.part.planes.end && choices_[run.end] == choices_[run.begin]) ++run.end;
      const Filters& filters = filters_[choices_[run.begin]];
      sweep.weights = filters.weights.data();
      sweep.bias = filters.bias.data();
      filters.kernel(sweep, job.inputs[0], job.output, {run, job.part.rows});
    }
  }

 private:
  // Gives `kernel` each plane whose weights are sums of `terms` signed bytes.
  void add_dot_products(uint8_t terms, SweepKernel kernel, std::vector<int16_t> weights,
                        const Image& image, std::vector<Cell> bias) {
    const size_t size = sweep_.width.size;
    const size_t quads = divide_up(size, 4);
    Filters& filters = filters_[terms] = {
        kernel, std::vector<Cell>(4 * quads * size * terms * image.planes()), std::move(bias)};
    std::vector<bool> fits(image.planes(), true);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t channel = i % image.channels;
      const size_t row = i / image.channels / size;
      const size_t column = i / image.channels % size;
      for (size_t term = 0; term < terms; ++term) {
        const size_t quad = ((channel / 4 * terms + term) * size + row) * quads + column / 4;
        reinterpret_cast<int8_t*>(&filters.weights[4 * quad + channel % 4])[column % 4] =
            take_term(weights[i]);
      }
      if (weights[i] != 0) fits[channel / 4] = false;
    }
    for (size_t plane = 0; plane < fits.size(); ++plane) {
      if (fits[plane]) choices_[plane] = terms;
    }
  }

  Sweep sweep_;
  std::vector<float> scales_;
  // In float, and as dot products with one term and with two.
  std::array<Filters, 3> filters_;
  std::vector<uint8_t> choices_;
};

void lower_depthwise(Lowering& lowering, const Geometry& g) {
  const Parameters parameters(lowering, g.out_channels);
  LayerId source = input_of(lowering, parameters);
  Sweep sweep = lowering.sweep_through_padding(source, g.height, g.width);
  sweep.multiplier = g.out_channels / g.in_channels;
  const bool quantized = lowering.layer(source).image.is_8bit;
  require(!quantized || sweep.multiplier == 1, "it has no 8-bit kernel for a depth multiplier");
  const bool fast = Depthwise::is_fast(sweep);
  const double dot_product = lowering.kernels().has_dot_product ? 1.5 : 3.5;
  const double per_tap = fast ? (quantized ? dot_product : 0.7) * (1 + g.width.stride) / 2
                              : (quantized ? 6 : 3) * std::min(g.width.stride, 4);
  Layer layer = lowering.sweeping_layer(source, sweep, g.out_channels,
                                        per_tap * g.height.size * g.width.size);
  if (!quantized && Depthwise::is_narrow(sweep, lowering.kernels()))
    layer.cycles = lowering.cycles_for(layer.image, 10);
  layer.finish = finish_of(lowering.context().out(), lowering.node().activation());
  layer.applies_finish = true;
  if (lowering.depth() == Lowering::Depth::kPack)
    layer.run = Depthwise(lowering.kernels(), parameters, sweep, layer.image);
  lowering.set_output(lowering.add(std::move(layer)),
                      fast ? fmt::format("depthwise {0}x{0}", g.width.size) : "depthwise, general");
}

}  // namespace

void lower_convolution(Lowering& lowering) {
  const OpContext& context = lowering.context();
  const Geometry g = convolution_geometry(lowering.node(), context.in().shape, context.in(1).shape);
  if (g.groups == 1) return lower_product(lowering, g.height, g.width, g.out_channels);
  require(lowering.node().op == Op::DEPTHWISE_CONV_2D, "it has no grouped convolution");
  lower_depthwise(lowering, g);
}

void lower_fully_connected(Lowering& lowering) {
  const Value& weights = lowering.context().in(1);
  const Image input = lowering.image_of(lowering.context().in());
  // Reading the whole image as one row of inputs is a convolution with a window of that size.
  const bool flattens = input.channels != weights.dim(1);
  require(!flattens || int64_t{input.pixels()} * input.channels == weights.dim(1),
          "its rows are neither pixels nor whole images");
  require(flattens || input.pixels() == 1 || weights.type == lowering.context().in().type,
          "it has no kernel for 8-bit weights on several rows of floats");
  const auto window = [&](int32_t size) {
    return Window::of(Padding::VALID, size, flattens ? size : 1, 1, 1);
  };
  lower_product(lowering, window(input.height), window(input.width), weights.dim(0));
}

}  // namespace pare::simd
