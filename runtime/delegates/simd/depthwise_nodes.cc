// Convolutions in which each output channel reads one input channel.
#include <utility>

#include "runtime/delegates/simd/grids.h"
#include "runtime/delegates/simd/parameters.h"

namespace pare::simd {
namespace {

// A depthwise kernel, and the weights of all planes in the form that it takes.
struct Filters {
  SweepKernel kernel = nullptr;
  std::vector<Cell> weights;
  std::vector<Cell> bias;
};

// As [tap][channel]. A grouped CONV_2D has its channels first.
template <typename T>
std::vector<T> by_tap(std::span<const T> weights, const Lowering& lowering) {
  if (lowering.node().op == Op::DEPTHWISE_CONV_2D) return {weights.begin(), weights.end()};
  return transposed(weights, weights.size() / lowering.context().in(1).dim(0));
}

// From [tap][channel] to [plane][tap][channel in the cell].
template <typename T>
std::vector<Cell> by_plane(const std::vector<T>& weights, const Image& image) {
  const size_t taps = weights.size() / image.channels;
  const size_t group = image.channels_per_cell();
  std::vector<Cell> result(taps * group * image.planes());
  const size_t channels = image.channels;
  for (size_t c = 0; c < channels; ++c) {
    Cell* cells = &result[c / group * taps * group + c % group];
    for (size_t tap = 0; tap < taps; ++tap) cells[tap * group] = weights[tap * channels + c];
  }
  return result;
}

class Depthwise {
 public:
  Depthwise(const Lowering& lowering, const Parameters& parameters, const Sweep& sweep,
            const Image& image)
      : sweep_(sweep), scales_(parameters.scales()), choices_(image.planes()) {
    const Kernels& kernels = lowering.kernels();
    const CellKernels& cells = lowering.kernels_for(image);
    const SweepKernel fast =
        is_fast(sweep) ? cells.depthwise[sweep.width.size / 5][sweep.width.stride - 1] : nullptr;
    if (!image.is_8bit) {
      filters_[0] = {is_narrow(sweep, kernels) ? kernels.narrow_depthwise
                     : fast                    ? fast
                                               : cells.weighted_sum,
                     by_plane(by_tap(parameters.float_weights().as<float>(), lowering), image),
                     parameters.float_bias()};
      return;
    }
    const std::vector<int16_t> weights = by_tap<int16_t>(parameters.integer_weights(), lowering);
    filters_[0] = {cells.weighted_sum, by_plane(weights, image), parameters.float_bias()};
    if (!fast) return;
    std::vector<int32_t> sums(image.channels);
    for (size_t first = 0; first < weights.size(); first += sums.size())
      std::transform(sums.begin(), sums.end(), &weights[first], sums.begin(), std::plus<>());
    if (sweep.width.size == 3 && !parameters.has_signed_bytes())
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
    int16_t* weight = weights.data();
    for (size_t tap = 0; tap < size * size; ++tap) {
      const size_t row = tap / size;
      const size_t column = tap % size;
      for (size_t channel = 0; std::cmp_less(channel, image.channels); ++channel, ++weight) {
        for (size_t term = 0; term < terms; ++term) {
          const size_t quad = ((channel / 4 * terms + term) * size + row) * quads + column / 4;
          reinterpret_cast<int8_t*>(&filters.weights[4 * quad + channel % 4])[column % 4] =
              take_term(*weight);
        }
        if (*weight != 0) fits[channel / 4] = false;
      }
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

// An 8-bit layer's weights and bias as real values, for a kernel that works in float.
Filters real_filters(const Lowering& lowering, const Parameters& parameters, const Image& image) {
  const OpContext& context = lowering.context();
  Filters filters{
      .weights = by_plane(by_tap<int16_t>(parameters.integer_weights(), lowering), image),
      .bias = parameters.float_bias()};
  const size_t taps = filters.weights.size() / image.channels;
  for (int32_t channel = 0; channel < image.channels; ++channel) {
    const float scale = context.in(1).quantization->scale(channel);
    for (size_t tap = 0; tap < taps; ++tap) filters.weights[channel * taps + tap] *= scale;
    filters.bias[channel] *= scale * context.in().scale();
  }
  return filters;
}

// For ConvNeXt's 7x7 windows. 8-bit ones go through float, which beats unpacking each tap.
void lower_tall(Lowering& lowering, const Parameters& parameters, LayerId source, Sweep sweep,
                int32_t channels) {
  constexpr double kCyclesPerTap = 0.6;
  const OpContext& context = lowering.context();
  const bool quantized = lowering.layer(source).image.is_8bit;
  if (quantized) source = add_dequantizing(lowering, source, context.in());
  Layer layer = lowering.sweeping_layer(source, sweep, channels,
                                        kCyclesPerTap * sweep.height.size * sweep.width.size);
  layer.applies_finish = !quantized;
  if (!quantized) layer.finish = finish_of(context.out(), lowering.node().activation());
  if (lowering.depth() == Lowering::Depth::kPack) {
    const Filters filters =
        quantized
            ? real_filters(lowering, parameters, layer.image)
            : Filters{.weights = by_plane(by_tap(parameters.float_weights().as<float>(), lowering),
                                          layer.image),
                      .bias = parameters.float_bias()};
    layer.run = [kernel = lowering.kernels().tall_depthwise, filters, sweep](const Job& job,
                                                                             int32_t) {
      Sweep full = sweep;
      full.weights = filters.weights.data();
      full.bias = filters.bias.data();
      full.finish = job.finish;
      kernel(full, job.inputs[0], job.output, job.part);
    };
  }
  LayerId result = lowering.add(std::move(layer));
  if (quantized)
    result = add_quantizing(lowering, result, context.out(), lowering.node().activation());
  lowering.set_output(result, fmt::format("depthwise 7x{}", sweep.width.size));
}

bool is_tall(const Sweep& sweep) {
  constexpr int32_t kRows = 7;
  return sweep.multiplier == 1 && sweep.height.size == kRows && sweep.height.dilation == 1 &&
         sweep.height.stride == 1 && sweep.width.stride == 1;
}

}  // namespace

void lower_depthwise(Lowering& lowering, const Geometry& g) {
  const Parameters parameters(lowering, g.out_channels);
  LayerId source = lowering.input(0);
  Sweep sweep = lowering.sweep_through_padding(source, g.height, g.width);
  sweep.multiplier = g.out_channels / g.in_channels;
  if (parameters.is_hybrid()) source = add_rounding_of_image(lowering, source);
  if (is_tall(sweep)) return lower_tall(lowering, parameters, source, sweep, g.out_channels);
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
    layer.run = Depthwise(lowering, parameters, sweep, layer.image);
  lowering.set_output(lowering.add(std::move(layer)),
                      fast ? fmt::format("depthwise {0}x{0}", g.width.size) : "depthwise, general");
}

}  // namespace pare::simd
