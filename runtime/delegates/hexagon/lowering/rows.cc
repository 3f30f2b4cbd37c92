// Ops in which each result depends on a whole row.
#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/sweeps.h"
#include "runtime/ops/normalization.h"

namespace pare::hexagon {
namespace {

void map_rows(ProgramBuilder& program, const OpContext& context, Opcode opcode,
              const Instruction::Parameters& parameters) {
  const int64_t depth = context.in().dim(-1);
  sweep(program, {opcode,
                  {context.in().size() / depth},
                  depth,
                  {{program.place_of(context.node->outputs[0]), {depth}},
                   {program.place_of(context.node->inputs[0]), {depth}}},
                  parameters});
}

}  // namespace

void lower_softmax(ProgramBuilder& program, const OpContext& context) {
  const IntegerSoftmax table = IntegerSoftmax::of(context);
  map_rows(program, context, Opcode::kSoftmax,
           {.softmax = {program.add_table(table.exps), table.steps, zero_point_of(context.out())}});
}

void lower_normalization(ProgramBuilder& program, const OpContext& context) {
  map_rows(program, context, Opcode::kNormalize,
           {.normalize = {zero_point_of(context.in()), zero_point_of(context.out())}});
}

void lower_search(ProgramBuilder& program, const OpContext& context) {
  const Value& x = context.in();
  const int axis = normalize_axis(context.int_scalar(1), x.rank());
  const int64_t inner = element_count(x.shape, axis + 1, x.rank());
  const auto index_bytes = static_cast<int64_t>(size_of(context.out().type));
  sweep(program, {context.node->op == Op::ARG_MAX ? Opcode::kArgMax : Opcode::kArgMin,
                  {element_count(x.shape, 0, axis), inner},
                  index_bytes,
                  {{program.place_of(context.node->outputs[0]), {inner * index_bytes, index_bytes}},
                   {program.place_of(context.node->inputs[0]), {x.shape[axis] * inner, 1}}},
                  {.search = {x.shape[axis], to_dimension(inner)}}});
}

}  // namespace pare::hexagon
