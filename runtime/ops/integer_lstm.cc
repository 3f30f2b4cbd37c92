// The LSTM with int8 activations and weights, and int16 gates and cells.
#include <cmath>

#include "runtime/ops/gate_functions.h"
#include "runtime/ops/lstm.h"

namespace pare::lstm {
namespace {

// A gate's curve takes values within 8 of zero, and gives values within 1.
constexpr int kGateIntegerBits = 3;
constexpr int kCurveBits = 15;
constexpr int kGateBits = kCurveBits - kGateIntegerBits;
constexpr int kMostCellIntegerBits = 6;
// The node's intermediate tensors hold only grids: each gate's before its layer norm, then this.
constexpr size_t kHiddenGrid = kGates;

Value intermediate(const OpContext& context, size_t index) {
  require(context.graph && context.node->intermediates.size() == kHiddenGrid + 1,
          "in integers it needs five intermediate tensors: only cells of 16 bits are supported");
  const Tensor& tensor = context.graph->tensors[context.node->intermediates[index]];
  require(tensor.is_quantized() && (index != kHiddenGrid || tensor.type == DataType::kInt8),
          "its intermediate tensor {} has the wrong type, or no scale", index);
  return Value::describing(tensor, {});
}

// The bits after the point of the cells' values.
int cell_bits_of(const Value& cells) {
  constexpr float kTolerance = 1e-3F;
  const float bits = -std::log2(cells.scale());
  require(std::abs(bits - std::round(bits)) < kTolerance && std::round(bits) <= 2 * kCurveBits &&
              std::round(bits) >= kCurveBits - kMostCellIntegerBits,
          "its cells need a scale that is a power of two, from 2^-30 to 2^-9");
  return static_cast<int>(std::round(bits));
}

// A clip of less than one step is none.
int32_t steps_of_clip(float clip, const Value& clipped) {
  const float steps = clip / clipped.scale();
  const auto most = static_cast<float>(range_of(clipped.type).max);
  return steps >= 1 ? static_cast<int32_t>(std::min(steps, most)) : INT32_MAX;
}

// Brings a gate's values to a mean of 0 and a variance of 1, then scales them and adds the biases.
class LayerNorm {
 public:
  LayerNorm(const Value& weights, const Value& biases)
      : weights_(weights),
        biases_(biases),
        to_gate_(Multiplier::of(std::ldexp(weights.scale(), kGateBits))),
        assumed_variance_(std::max(1.0F, std::trunc(kVariancePerScale * weights.scale()))) {}

  void operator()(std::span<int16_t> values) const {
    const int64_t count = std::ssize(values);
    int64_t sum = 0;
    int64_t squares = 0;
    for (const int64_t value : values) {
      sum += value;
      squares += value * value;
    }
    const int64_t mean = sum * kUnit / count;
    const int64_t variance = (squares * (kUnit * kUnit / count) - mean * mean) / (kUnit * kUnit);
    const Multiplier normalize = Multiplier::of(
        1 / std::sqrt(variance > 0 ? static_cast<double>(variance) : assumed_variance_));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t normal = normalize.apply(static_cast<int32_t>(values[i] * kUnit - mean));
      const auto scaled =
          static_cast<int32_t>(normal * weights_.as<int16_t>()[i] + biases_.as<int32_t>()[i]);
      values[i] = saturate<int16_t>(to_gate_.apply(rounding_shift(scaled, kUnitBits)));
    }
  }

 private:
  // The mean and the normalized values have this many bits after their point.
  static constexpr int kUnitBits = 10;
  static constexpr int64_t kUnit = 1 << kUnitBits;
  // What stock takes for the variance of values that have none, as a multiple of the weights'
  // scale.
  static constexpr float kVariancePerScale = 10000;

  const Value& weights_;
  const Value& biases_;
  Multiplier to_gate_;
  double assumed_variance_;
};

// A matrix of weights, and the factor that takes its sums to the steps of a result.
class Product {
 public:
  // The scales are multiplied in float, as in TFLite.
  Product(const Value& weights, const Value* bias, const Value& input, float result_scale)
      : weights_(weights),
        bias_(bias),
        depth_(weights.dim(1)),
        multiplier_(Multiplier::of(weights.scale() * input.scale() / result_scale)) {}

  int64_t row(int64_t index, const int8_t* x, int32_t zero_point) const {
    const int32_t sum = integer_dot(x, zero_point, weights_.as<int8_t>() + index * depth_, depth_);
    return multiplier_.apply(wrapping_add(sum, bias_ ? bias_->as<int32_t>()[index] : 0));
  }

 private:
  const Value& weights_;
  const Value* bias_;
  int64_t depth_;
  Multiplier multiplier_;
};

class IntegerGate {
 public:
  IntegerGate(const OpContext& context, Gate gate)
      : is_cell_gate_(gate == kCellGate),
        input_zero_(context.in().zero_point()),
        output_zero_(context.in(kOutputState).zero_point()),
        norm_(norm_of(context, gate)),
        scale_(norm_ ? intermediate(context, gate).scale() : std::ldexp(1.0F, -kGateBits)),
        of_input_(context.in(kInputWeights + gate), norm_ ? nullptr : &context.in(kBiases + gate),
                  context.in(), scale_),
        of_output_(context.in(kRecurrentWeights + gate), nullptr, context.in(kOutputState), scale_),
        peephole_(is_cell_gate_ ? nullptr : context.optional_in(peephole_of(gate))),
        values_(Layout::of(context).cells) {
    if (!peephole_) return;
    const Layout layout = Layout::of(context);
    // Stock gives peepholes to as many cells as there are outputs.
    require(layout.outputs == layout.cells ||
                (layout.outputs < layout.cells && (layout.batch == 1 || !layout.time_major)),
            "stock LiteRT mixes up its cells: it has peepholes, and a projection to another size");
    peeping_cells_ = layout.outputs;
    of_cell_ = Multiplier::of(context.in(kCellState).scale() * peephole_->scale() / scale_);
  }

  const std::vector<int16_t>& values() const { return values_; }

  const std::vector<int16_t>& compute(const int8_t* x, const int8_t* output, const int16_t* cells) {
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      int16_t sum = saturate<int16_t>(of_input_.row(i, x, input_zero_));
      sum = saturate<int16_t>(sum + of_output_.row(i, output, output_zero_));
      if (i < peeping_cells_)
        sum = saturate<int16_t>(int64_t{sum} +
                                of_cell_.apply(peephole_->as<int16_t>()[i] * cells[i]));
      values_[i] = sum;
    }
    if (norm_) (*norm_)(values_);
    const auto curve = is_cell_gate_ ? fixed_point_tanh : fixed_point_logistic;
    for (int16_t& value : values_) value = curve(value, kGateIntegerBits);
    return values_;
  }

 private:
  static std::optional<LayerNorm> norm_of(const OpContext& context, Gate gate) {
    if (!context.optional_in(kLayerNorms + gate)) return std::nullopt;
    return LayerNorm(context.in(kLayerNorms + gate), context.in(kBiases + gate));
  }

  bool is_cell_gate_;
  int32_t input_zero_;
  int32_t output_zero_;
  std::optional<LayerNorm> norm_;
  // Of the sums.
  float scale_;
  Product of_input_;
  Product of_output_;
  const Value* peephole_;
  int64_t peeping_cells_ = 0;
  Multiplier of_cell_;
  std::vector<int16_t> values_;
};

class IntegerLstm {
 public:
  explicit IntegerLstm(const OpContext& context)
      : direction_{context},
        l_(Layout::of(context)),
        cell_bits_(cell_bits_of(context.in(kCellState))),
        cell_clip_(steps_of_clip(l_.cell_clip, context.in(kCellState))),
        output_clip_(steps_of_clip(l_.projection_clip, context.out())),
        output_zero_(context.in(kOutputState).zero_point()),
        hidden_(l_.cells) {
    require(l_.cells > 0 && context.node->activation() == Activation::TANH,
            "in integers it needs cells, and the activation TANH");
    for (const Gate gate : {kInputGate, kForgetGate, kCellGate, kOutputGate}) {
      if (context.optional_in(kInputWeights + gate)) gates_[gate].emplace(context, gate);
    }
    require(cell_bits_ <= kCurveBits || gates_[kInputGate],
            "stock LiteRT's results are undefined: its cells' scale is below 2^-15");
    const Value hidden = intermediate(context, kHiddenGrid);
    const auto factor = static_cast<float>(std::ldexp(1.0, -2 * kCurveBits) / hidden.scale());
    to_hidden_ = {Multiplier::of(factor), hidden.zero_point(), range_of(DataType::kInt8)};
    if (!context.optional_in(kProjection)) return;
    to_hidden_.zero_point = -hidden.zero_point();  // as in stock, where that moves the saturation
    projection_.emplace(context.in(kProjection), context.optional_in(kProjectionBias), hidden,
                        context.in(kOutputState).scale());
  }

  void operator()() {
    const OpContext& context = direction_.context;
    direction_.for_each_step<int8_t>(l_, [&](int64_t sequence, const int8_t* x, int8_t* y) {
      int8_t* output = context.in(kOutputState).as<int8_t>() + sequence * l_.outputs;
      int16_t* cells = context.in(kCellState).as<int16_t>() + sequence * l_.cells;
      update_cells(x, output, cells);
      update_output(x, output, cells);
      std::copy_n(output, l_.outputs, y);
    });
  }

 private:
  void update_cells(const int8_t* x, const int8_t* output, int16_t* cells) {
    const auto& forget = gates_[kForgetGate]->compute(x, output, cells);
    const auto& candidates = gates_[kCellGate]->compute(x, output, cells);
    const auto* admit =
        gates_[kInputGate] ? &gates_[kInputGate]->compute(x, output, cells) : nullptr;
    for (int64_t i = 0; i < l_.cells; ++i) {
      const int32_t share = admit ? (*admit)[i] : INT16_MAX - forget[i];
      const int32_t sum =
          rounding_shift(forget[i] * cells[i], kCurveBits) +
          static_cast<int16_t>(rounding_shift(share * candidates[i], 2 * kCurveBits - cell_bits_));
      cells[i] = saturate<int16_t>(std::clamp(sum, -cell_clip_, cell_clip_));
    }
  }

  void update_output(const int8_t* x, int8_t* output, const int16_t* cells) {
    const auto& shown = gates_[kOutputGate]->compute(x, output, cells);
    for (int64_t i = 0; i < l_.cells; ++i) {
      // A fault of stock's: it has no tanh for cells so fine, and the input gate stays in its
      // place.
      const int32_t curve = cell_bits_ > kCurveBits
                                ? gates_[kInputGate]->values()[i]
                                : fixed_point_tanh(cells[i], kCurveBits - cell_bits_);
      hidden_[i] = static_cast<int8_t>(to_hidden_(shown[i] * curve));
    }
    if (!projection_) {
      std::ranges::copy(hidden_, output);
      return;
    }
    // Stock clips the stored value, and not its distance from the zero point.
    for (int64_t i = 0; i < l_.outputs; ++i) {
      const int64_t stored =
          projection_->row(i, hidden_.data(), to_hidden_.zero_point) + output_zero_;
      output[i] = saturate<int8_t>(std::clamp<int64_t>(stored, -output_clip_, output_clip_));
    }
  }

  Direction direction_;
  Layout l_;
  int cell_bits_;
  int32_t cell_clip_;
  int32_t output_clip_;
  int32_t output_zero_;
  std::array<std::optional<IntegerGate>, kGates> gates_;
  Requantizer to_hidden_{};
  std::optional<Product> projection_;
  std::vector<int8_t> hidden_;
};

}  // namespace

Kernel prepare_integer(const OpContext& context) { return IntegerLstm(context); }

}  // namespace pare::lstm
