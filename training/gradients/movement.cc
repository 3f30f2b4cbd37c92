// Ops that only move values. Running the reference kernel on numbered elements shows where each
// output came from, so no op's indexing is written a second time.
#include <algorithm>
#include <numeric>

#include "runtime/ops/registry.h"
#include "training/gradients/gradient.h"

namespace pare {
namespace {

// Consecutive elements of one input that are consecutive in one output too.
struct Run {
  size_t input;
  int64_t from;
  size_t output;
  int64_t to;
  int64_t length;
};

std::vector<Run> trace(const OpContext& context) {
  OpContext numbered = context;
  std::vector<Value> values;
  values.reserve(context.inputs.size() + context.outputs.size());
  const auto stand_in = [&](Value*& value) {
    value = &values.emplace_back(Value{value->type, value->shape, value->quantization});
    value->allocate();
  };
  // The number of each input's first element. 0 is left for padding.
  std::vector<int64_t> firsts = {1};
  for (Value*& input : numbered.inputs) {
    const bool moves = input != nullptr && input->type == DataType::kFloat32;
    if (moves) {
      stand_in(input);
      std::iota(input->as<int32_t>(), input->as<int32_t>() + input->size(), firsts.back());
    }
    firsts.push_back(firsts.back() + (moves ? input->size() : 0));
  }
  for (Value*& output : numbered.outputs) stand_in(output);
  find_op(*context.node)->prepare(numbered)();

  std::vector<Run> runs;
  for (size_t output = 0; output < numbered.outputs.size(); ++output) {
    const int32_t* numbers = numbered.out(output).as<int32_t>();
    for (int64_t to = 0, size = numbered.out(output).size(); to < size; ++to) {
      if (numbers[to] == 0) continue;
      const size_t input = std::ranges::upper_bound(firsts, numbers[to]) - firsts.begin() - 1;
      const int64_t from = numbers[to] - firsts[input];
      if (to > 0 && from > 0 && numbers[to - 1] + 1 == numbers[to]) {
        ++runs.back().length;
      } else {
        runs.push_back({input, from, output, to, 1});
      }
    }
  }
  return runs;
}

void add_back(const std::vector<Run>& runs, const Gradients& gradients) {
  for (const Run& run : runs) {
    if (gradients.inputs[run.input] == nullptr) continue;
    float* dx = gradients.inputs[run.input] + run.from;
    std::transform(dx, dx + run.length, gradients.outputs[run.output] + run.to, dx, std::plus<>());
  }
}

Backward movement(const OpContext& context) {
  const bool routed_by_data = std::ranges::any_of(context.inputs, [](const Value* input) {
    return input != nullptr && input->type != DataType::kFloat32 && input->data == nullptr;
  });
  if (routed_by_data)
    return [&context](const Gradients& gradients) { add_back(trace(context), gradients); };
  return [runs = trace(context)](const Gradients& gradients) { add_back(runs, gradients); };
}

// Numbering all of an embedding table for each sample would take longer than the whole model.
Backward gather(const OpContext& context) {
  const auto& options = context.options<fb::GatherOptions>();
  if (options.axis() != 0 || options.batch_dims() != 0) return movement(context);
  return [&context](const Gradients& gradients) {
    const Value& indices = context.in(1);
    const int64_t width = element_count(context.in().shape, 1, rank_of(context.in().shape));
    const Array rows{indices.type, indices.shape, Buffer::copy_of(indices.data, indices.bytes())};
    std::vector<Run> runs;
    for (const int64_t row : rows.to_vector<int64_t>())
      runs.push_back({0, row * width, 0, std::ssize(runs) * width, width});
    add_back(runs, gradients);
  };
}

}  // namespace

std::vector<GradientRule> movement_gradients() {
  std::vector<GradientRule> rules = {{Op::GATHER, gather}};
  for (const Op op : {Op::RESHAPE,
                      Op::SQUEEZE,
                      Op::EXPAND_DIMS,
                      Op::TRANSPOSE,
                      Op::CONCATENATION,
                      Op::PACK,
                      Op::UNPACK,
                      Op::SPLIT,
                      Op::SPLIT_V,
                      Op::SLICE,
                      Op::STRIDED_SLICE,
                      Op::PAD,
                      Op::PADV2,
                      Op::MIRROR_PAD,
                      Op::DYNAMIC_UPDATE_SLICE,
                      Op::TILE,
                      Op::BROADCAST_TO,
                      Op::REVERSE_V2,
                      Op::SELECT,
                      Op::SELECT_V2,
                      Op::SPACE_TO_DEPTH,
                      Op::DEPTH_TO_SPACE,
                      Op::SPACE_TO_BATCH_ND,
                      Op::BATCH_TO_SPACE_ND,
                      Op::RESIZE_NEAREST_NEIGHBOR}) {
    rules.push_back({op, movement});
  }
  return rules;
}

}  // namespace pare
