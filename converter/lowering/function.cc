// Functions of one float.
#include "converter/building/math.h"
#include "converter/lowering/call.h"
#include "graph/error_function.h"

namespace pare {
namespace {

template <Op kOp>
Lowered direct_unary(const Call& c) {
  return unary(kOp, c[0]);
}

template <Op kOp>
Lowered rounding(const Call& c) {
  return is_float(c[0].type()) ? unary(kOp, c[0]) : c[0];
}

template <Wire (*kFunction)(Wire)>
Lowered composed(const Call& c) {
  return kFunction(c[0]);
}

}  // namespace

std::vector<Rule> function_rules() {
  return {
      {"Relu",
       [](const Call& c) -> Lowered {
         return is_float(c[0].type()) ? unary(Op::RELU, c[0]) : maximum(c[0], 0);
       }},
      {"Relu6",
       [](const Call& c) -> Lowered {
         return is_float(c[0].type()) ? unary(Op::RELU6, c[0]) : minimum(maximum(c[0], 0), 6);
       }},
      {"LeakyRelu",
       [](const Call& c) -> Lowered { return math::leaky_relu(c[0], c.attr.real("alpha", 0.2F)); }},
      {"Elu", direct_unary<Op::ELU>},
      {"Sigmoid", direct_unary<Op::LOGISTIC>},
      {"Tanh", direct_unary<Op::TANH>},
      {"Exp", direct_unary<Op::EXP>},
      {"Log", direct_unary<Op::LOG>},
      {"Sqrt", direct_unary<Op::SQRT>},
      {"Rsqrt", direct_unary<Op::RSQRT>},
      {"Sin", direct_unary<Op::SIN>},
      {"Cos", direct_unary<Op::COS>},
      {"Floor", rounding<Op::FLOOR>},
      {"Ceil", rounding<Op::CEIL>},
      {"Round Rint", rounding<Op::ROUND>},
      {"Selu", composed<math::selu>},
      {"Softplus", composed<math::softplus>},
      {"Softsign", composed<math::softsign>},
      {"Log1p", composed<math::log1p>},
      {"Expm1", composed<math::expm1>},
      {"Tan", composed<math::tan>},
      {"Asin", composed<math::asin>},
      {"Acos", composed<math::acos>},
      {"Atan", composed<math::atan>},
      {"Sinh", composed<math::sinh>},
      {"Cosh", composed<math::cosh>},
      {"Asinh", composed<math::asinh>},
      {"Acosh", composed<math::acosh>},
      {"Atanh", composed<math::atanh>},
      {"Erf", composed<error_function>},
      {"Erfc", composed<complementary_error_function>},
  };
}

}  // namespace pare
