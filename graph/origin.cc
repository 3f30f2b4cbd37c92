#include "graph/origin.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/base/text.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

using Variables = std::map<std::string, Array>;

// Which variable should take a change, where several could. A layer's mean output moves when its
// weights do, so a batch norm that goes on training expects that in its moving mean.
enum class Preference { kMovingMean, kOrdinary, kScale, kNone };

Preference preference_for(const std::string& variable) {
  const std::string role = lowercase(variable.substr(variable.rfind('/') + 1));
  const auto has = [&](const char* word) { return role.find(word) != std::string::npos; };
  if (has("mean")) return Preference::kMovingMean;
  return has("gamma") || has("var") || has("scale") ? Preference::kScale : Preference::kOrdinary;
}

bool is_arithmetic(Op op) {
  return op == Op::ADD || op == Op::SUB || op == Op::MUL || op == Op::DIV || op == Op::NEG;
}

bool rearranges(Op op) { return only_moves(op) || op == Op::SPLIT || op == Op::CONCATENATION; }

bool is_float32(const Tensor& tensor) {
  return tensor.is_constant() && tensor.type == DataType::kFloat32;
}

Array run(const Origin::Fold& fold, const std::vector<Tensor>& operands) {
  std::vector<const Tensor*> inputs;
  for (const Tensor& operand : operands)
    inputs.push_back(operand.is_constant() ? &operand : nullptr);
  std::vector<const Tensor*> outputs;
  for (const Tensor& result : fold.results) outputs.push_back(&result);
  return evaluate(fold.node, inputs, outputs)[fold.result];
}

class Restorer {
 public:
  Variables variables;

  // What converting would make of the variables as they now are.
  Array value_of(const Tensor& tensor) const {
    const Origin* origin = tensor.origin.get();
    if (origin && origin->fold) return run(*origin->fold, operands_of(*origin->fold));
    if (!origin || !origin->values) return tensor.values();
    const auto changed = variables.find(origin->variable);
    const bool is_this =
        changed != variables.end() && changed->second.shape == origin->values->shape;
    return is_this ? changed->second : *origin->values;
  }

  // Changes variables so that the tensor gets these values, as far as that can be done.
  void assign(const Tensor& tensor, const Array& wanted) {
    if (preference_of(tensor) == Preference::kNone) return;
    const Origin& origin = *tensor.origin;
    if (origin.values) {
      variables[origin.variable] = {wanted.type, origin.values->shape, wanted.data};
    } else if (is_arithmetic(origin.fold->node.op)) {
      solve_arithmetic(*origin.fold, wanted);
    } else {
      put_back(*origin.fold, wanted);
    }
  }

 private:
  std::vector<Tensor> operands_of(const Origin::Fold& fold) const {
    std::vector<Tensor> operands = fold.operands;
    for (Tensor& operand : operands) {
      if (operand.origin) operand.data = value_of(operand).data;
    }
    return operands;
  }

  static Preference preference_of(const Tensor& tensor) {
    if (!tensor.origin || !is_float32(tensor)) return Preference::kNone;
    if (tensor.origin->values) return preference_for(tensor.origin->variable);
    if (!tensor.origin->fold) return Preference::kNone;
    const Origin::Fold& fold = *tensor.origin->fold;
    return best_operand(fold).second;
  }

  static std::pair<size_t, Preference> best_operand(const Origin::Fold& fold) {
    const Op op = fold.node.op;
    const int64_t size = element_count(fold.results[fold.result].shape);
    std::pair<size_t, Preference> best = {0, Preference::kNone};
    for (size_t i = 0; i < fold.operands.size(); ++i) {
      const bool can_solve = is_arithmetic(op) && !(op == Op::DIV && i == 1) &&
                             element_count(fold.operands[i].shape) == size;
      if (!can_solve && !rearranges(op)) continue;
      const Preference preference = preference_of(fold.operands[i]);
      if (preference < best.second) best = {i, preference};
    }
    return best;
  }

  // The result is gain * x + offset in the chosen operand x.
  void solve_arithmetic(const Origin::Fold& fold, const Array& wanted) {
    const size_t chosen = best_operand(fold).first;
    std::vector<Tensor> operands = operands_of(fold);
    std::vector<float> values = operands[chosen].values().to_vector<float>();
    const auto result_for = [&](double x) {
      operands[chosen].data = Array::filled(DataType::kFloat32, operands[chosen].shape, x).data;
      return run(fold, operands).to_vector<float>();
    };
    const Op op = fold.node.op;
    const bool adds = op == Op::ADD || op == Op::SUB;
    const std::vector<float> other = result_for(adds ? 0 : 1);
    const float sign = op == Op::SUB && chosen == 1 ? -1 : 1;
    const std::span<const float> results = wanted.as<float>();
    for (size_t i = 0; i < values.size(); ++i) {
      if (adds) {
        values[i] = sign * (results[i] - other[i]);
      } else if (results[i] == 0) {
        values[i] = 0;
      } else if (other[i] != 0) {
        values[i] = results[i] / other[i];
      }
    }
    assign(fold.operands[chosen], Array::of(operands[chosen].shape, std::move(values)));
  }

  // Moving numbered elements shows where each came from. The numbers pass as floats' bits.
  void put_back(const Origin::Fold& fold, const Array& wanted) {
    std::vector<Tensor> numbered = fold.operands;
    std::vector<int32_t> firsts = {0};
    for (Tensor& operand : numbered) {
      std::vector<int32_t> numbers(is_float32(operand) ? element_count(operand.shape) : 0);
      std::iota(numbers.begin(), numbers.end(), firsts.back());
      firsts.push_back(firsts.back() + static_cast<int32_t>(numbers.size()));
      if (is_float32(operand)) operand.data = Buffer::adopt(std::move(numbers));
    }
    const Buffer moved = run(fold, numbered).data;
    const std::span<const int32_t> sources = moved.as<int32_t>();
    const std::span<const float> results = wanted.as<float>();
    for (size_t k = 0; k < fold.operands.size(); ++k) {
      const Tensor& operand = fold.operands[k];
      if (preference_of(operand) == Preference::kNone) continue;
      std::vector<float> values = value_of(operand).to_vector<float>();
      for (size_t i = 0; i < sources.size(); ++i) {
        if (sources[i] >= firsts[k] && sources[i] < firsts[k + 1])
          values[sources[i] - firsts[k]] = results[i];
      }
      assign(operand, Array::of(operand.shape, std::move(values)));
    }
  }
};

bool are_close(const Array& got, const Array& wanted) {
  constexpr float kTolerance = 1e-4F;  // of the largest value, for a few roundings
  float largest = 0;
  for (const float value : wanted.as<float>()) largest = std::max(largest, std::abs(value));
  return got.type == wanted.type &&
         std::ranges::equal(got.as<float>(), wanted.as<float>(), [&](float a, float b) {
           return std::abs(a - b) <= kTolerance * largest;
         });
}

// The names that stand for more than one variable, as two nested models may have them.
void find_namesakes(const Tensor& tensor, Variables& seen, std::vector<std::string>& namesakes) {
  if (!tensor.origin) return;
  const auto& [name, values, fold] = *tensor.origin;
  if (values && seen.try_emplace(name, *values).first->second.data.text() != values->data.text())
    namesakes.push_back(name);
  if (!fold) return;
  for (const Tensor& operand : fold->operands) find_namesakes(operand, seen, namesakes);
}

}  // namespace

std::shared_ptr<const Origin> Origin::of_variable(std::string name, const Array& values,
                                                  bool keeps_way_back) {
  Origin origin{std::move(name)};
  if (keeps_way_back) origin.values = values;
  return std::make_shared<Origin>(std::move(origin));
}

std::shared_ptr<const Origin> Origin::of_fold(Fold fold) {
  const Tensor* largest = nullptr;
  for (const Tensor& operand : fold.operands) {
    if (operand.origin && (!largest || operand.data.size() > largest->data.size()))
      largest = &operand;
  }
  if (!largest || !is_float(fold.results[fold.result].type)) return nullptr;
  if (!largest->origin->values && !largest->origin->fold) return largest->origin;
  std::string variable = largest->origin->variable;
  return std::make_shared<Origin>(Origin{.variable = std::move(variable), .fold = std::move(fold)});
}

bool has_way_back(const Tensor& tensor) {
  return tensor.origin && (tensor.origin->values || tensor.origin->fold);
}

void name_after_variables(Subgraph& graph) {
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    Tensor& tensor = graph.tensors[id];
    if (tensor.origin && tensor.is_constant() && std::ranges::count(graph.outputs, id) == 0)
      tensor.name = tensor.origin->variable;
  }
}

RestoredVariables restore_variables(std::vector<Tensor> constants) {
  // A bias may have been computed from its layer's weights, so those come first.
  std::ranges::stable_sort(constants, std::greater(),
                           [](const Tensor& tensor) { return tensor.data.size(); });
  Restorer restorer;
  Variables seen;
  std::vector<std::string> namesakes;
  for (const Tensor& constant : constants) {
    find_namesakes(constant, seen, namesakes);
    const bool has_same_size = restorer.value_of(constant).data.size() == constant.data.size();
    if (has_same_size) restorer.assign(constant, constant.values());
  }
  for (const std::string& name : namesakes) restorer.variables.erase(name);
  RestoredVariables result;
  for (const Tensor& constant : constants) {
    if (!has_way_back(constant) || !are_close(restorer.value_of(constant), constant.values()))
      result.lost.push_back(constant.name);
  }
  result.values = std::move(restorer.variables);
  return result;
}

}  // namespace pare
