#include "converter/lowering/call.h"

#include <unordered_map>

#include "runtime/base/text.h"

namespace pare {

const Symbol& Call::symbol(size_t index) const {
  require(index < symbols.size(), "it has too few inputs");
  return symbols[index];
}

Wires Call::tensors(size_t first, size_t omitted) const {
  Wires wires = {(*this)[first]};
  for (size_t i = first + 1; i + omitted < count(); ++i) wires.push_back((*this)[i]);
  return wires;
}

int32_t Call::integer(size_t index) const {
  const Ints values = ints_of((*this)[index]);
  require(values.size() == 1, "input {} must be one value", index);
  return values[0];
}

float Call::real(size_t index) const {
  const Wire value = (*this)[index];
  require(value.is_constant() && value.values().size() == 1,
          "'{}' must be one constant value. If it is an input, bind it with --set",
          value.tensor().name);
  return value.values().to_vector<float>()[0];
}

Wire Call::saturated(size_t index) const {
  const Wire value = (*this)[index];
  if (value.type() != DataType::kInt64) return cast(value, DataType::kInt32);
  return cast(minimum(maximum(value, -INT32_MAX), INT32_MAX), DataType::kInt32);
}

Lowered::Lowered(const Wires& wires) {
  for (const Wire& wire : wires) symbols.push_back({wire});
}

const std::vector<RuleFamily>& rule_families() {
  static const std::vector<RuleFamily> kFamilies = {
      {"Convolution", convolution_rules()},
      {"Pooling", pooling_rules()},
      {"Normalization", normalization_rules()},
      {"Matrices", matrix_rules()},
      {"Arithmetic and logic", arithmetic_rules()},
      {"Functions and activations", function_rules()},
      {"Reductions and search", reduction_rules()},
      {"Shapes and data movement", array_rules()},
      {"Indexing", indexing_rules()},
      {"Images", image_rules()},
      {"Colour", color_rules()},
      {"Signals", signal_rules()},
      {"Quantization", quantization_rules()},
      {"Recurrent cells", recurrent_rules()},
      {"Tensor arrays and lists", tensor_list_rules()},
      {"Control flow and calls", control_flow_rules()},
      {"Variables and tables", resource_rules()},
      {"Custom ops that stock LiteRT has", custom_rules()},
  };
  return kFamilies;
}

const Rule* find_rule(const std::string& op) {
  static const auto kRules = [] {
    std::unordered_map<std::string, const Rule*> rules;
    for (const RuleFamily& family : rule_families()) {
      for (const Rule& rule : family.rules) {
        for (const std::string& name : split(rule.ops, ' ')) rules[name] = &rule;
      }
    }
    return rules;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : found->second;
}

}  // namespace pare
