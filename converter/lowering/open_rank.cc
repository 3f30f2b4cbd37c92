// Tensors whose rank is known only when the model runs. They are lowered at a guessed rank, so they
// may reach only ops that lower to the same nodes at every rank.
#include "converter/lowering/faithful.h"

namespace pare {
namespace {

bool ignores_rank(const Call& call) {
  if (call.op() == "BiasAdd") return !call.channels_first();
  if (call.op() == "Softmax") return call[0].rank() > 0;
  return is_one_of(call.op(),
                   "Add AddV2 AddN Sub Mul Div RealDiv FloorDiv FloorMod Pow Maximum Minimum "
                   "SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual "
                   "LogicalAnd LogicalOr LogicalNot SelectV2 ClipByValue Cast Abs Neg Sign Square "
                   "Reciprocal Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus Softsign Exp "
                   "Expm1 Log Log1p Sqrt Rsqrt Sin Cos Floor Ceil Round Erf Erfc IsNan");
}

const OpenRank* open_rank_of(const Call& call, size_t operand) {
  const auto found = call.frame.open_ranks.find(call.symbols[operand].wire.id());
  return found == call.frame.open_ranks.end() ? nullptr : &found->second;
}

}  // namespace

void require_ranks(const Call& call) {
  if (call.frame.open_ranks.empty() || hands_on(call)) return;
  for (size_t i = 0; i < call.count(); ++i) {
    const OpenRank* open = open_rank_of(call, i);
    if (!open || (call.op() == "Reshape" && i == 0 && call[0].is(Op::SQUEEZE))) continue;
    require(open->can_run && ignores_rank(call), "{}", open->problem);
  }
}

void pass_on_open_rank(const Call& call, const Symbols& results) {
  if (call.frame.open_ranks.empty() || hands_on(call) || call.op() == "Reshape") return;
  for (size_t i = 0; i < call.count(); ++i) {
    if (const OpenRank* open = open_rank_of(call, i))
      call.frame.open_ranks.try_emplace(results[0].wire.id(), *open);
  }
}

}  // namespace pare
