#include "graph/targets/stock/legalize.h"

#include <algorithm>

#include "graph/edit.h"
#include "graph/error_function.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/targets/stock/default_sizes.h"
#include "graph/targets/stock/fewer_axes.h"
#include "graph/targets/stock/rules.h"
#include "graph/targets/stock/wide_integers.h"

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

// Nothing if stock runs the node on the types that it has.
Wires with_legal_types(Wire first) {
  if (is_error_function(first)) return {spell_out_error_function(first.in(0))};
  const OpRule* rule = stock_rule(first.producer()->op);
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
constexpr Rewrite kAxes[] = {{"with_legal_axes", with_legal_axes}};

}  // namespace

void legalize(Model& model) {
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    edit(model, index, [&](Builder& builder) {
      builder.remove_unused();
      sweep(builder, kTypes, {.visits_added = true});
      sweep(builder, kAxes);
    });
  }
  choose_default_sizes(model);
}

}  // namespace pare
