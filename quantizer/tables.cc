#include "quantizer/tables.h"

#include "graph/edit.h"
#include "graph/ops.h"
#include "graph/rewrite.h"

namespace pare {
namespace {

// A scale and its zero point take 12 bytes in the file.
constexpr int32_t kShortestRow = 64;

bool picks_rows(const Node& node, const Tensor& table) {
  const auto& options = node.options.as<fb::GatherOptions>();
  return node.op == Op::GATHER && table.is_constant() && table.shape.size() == 2 &&
         table.shape[1] >= kShortestRow && options.axis() == 0 && options.batch_dims() == 0;
}

Wire looked_up(Wire result) {
  if (!result.in(0).is(Op::DEQUANTIZE)) return {};
  const Wire table = result.in(0).in(0);
  const Quantization& grid = table.tensor().quantization;
  if (!picks_rows(*result.producer(), table.tensor()) || !grid.per_channel() || grid.axis != 0 ||
      table.type() == DataType::kUInt8)
    return {};
  const Wire ids = result.in(1);
  const Wire flat = reshape(cast(ids, DataType::kInt32), Shape{-1});
  const int32_t width = table.dim(1);
  Tensor rows{.name = result.tensor().name + "/rows"};
  rows.set_signature({flat.dim(0), width});
  const Wire picked =
      result.builder().add_opaque_node({Op::EMBEDDING_LOOKUP}, {flat, table}, {rows})[0];
  std::vector<Operand> sizes;
  for (int axis = 0; axis < ids.rank(); ++axis) sizes.emplace_back(size_along(ids, axis));
  sizes.emplace_back(width);
  return reshape_to_sizes(picked, sizes);
}

}  // namespace

bool looks_up_rows(const Subgraph& graph, const Node& node) {
  return node.op == Op::GATHER && picks_rows(node, graph.tensors[node.inputs[0]]);
}

void look_up_packed_tables(Model& model) {
  const Rewrite rewrite{"look up packed table", on_one_output<looked_up>, Op::GATHER};
  for (size_t index = 0; index < model.subgraphs.size(); ++index)
    edit(model, index, [&](Builder& builder) { sweep(builder, {&rewrite, 1}); });
}

}  // namespace pare
