#pragma once

#include <string_view>
#include <vector>

#include "converter/building/frame.h"
#include "converter/tensorflow/graph_index.h"
#include "converter/tensorflow/node_def.h"

namespace pare {

class Program;

// One TensorFlow node, with its inputs already lowered.
class Call {
 public:
  Call(Program& owner, Frame& target, tf::NodeDef& def, Symbols arguments)
      : program(owner),
        frame(target),
        node(def),
        attr(def, &attributes_read),
        symbols(std::move(arguments)) {}

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const std::string& op() const { return node.op(); }
  size_t count() const { return symbols.size(); }
  // These fail if the input is missing.
  const Symbol& symbol(size_t index) const;
  Wire operator[](size_t index) const { return symbol(index).tensor(); }
  // All inputs from `first`, but for the last `omitted`.
  Wires tensors(size_t first = 0, size_t omitted = 0) const;
  // The value of an input that must be a constant scalar.
  int32_t integer(size_t index) const;
  float real(size_t index) const;
  // Sizes and indices are int32 in TFLite.
  Wire index(size_t index) const { return cast((*this)[index], DataType::kInt32); }
  // For an operand whose values mean something when out of range too, and so must not wrap.
  Wire saturated(size_t index) const;

  Wire constant(Array values) const { return frame.builder().add_constant(std::move(values)); }
  // Whether data_format puts channels before the spatial axes.
  bool channels_first() const { return attr.text("data_format").starts_with("NC"); }

  Program& program;
  Frame& frame;
  tf::NodeDef& node;
  mutable std::vector<std::string_view> attributes_read;
  Attributes attr;
  Symbols symbols;
};

// A node's outputs, from whatever a rule finds handiest to return.
struct Lowered {
  Lowered(Wire wire) : symbols{{wire}} {}                    // NOLINT(google-explicit-constructor)
  Lowered(Symbol symbol) : symbols{std::move(symbol)} {}     // NOLINT(google-explicit-constructor)
  Lowered(Symbols results) : symbols(std::move(results)) {}  // NOLINT(google-explicit-constructor)
  Lowered(const Wires& wires);                               // NOLINT(google-explicit-constructor)
  Symbols symbols;
};

// How some TensorFlow ops become TFLite ops.
struct Rule {
  // Names with spaces between them.
  std::string_view ops;
  Lowered (*lower)(const Call&);
};

struct RuleFamily {
  std::string_view title;
  std::vector<Rule> rules;
};

const std::vector<RuleFamily>& rule_families();
// Null for an op that has none.
const Rule* find_rule(const std::string& op);

// One table per family, each in the file of that name.
std::vector<Rule> arithmetic_rules();
std::vector<Rule> array_rules();
std::vector<Rule> color_rules();
std::vector<Rule> control_flow_rules();
std::vector<Rule> convolution_rules();
std::vector<Rule> custom_rules();
std::vector<Rule> function_rules();
std::vector<Rule> image_rules();
std::vector<Rule> indexing_rules();
std::vector<Rule> matrix_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> pooling_rules();
std::vector<Rule> quantization_rules();
std::vector<Rule> recurrent_rules();
std::vector<Rule> reduction_rules();
std::vector<Rule> resource_rules();
std::vector<Rule> signal_rules();
std::vector<Rule> tensor_list_rules();

// In indexing.cc. `base` with the slices that `indices` picks replaced. The last of several wins.
Wire scatter_update(const Call& call, Wire base, Wire indices, Wire updates);
// Zeros of that shape, with the slices added.
Wire scatter(const Call& call, Wire indices, Wire updates, Wire shape);
// In array.cc. By the node's masks, and its operands 1 to 3.
Wire strided_slice(const Call& call, Wire x);

// An op that has no rule, as a custom op with the node's attributes.
Lowered lower_as_custom(const Call& call, const std::vector<Tensor>& outputs);
// The outputs of such a node, as far as the graph declares them.
std::vector<Tensor> custom_outputs(const Call& call, const GraphIndex& graph, int node);
// Steps of dropout's arithmetic on noise. Nothing if the node is not one.
std::optional<Symbol> lower_on_noise(const Call& call);

}  // namespace pare
