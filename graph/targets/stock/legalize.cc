#include "graph/targets/stock/legalize.h"

#include <algorithm>

#include "graph/edit.h"
#include "graph/error_function.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/targets/stock/default_sizes.h"
#include "graph/targets/stock/fewer_axes.h"
#include "graph/targets/stock/rules.h"
#include "graph/targets/stock/skipping_windows.h"
#include "graph/targets/stock/wide_integers.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

using enum DataType;

// The node's outputs, from a copy of it whose data are int32.
Wires in_int32(Wire first, const OpRule& rule) {
  const Node node = *first.producer();
  Wires operands = first.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] && rule.holds_data(i)) operands[i] = cast(operands[i], kInt32);
  }
  Wires results =
      first.builder().add_node(node, operands, std::vector(node.outputs.size(), kInt32));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = cast(results[i], Wire(first.builder(), node.outputs[i]).type());
  return results;
}

// Stock gathers strings only from a list. So the node moves their positions in that.
Wires through_positions(Wire first) {
  const Node node = *first.producer();
  Wires operands = first.operands();
  const Wire list = reshape(operands[0], {-1});
  operands[0] = reshape(iota(size_along(list, 0)), shape_of(operands[0]));
  Wires results =
      first.builder().add_node(node, operands, std::vector(node.outputs.size(), kInt32));
  for (Wire& result : results) result = gather(list, result);
  return results;
}

// Nothing if stock runs the node on the types that it has.
Wires with_legal_types(Wire first) {
  if (is_error_function(first)) return {spell_out_error_function(first.in(0))};
  const Op op = first.producer()->op;
  if (first.type() == kString && only_moves(op) && !is_reshape(op) &&
      (op != Op::GATHER || first.in(0).rank() > 1))
    return through_positions(first);
  const OpRule* rule = stock_rule(op);
  const Wires operands = first.operands();
  for (size_t i = 0; rule && i < operands.size(); ++i) {
    if (!operands[i] || !rule->holds_data(i) || rule->takes(operands[i].type())) continue;
    const DataType type = operands[i].type();
    const bool is_narrow = is_8bit(type) || type == kInt16 || type == kBool;
    require(rule->takes(kInt32) && (is_narrow || type == kInt64),
            "LiteRT cannot run it on {} values", name_of(type));
    return is_narrow || fits_in_32_bits(first) ? in_int32(first, *rule) : in_64_bit_ops(first);
  }
  return {};
}

constexpr Rewrite kTypes[] = {{"with_legal_types", with_legal_types}};
constexpr Rewrite kWindows[] = {
    {"with_explicit_padding", on_one_output<with_explicit_padding>},
    {"with_stride_within_output", on_one_output<with_stride_within_output>}};
constexpr Rewrite kAxes[] = {{"with_legal_axes", with_legal_axes}};

}  // namespace

void legalize(Model& model) {
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    edit(model, index, [&](Builder& builder) {
      builder.remove_unused();
      sweep(builder, kTypes, {.visits_added = true});
      sweep(builder, kWindows);
      sweep(builder, kAxes);
    });
  }
  choose_default_sizes(model);
}

}  // namespace pare
