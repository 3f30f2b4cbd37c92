// Activations, which may be a layer, an op, or another layer's setting.
#include <algorithm>

#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

using math::abs;

Wire relu(Wire x) { return unary(Op::RELU, x); }
Wire sigmoid(Wire x) { return unary(Op::LOGISTIC, x); }
Wire tanh(Wire x) { return unary(Op::TANH, x); }
Wire clip(Wire x, double low, double high) { return minimum(maximum(x, low), high); }

template <Wire (*kFunction)(Wire)>
Results plain(const Call& c) {
  return kFunction(c.real());
}

Results lower_relu(const Call& c) {
  const Wire x = c.real();
  const double slope = c.number("negative_slope alpha", 0);
  const double threshold = c.number("threshold", 0);
  const Setting& most = c["max_value"];
  if (slope != 0 && threshold == 0 && most.is_null())
    return math::leaky_relu(x, static_cast<float>(slope));
  const bool is_relu6 = threshold == 0 && !most.is_null() && most.number() == 6;
  Wire y =
      threshold != 0 ? select(less(threshold, x), x, 0) : unary(is_relu6 ? Op::RELU6 : Op::RELU, x);
  if (!most.is_null() && !is_relu6)
    y = threshold != 0 ? clip(y, 0, most.number()) : minimum(y, most.number());
  return slope == 0 ? y : y - relu(threshold - x) * slope;
}

Results lower_leaky_relu(const Call& c) {
  return math::leaky_relu(c.real(), static_cast<float>(c.number("negative_slope alpha", 0.2)));
}

Results lower_elu(const Call& c) {
  const Wire x = c.real();
  const double alpha = c.number("alpha", 1);
  return alpha == 1 ? unary(Op::ELU, x) : relu(x) + unary(Op::ELU, minimum(x, 0)) * alpha;
}

Results lower_celu(const Call& c) {
  const double alpha = c.number("alpha", 1);
  return relu(c.real()) + unary(Op::ELU, minimum(c.real(), 0) / alpha) * alpha;
}

Results lower_hard_sigmoid(const Call& c) {
  if (c.since(kKeras3)) return unary(Op::RELU6, c.real() + 3) * (1.0 / 6);
  return clip(c.real() * 0.2 + 0.5, 0, 1);
}

Results lower_gelu(const Call& c) {
  return emit(Op::GELU, {c.real()}, Options::make(fb::CreateGeluOptions, c.flag("approximate")));
}

// `function` works along the last axis.
Wire over_axes(Wire x, const Ints& axes, Wire (*function)(Wire)) {
  Ints order = sequence(x.rank());
  const auto is_other = [&](int32_t axis) {
    return std::ranges::none_of(
        axes, [&](int32_t named) { return normalize_axis(named, x.rank()) == axis; });
  };
  const auto others =
      static_cast<int>(std::stable_partition(order.begin(), order.end(), is_other) - order.begin());
  const Wire moved = transpose(x, order);
  std::vector<Operand> rows = sizes_of(moved, 0, others);
  rows.emplace_back(size_across(moved, others, x.rank()));
  const Wire y = others + 1 == x.rank()
                     ? function(moved)
                     : reshape(function(reshape_to_sizes(moved, rows)), shape_of(moved));
  Ints back(order.size());
  for (int axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  return transpose(y, back);
}

Ints axes_of(const Call& c) { return c["axis"].is_null() ? Ints{-1} : c["axis"].integers(); }

Results lower_softmax_layer(const Call& c) {
  const Wire mask = c.mask();
  const Wire y =
      over_axes(mask ? hidden_where_false(c.real(), mask) : c.real(), axes_of(c), math::softmax);
  return mask && c.since(kSoftmaxZeroesMasked) ? y * cast(mask, DataType::kFloat32) : y;
}

// Martins and Astudillo's projection onto the simplex. Its threshold is the largest of those that
// the k highest values would have, over all k.
Wire sparsemax(Wire x) {
  const Wire count = size_along(x, -1);
  const Wire sums = cumsum(emit_many(Op::TOPK_V2, {x, count}, 2)[0], -1);
  const Wire thresholds = (sums - 1) / cast(iota(count) + 1, DataType::kFloat32);
  return relu(x - reduce(Op::REDUCE_MAX, thresholds, {-1}, true));
}

Wire early_sparsemax(Wire x) {
  const Wire count = size_along(x, -1);
  const Wire sorted = emit_many(Op::TOPK_V2, {x, count}, 2)[0];
  const Wire sums = cumsum(sorted, -1);
  const Wire thresholds = (sums - 1) / cast(iota(count) + 1, DataType::kFloat32);
  const Wire support = cast(less(thresholds, sorted), DataType::kFloat32);
  return relu(x - (reduce(Op::SUM, support * sums, {-1}, true) - 1) /
                      reduce(Op::SUM, support, {-1}, true));
}

Wire log_softmax(Wire x) { return unary(Op::LOG_SOFTMAX, x); }

template <Wire (*kFunction)(Wire)>
Results along_axis(const Call& c) {
  return over_axes(c.real(), axes_of(c), kFunction);
}

Results lower_sparsemax(const Call& c) {
  return c.since(kTrueSparsemax) ? along_axis<sparsemax>(c) : along_axis<early_sparsemax>(c);
}

Results lower_glu(const Call& c) {
  const Wires halves = split(c.real(), normalize_axis(c.integer("axis", -1), c.input().rank()), 2);
  return halves[0] * sigmoid(halves[1]);
}

Results lower_soft_shrink(const Call& c) {
  const double threshold = c.number("threshold", 0.5);
  return c.real() - clip(c.real(), -threshold, threshold);
}

Results lower_hard_shrink(const Call& c) {
  return select(less(c.number("threshold", 0.5), abs(c.real())), c.real(), 0);
}

Results lower_threshold(const Call& c) {
  return select(less(c.number("threshold theta", 0), c.real()), c.real(),
                c.number("default_value", 0));
}

Results lower_squareplus(const Call& c) {
  return (c.real() + math::sqrt(c.real() * c.real() + c.number("b", 4))) * 0.5;
}

Wire silu(Wire x) { return x * sigmoid(x); }
Wire mish(Wire x) { return x * tanh(math::softplus(x)); }
Wire hard_silu(Wire x) { return unary(Op::HARD_SWISH, x); }
Wire hard_tanh(Wire x) { return unary(Op::RELU_N1_TO_1, x); }
Wire relu6(Wire x) { return unary(Op::RELU6, x); }
Wire log_sigmoid(Wire x) { return -math::softplus(-x); }
Wire tanh_shrink(Wire x) { return x - tanh(x); }
Wire sparse_sigmoid(Wire x) { return (hard_tanh(x) + 1) * 0.5; }
Wire sparse_plus(Wire x) { return math::square(sparse_sigmoid(x)) + relu(x - 1); }

// Its slopes have a size of 1 along the axes that share them.
Results lower_prelu(const Call& c) {
  c.ignore("shared_axes");
  return emit(Op::PRELU, {c.real(), c.weight("alpha")});
}

bool is_keras_function(const Setting& function) {
  const Setting& module = function["module"];
  // Keras 3 says "builtins" of its own functions too.
  if (!module.is_text() || module.is("builtins"))
    return !function["config"].is_text() ||
           function["config"].text().find('>') == std::string::npos;
  return is_one_of(module.text().substr(0, module.text().find('.')), "keras tf_keras tensorflow");
}

}  // namespace

std::vector<Kind> activation_ops() {
  return {
      {"linear", [](const Call& c) -> Results { return c.input(); }},
      {"Relu", lower_relu},
      {"Relu6", plain<relu6>},
      {"LeakyRelu", lower_leaky_relu},
      {"Elu", lower_elu},
      {"Celu", lower_celu},
      {"Selu", plain<math::selu>},
      {"Gelu", lower_gelu},
      {"Glu", lower_glu},
      {"Sigmoid", plain<sigmoid>},
      {"HardSigmoid", lower_hard_sigmoid},
      {"LogSigmoid", plain<log_sigmoid>},
      {"SparseSigmoid", plain<sparse_sigmoid>},
      {"Silu swish", plain<silu>},
      {"HardSilu hard_swish", plain<hard_silu>},
      {"Mish", plain<mish>},
      {"Tanh", plain<tanh>},
      {"HardTanh", plain<hard_tanh>},
      {"TanhShrink", plain<tanh_shrink>},
      {"SoftShrink", lower_soft_shrink},
      {"HardShrink", lower_hard_shrink},
      {"Threshold", lower_threshold},
      {"Softplus", plain<math::softplus>},
      {"SparsePlus", plain<sparse_plus>},
      {"Squareplus", lower_squareplus},
      {"Softsign", plain<math::softsign>},
      {"Exp exponential", plain<math::exp>},
      {"Softmax softmax_v2", along_axis<math::softmax>},
      {"LogSoftmax log_softmax_v2", along_axis<log_softmax>},
      {"Sparsemax", lower_sparsemax},
  };
}

std::string name_of_activation(const Setting& function) {
  if (function.is_null()) return "linear";
  if (function.is_text()) return function.text();
  return function["config"].is_text() ? function["config"].text() : "";
}

Wire activate(Context& context, const Setting& function, Wire x) {
  const std::string name = name_of_activation(function);
  if (name.empty()) {
    const std::shared_ptr<Layer> layer = parse_layer(function, context.version);
    require(slots_of(*layer).empty(),
            "its activation is a layer with weights. Make that a layer of its own");
    return apply(context, *layer, Arguments::of({x})).at(0).value;
  }
  const Layer op{.class_name = name, .name = name, .kind = find_op_kind(name)};
  require(op.kind != nullptr && is_keras_function(function),
          "its activation '{}' is written in Python, and Pare runs no code from a file. {}", name,
          kExportRemedy);
  const Arguments arguments = Arguments::of({x});
  return op.kind->lower(Call(context, op, arguments)).flows.at(0).value;
}

std::vector<Kind> activation_layers() {
  return {
      {"Activation",
       [](const Call& c) -> Results { return activate(c.context, c["activation"], c.input()); },
       Mask::kKept},
      {"ReLU", lower_relu, Mask::kKept},
      {"LeakyReLU", lower_leaky_relu, Mask::kKept},
      {"PReLU", lower_prelu, Mask::kKept, [](const Layer&) { return Slots{{"alpha"}}; }},
      {"ELU", lower_elu, Mask::kKept},
      {"ThresholdedReLU", lower_threshold, Mask::kKept},
      {"Softmax", lower_softmax_layer, Mask::kKept},
  };
}

}  // namespace pare::keras
