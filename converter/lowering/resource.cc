// Variables that are state, and lookup tables.
#include "converter/lowering/program.h"
#include "converter/tensorflow/freeze.h"
#include "converter/tensorflow/tables.h"

namespace pare {
namespace {

Lowered lower_state(const Call& c) {
  const State state = c.program.initializer.variable(c.frame.builder(), c.attr.text("shared_name"),
                                                     c.program.constant_of(c.node));
  const auto variable = std::make_shared<Variable>(Variable{state.read()});
  c.program.state.emplace_back(state, variable);
  return Symbol{.variable = variable};
}

// It starts anew on each run, so its masked values are constants.
Lowered lower_masked(const Call& c) {
  const Wire stored = c.constant(c.program.constant_of(c.node));
  return Symbol{.variable = std::make_shared<Variable>(Variable{stored, true})};
}

void require_only_zeroed(Wire before, Wire after) {
  const Wire is_changed = after * (after - before);
  require(is_changed.is_constant() && std::ranges::all_of(is_changed.values().to_vector<float>(),
                                                          [](float value) { return value == 0; }),
          "its mask holds other values than 0 and 1. Call strip_pruning() before the export");
}

// A variable that is no state is a constant by now.
Lowered lower_read(const Call& c) { return c.symbol(0).variable ? Symbol{c[0]} : c.symbol(0); }

Lowered assigned(const Call& c, Wire value) {
  require(c.symbol(0).variable != nullptr, "it writes to a variable that is frozen");
  if (c.symbol(0).variable->is_only_masked) require_only_zeroed(c[0], value);
  c.symbol(0).variable->value = value;
  return Symbols();
}

// ResourceScatterUpdate and its like take places along the first axis, and may take one scalar for
// all. Their Nd forms take vectors of coordinates.
Lowered lower_scatter(const Call& c) {
  Wire indices = c[1];
  Wire updates = c[2];
  if (!c.op().starts_with("ResourceScatterNd")) {
    updates = broadcast_to(updates, concat({shape_of(indices), slice(shape_of(c[0]), 0, 1)}, 0));
    indices = reshape(indices, {-1, 1});
  }
  if (c.op().ends_with("Update")) return assigned(c, scatter_update(c, c[0], indices, updates));
  const Wire change = scatter(c, indices, updates, shape_of(c[0]));
  return assigned(c, c.op().ends_with("Add") ? c[0] + change : c[0] - change);
}

// The same slice of the elements' positions says where each value goes.
Wire with_slice_replaced(const Call& c) {
  const Wire shape = shape_of(c[0]);
  const Wire places = strided_slice(c, reshape(iota(reduce(Op::REDUCE_PROD, shape, {0})), shape));
  const Wire values = reshape(broadcast_to(c[4], shape_of(places)), {-1});
  return reshape(scatter_update(c, reshape(c[0], {-1}), reshape(places, {-1, 1}), values), shape);
}

Lowered lower_table(const Call& c) {
  require(!c.attr.find("problem"), "{}", c.attr.text("problem"));
  require(c[0].is_constant() && c[1].is_constant(), "its keys and values must be constants");
  return Symbol{.table =
                    std::make_shared<ConstantTable>(ConstantTable{c[0].values(), c[1].values()})};
}

const ConstantTable& table_of(const Call& c) {
  require(c.symbol(0).table != nullptr, "it needs a StaticHashTable that the model fills");
  return *c.symbol(0).table;
}

}  // namespace

std::vector<Rule> resource_rules() {
  return {
      {kStateOp, lower_state},
      {kMaskedOp, lower_masked},
      {kSeedOp, [](const Call&) -> Lowered { return Symbol(); }},
      {"ReadVariableOp", lower_read},
      {"AssignVariableOp", [](const Call& c) { return assigned(c, c[1]); }},
      {"AssignAddVariableOp", [](const Call& c) { return assigned(c, c[0] + c[1]); }},
      {"AssignSubVariableOp", [](const Call& c) { return assigned(c, c[0] - c[1]); }},
      {"ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterNdUpdate "
       "ResourceScatterNdAdd ResourceScatterNdSub",
       lower_scatter},
      {"ResourceStridedSliceAssign",
       [](const Call& c) { return assigned(c, with_slice_replaced(c)); }},
      {"TensorStridedSliceUpdate", [](const Call& c) -> Lowered { return with_slice_replaced(c); }},
      {kConstantTableOp, lower_table},
      {"LookupTableFind LookupTableFindV2",
       [](const Call& c) -> Lowered {
         return c.program.initializer.look_up(c[1], table_of(c).keys, table_of(c).values, c[2]);
       }},
      {"LookupTableSize LookupTableSizeV2",
       [](const Call& c) -> Lowered { return c.constant(Array::scalar(table_of(c).keys.size())); }},
  };
}

}  // namespace pare
