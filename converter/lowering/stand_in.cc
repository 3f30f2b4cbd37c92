#include "converter/lowering/stand_in.h"

#include <algorithm>

#include "converter/lowering/program.h"

namespace pare {
namespace {

// The author's request for a custom op, whatever the body does. It is not one of the op's options.
constexpr std::string_view kFusable = "tfl_fusable_op";

// The mark is a name, or a name with attributes.
std::optional<tf::NodeDef> op_implemented_by(const tf::FunctionDef& function) {
  for (const tf::AttrEntry& entry : function.attr()) {
    if (!is_one_of(entry.key(), "_implements api_implements")) continue;
    tf::NodeDef op;
    op.set_name(function.signature().name());
    op.set_op(entry.value().has_func() ? entry.value().func().name() : entry.value().s());
    *op.mutable_attr() = entry.value().func().attr();
    if (!op.op().empty()) return op;
  }
  return std::nullopt;
}

// A dummy only gives the types of the results: it returns constants, or its own arguments.
bool is_dummy(const Symbols& arguments, const Symbols& results) {
  const auto is_constant = [](const Symbol& symbol) { return symbol.wire.is_constant(); };
  if (results.empty() || std::ranges::all_of(arguments, is_constant)) return false;
  return std::ranges::all_of(results, [&](const Symbol& result) {
    return is_constant(result) || std::ranges::count(arguments, result) > 0 ||
           (result.wire.is(Op::FILL) && result.wire.in(1).is_constant());
  });
}

}  // namespace

Symbols lower_marked_function(Program& program, Frame& frame, const tf::FunctionDef& function,
                              const Symbols& arguments,
                              const std::function<Symbols()>& lower_body) {
  std::optional<tf::NodeDef> op = op_implemented_by(function);
  if (!op) return lower_body();
  const bool asks_for_custom_op = Attributes(*op).flag(kFusable);
  erase_attributes(*op->mutable_attr(), kFusable);
  Symbols operands;
  for (const Symbol& argument : arguments) operands.push_back(frame.import(argument));
  const Call call(program, frame, *op, operands);
  for (const Rule& rule : custom_rules()) {
    if (rule.ops == op->op())
      return with_context(op->op(), [&] { return rule.lower(call).symbols; });
  }

  Symbols results = lower_body();
  if (!is_dummy(operands, results) && !(asks_for_custom_op && program.allows_custom_ops()))
    return results;
  require(program.allows_custom_ops(),
          "function '{}' is marked as implementing '{}', which Pare does not know, and its body is "
          "a dummy. Pass it on as a custom op with --allow-custom-ops, or cut the graph before it "
          "with --output",
          op->name(), op->op());
  std::vector<Tensor> outputs;
  for (const Symbol& result : results)
    outputs.emplace_back(Tensor{.type = result.tensor().type()}).set_signature(result.wire.shape());
  return lower_as_custom(call, outputs).symbols;
}

}  // namespace pare
