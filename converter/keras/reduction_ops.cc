// Ops that sum, search or multiply along axes.
#include <algorithm>

#include "converter/building/einsum.h"
#include "converter/building/math.h"
#include "converter/keras/call.h"

namespace pare::keras {
namespace {

Ints reduced_axes(const Call& c) {
  return c["axis axes"].is_null() ? sequence(c.input().rank()) : c["axis axes"].integers();
}

Wire reduced(const Call& c, Op op, Wire x) {
  return reduce(op, x, reduced_axes(c), c.flag("keepdims keep_dims"));
}

// Booleans are counted.
Wire numbers_of(const Call& c) {
  return c.input().type() == DataType::kBool ? cast(c.input(), DataType::kInt32) : c.input();
}

template <Op kOp>
Results of_numbers(const Call& c) {
  require(c["initial"].is_null(), "it has an initial value. {}", kExportRemedy);
  return reduced(c, kOp, cast(numbers_of(c), c.result_type(numbers_of(c).type())));
}

template <Op kOp>
Results of_truths(const Call& c) {
  return reduced(c, kOp, cast(c.input(), DataType::kBool));
}

// TensorFlow's mean of integers is an integer.
Results lower_mean(const Call& c) {
  return reduced(c, Op::MEAN, c.layer.is_op ? c.real() : c.input());
}

Wire variance(const Call& c) {
  return reduced(c, Op::MEAN,
                 math::square(c.real() - reduce(Op::MEAN, c.real(), reduced_axes(c), true)));
}

Results lower_log_sum_exp(const Call& c) {
  const Wire most = reduce(Op::REDUCE_MAX, c.real(), reduced_axes(c), true);
  return unary(Op::LOG, reduced(c, Op::SUM, math::exp(c.real() - most))) +
         reduced(c, Op::REDUCE_MAX, c.real());
}

Results lower_norm(const Call& c) {
  const Setting& order = c["ord"];
  const bool is_euclidean = order.is_null() || order.is("euclidean") || order.is("fro");
  if (is_euclidean) return math::sqrt(reduced(c, Op::SUM, math::square(c.real())));
  require(reduced_axes(c).size() == 1 && (order.number() == 1 || order.number() == 2),
          "only the norms 1 and 2 of vectors convert. {}", kExportRemedy);
  return order.number() == 1 ? reduced(c, Op::SUM, math::abs(c.real()))
                             : math::sqrt(reduced(c, Op::SUM, math::square(c.real())));
}

template <Op kOp>
Results lower_arg_extreme(const Call& c) {
  const bool flattens = c.layer.is_op && c["axis"].is_null();
  const Wire x = flattens ? reshape(c.input(), {-1}) : c.input();
  const int axis = normalize_axis(c.integer("axis", 0), x.rank());
  const auto type =
      static_cast<int8_t>(c.result_type(c.layer.is_op ? DataType::kInt32 : DataType::kInt64));
  Wire y = emit(kOp, {x, int_scalar(x, axis)},
                kOp == Op::ARG_MAX ? Options::make(fb::CreateArgMaxOptions, type)
                                   : Options::make(fb::CreateArgMinOptions, type));
  if (!c.flag("keepdims")) return y;
  return flattens ? reshape(y, Shape(c.input().rank(), 1)) : expand_dims(y, axis);
}

Results lower_cumsum(const Call& c) {
  const Wire x = cast(numbers_of(c), c.result_type(numbers_of(c).type()));
  const bool flattens = c.layer.is_op && c["axis"].is_null();
  return cumsum(flattens ? reshape(x, {-1}) : x, c.integer("axis", 0), c.flag("exclusive"),
                c.flag("reverse"));
}

Results lower_diff(const Call& c) {
  constexpr int32_t kHighestOrder = 64;
  const int32_t axis = c.integer("axis", -1);
  require(c.integer("n", 1) <= kHighestOrder, "its order is over the limit of {}", kHighestOrder);
  Wire y = c.input();
  for (int32_t order = 0; order < c.integer("n", 1); ++order)
    y = slice(y, axis, 1) - slice(y, axis, 0, -1);
  return y;
}

Wires top_k(Wire x, Wire count) { return emit_many(Op::TOPK_V2, {x, count}, 2); }

Results lower_top_k(const Call& c) {
  c.ignore("sorted is_stable");
  return top_k(c.input(), int_scalar(c.input(), c.integer("k", 1)));
}

template <bool kGivesPlaces>
Results lower_sort(const Call& c) {
  const int32_t axis = c.integer("axis", -1);
  const Wire x = move_axis(
      c.layer.is_op && c["axis"].is_null() ? reshape(c.input(), {-1}) : c.input(), axis, -1);
  const Wires found = top_k(-x, size_along(x, -1));
  return move_axis(kGivesPlaces ? found[1] : -found[0], -1, axis);
}

Wires factors_of(const Call& c) {
  return promoted({c.tensor(c.argument(0, "x1 a")), c.tensor(c.argument(1, "x2 b"))});
}

// A vector counts as one row on the left, and as one column on the right.
Results lower_matmul(const Call& c) {
  const Wires pair = factors_of(c);
  const Wire a = pair[0].rank() == 1 ? expand_dims(pair[0], 0) : pair[0];
  const Wire b = pair[1].rank() == 1 ? expand_dims(pair[1], 1) : pair[1];
  Wire y = product(a, b, c.flag("transpose_a") || c.flag("adjoint_a"),
                   c.flag("transpose_b") || c.flag("adjoint_b"));
  if (pair[0].rank() == 1) y = squeeze(y, -2);
  return pair[1].rank() == 1 ? squeeze(y, -1) : y;
}

// Sums over each of `left` in the first factor together with each of `right` in the second.
Wire contracted(const Wires& pair, const Ints& left, const Ints& right) {
  require(left.size() == right.size(), "it needs as many axes of one factor as of the other");
  std::string first = std::string("abcdefgh").substr(0, pair[0].rank());
  std::string second = std::string("ijklmnop").substr(0, pair[1].rank());
  std::string kept = first + second;
  for (size_t i = 0; i < left.size(); ++i) {
    char& own = second[normalize_axis(right[i], pair[1].rank())];
    std::erase(kept, own);
    std::erase(kept, own = first[normalize_axis(left[i], pair[0].rank())]);
  }
  return einsum(fmt::format("{},{}->{}", first, second, kept), pair);
}

Results lower_tensordot(const Call& c) {
  const Wires pair = factors_of(c);
  const Setting& axes = c["axes"];
  if (axes.is_list()) return contracted(pair, axes.at(0).integers(), axes.at(1).integers());
  const int32_t count = c.integer("axes", 2);
  require(count >= 0 && count <= pair[0].rank(), "it cannot sum over {} axes", count);
  Ints left = sequence(count);
  for (int32_t& axis : left) axis -= count;
  return contracted(pair, left, sequence(count));
}

Results lower_dot(const Call& c) {
  const Wires pair = factors_of(c);
  if (pair[0].rank() == 0 || pair[1].rank() == 0) return pair[0] * pair[1];
  return contracted(pair, {-1}, {pair[1].rank() == 1 ? 0 : -2});
}

// Without a result in the equation, that has the letters which occur once, in their order.
Results lower_einsum(const Call& c) {
  std::string equation = c["subscripts equation"].text();
  std::erase(equation, ' ');
  if (equation.find("->") == std::string::npos) {
    std::string result = equation;
    std::erase_if(result, [&](char letter) {
      return letter == ',' || std::ranges::count(equation, letter) > 1;
    });
    std::ranges::sort(result);
    equation += (equation.find("...") == std::string::npos ? "->" : "->...") + result;
  }
  Wires operands;
  for (const Setting& operand : c.arguments.positional) {
    if (operand.flows().size() < 2) operands.push_back(c.tensor(operand));
    for (const Flow& flow : operand.flows().size() < 2 ? Flows() : operand.flows())
      operands.push_back(flow.value);
  }
  return einsum(equation, promoted(operands));
}

}  // namespace

std::vector<Kind> reduction_ops() {
  return {
      {"Sum reduce_sum", of_numbers<Op::SUM>},
      {"Prod reduce_prod", of_numbers<Op::REDUCE_PROD>},
      {"Max Amax reduce_max", of_numbers<Op::REDUCE_MAX>},
      {"Min Amin reduce_min", of_numbers<Op::REDUCE_MIN>},
      {"All reduce_all", of_truths<Op::REDUCE_ALL>},
      {"Any reduce_any", of_truths<Op::REDUCE_ANY>},
      {"Mean reduce_mean", lower_mean},
      {"Var reduce_variance", [](const Call& c) -> Results { return variance(c); }},
      {"Std reduce_std", [](const Call& c) -> Results { return math::sqrt(variance(c)); }},
      {"Moments",
       [](const Call& c) -> Results {
         return Wires{reduced(c, Op::MEAN, c.real()), variance(c)};
       }},
      {"Logsumexp reduce_logsumexp", lower_log_sum_exp},
      {"Norm", lower_norm},
      {"CountNonzero",
       [](const Call& c) -> Results {
         return reduced(c, Op::SUM,
                        cast(cast(c.input(), DataType::kBool), c.result_type(DataType::kInt32)));
       }},
      {"Argmax", lower_arg_extreme<Op::ARG_MAX>},
      {"Argmin", lower_arg_extreme<Op::ARG_MIN>},
      {"Cumsum", lower_cumsum},
      {"Diff", lower_diff},
      {"TopK", lower_top_k},
      {"Sort", lower_sort<false>},
      {"Argsort", lower_sort<true>},
      {"Matmul", lower_matmul},
      {"Dot", lower_dot},
      {"Inner", [](const Call& c) -> Results { return contracted(factors_of(c), {-1}, {-1}); }},
      {"Outer",
       [](const Call& c) -> Results {
         return reshape(factors_of(c)[0], {-1, 1}) * reshape(factors_of(c)[1], {-1});
       }},
      {"Tensordot", lower_tensordot},
      {"Einsum", lower_einsum},
  };
}

}  // namespace pare::keras
