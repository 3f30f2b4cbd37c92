// The Fourier transforms of tf.signal.
#include "converter/lowering/call.h"

namespace pare {
namespace {

Lowered lower_rfft(const Call& c) {
  return squeeze(
      emit(Op::RFFT2D, {expand_dims(c[0], -2), concat({ints(c[0], {1}), c.index(1)}, 0)}), -2);
}

}  // namespace

std::vector<Rule> signal_rules() {
  return {
      {"RFFT", lower_rfft},
      {"RFFT2D",
       [](const Call& c) -> Lowered {
         return emit(Op::RFFT2D, {c[0], c.index(1)});
       }},
      {"ComplexAbs", [](const Call& c) -> Lowered { return unary(Op::COMPLEX_ABS, c[0]); }},
      {"Real", [](const Call& c) -> Lowered { return unary(Op::REAL, c[0]); }},
      {"Imag", [](const Call& c) -> Lowered { return unary(Op::IMAG, c[0]); }},
      {"Angle",
       [](const Call& c) -> Lowered {
         return binary(Op::ATAN2, unary(Op::IMAG, c[0]), unary(Op::REAL, c[0]));
       }},
  };
}

}  // namespace pare
