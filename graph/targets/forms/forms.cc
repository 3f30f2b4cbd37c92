#include "graph/targets/forms/forms.h"

#include "graph/targets/hexagon/rewrites.h"
#include "graph/targets/table.h"

namespace pare {
namespace {

void append(std::vector<Rewrite>& all, const std::vector<Rewrite>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

// The same form, for another op.
Rewrite on(Op op, Rewrite rewrite) {
  rewrite.op = op;
  return rewrite;
}

}  // namespace

Rewrite borrowed(std::string_view name, Op op) {
  for (const Rewrite& rewrite : stock_hexagon_rewrites()) {
    if (rewrite.name == name) return on(op, rewrite);
  }
  fail("internal error: there is no rewrite {}. Please report this", name);
}

std::vector<Rewrite> float_forms_and(std::vector<Rewrite> own) {
  append(own, arithmetic_forms());
  append(own, {{"with_separate_bias", on_one_output<with_separate_bias>},
               borrowed("unfuse_activation", Op::TRANSPOSE_CONV),
               borrowed("unfuse_activation", Op::CONCATENATION),
               borrowed("to_two_rectifiers", Op::PRELU),
               borrowed("to_square_of_difference", Op::SQUARED_DIFFERENCE),
               borrowed("to_builtin_transposed", Op::CUSTOM)});
  return own;
}

std::vector<Rewrite> forms_and(std::vector<Rewrite> own) {
  own.insert(own.begin(), {"to_constant", on_one_output<to_constant>});
  append(own, {borrowed("to_reshape", Op::SQUEEZE), borrowed("to_reshape", Op::EXPAND_DIMS),
               borrowed("to_slices", Op::SPLIT_V), borrowed("to_slices", Op::UNPACK)});
  append(own, moving_forms());
  append(own, layer_forms());
  append(own, elementwise_forms());
  return own;
}

Wire shaped_as(Wire result, Wire x) {
  // An output of the graph must stay a tensor of its own.
  const bool must_copy =
      result.builder().is_output(result) && std::ranges::count(result.operands(), x) > 0;
  return must_copy ? emit(Op::RESHAPE, {x, ints(x, result.shape())}) : reshape(x, result.shape());
}

Wire again(Wire result, const Wires& operands, Shape shape, std::optional<Options> options,
           std::optional<Op> op) {
  Node node = *result.producer();
  node.op = op.value_or(node.op);
  if (options) node.options = std::move(*options);
  const Tensor output{.type = result.type(),
                      .shape = std::move(shape),
                      .quantization = result.tensor().quantization};
  return result.builder().add_opaque_node(std::move(node), operands, {output})[0];
}

Shape image_shape(Wire x) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), std::max(kImageRank - x.rank(), 0), 1);
  return shape;
}

Wire as_image(Wire x) { return reshape(x, image_shape(x)); }

}  // namespace pare
