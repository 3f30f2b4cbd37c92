#include "training/objective.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/base/fingerprint.h"
#include "training/data/metrics.h"

namespace pare {
namespace {

// Beside the outputs' weight of 1. In short runs, more than 1 leaves their distance larger.
constexpr float kFeatureWeight = 0.5F;
// Where the samples lack classes: for the outputs, the features and each of a few earlier layers.
constexpr float kOutputWeightOfFewClasses = 0.05F;
constexpr float kFeatureWeightOfFewClasses = 2;
constexpr float kInnerWeight = 1;
constexpr size_t kInnerLayers = 5;
// Features that are further apart than this, relative to their size, are those of another network.
constexpr double kMostFeatureError = 0.9;
constexpr size_t kExamplesToCompare = 4;

bool is_one_vector(const Shape& shape) {
  return std::ranges::count_if(shape, [](int32_t size) { return size > 1; }) <= 1;
}

// The last tensor with positions on the way to a head that has none, or kAbsent.
TensorId features_before(const Subgraph& graph, const std::vector<Head>& heads) {
  if (heads.size() != 1) return kAbsent;
  const std::vector<NodeId> producers = graph.producers();
  const auto is_computed = [&](TensorId id) {
    return id != kAbsent && producers[id] != kAbsent && is_float(graph.tensors[id].type) &&
           graph.nodes[producers[id]].op != Op::DEQUANTIZE;
  };
  TensorId id = heads[0].tensor;
  while (is_one_vector(graph.tensors[id].shape)) {
    const std::vector<TensorId>& inputs = graph.nodes[producers[id]].inputs;
    if (std::ranges::count_if(inputs, is_computed) != 1) return kAbsent;
    id = *std::ranges::find_if(inputs, is_computed);
  }
  return id == heads[0].tensor ? kAbsent : id;
}

// The outputs of a few layers before the features, evenly spaced. A linear layer whose channels the
// next one only mixes is passed over: the two may be the factors of one layer of the teacher.
std::vector<TensorId> inner_outputs(const Subgraph& graph, TensorId features) {
  std::vector<TensorId> all;
  std::set<TensorId> linear;
  for (const Node& node : graph.nodes) {
    const bool is_layer = PatchLayer::is_layer(node);
    if (is_layer && linear.contains(node.inputs[0]) && PatchLayer::of(graph, node).is_pointwise())
      std::erase(all, node.inputs[0]);
    if (std::ranges::count(node.outputs, features) > 0) break;
    if (!is_layer) continue;
    all.push_back(node.outputs[0]);
    if (node.activation() == Activation::NONE) linear.insert(node.outputs[0]);
  }
  const size_t count = std::min(kInnerLayers, all.size());
  std::vector<TensorId> chosen;
  for (size_t i = 1; i <= count; ++i) chosen.push_back(all[i * all.size() / (count + 1)]);
  return chosen;
}

bool are_alike(Probe ours, Probe theirs, const std::vector<std::vector<Array>>& examples) {
  ErrorEnergy energy;
  for (size_t i = 0; i < std::min(examples.size(), kExamplesToCompare); ++i) {
    const Array got = ours.run(0, examples[i])[0];
    const Array wanted = theirs.run(0, examples[i])[0];
    if (got.shape != wanted.shape) return false;
    energy.add(got.as<float>(), wanted.as<float>());
  }
  return energy.relative() <= kMostFeatureError;
}

}  // namespace

Objective::Objective(const Model& student, const Model& teacher,
                     const std::vector<std::vector<Array>>& examples, const Options& options,
                     int workers)
    : options_(options),
      heads_(find_heads(student.main(), options.has_labels)),
      output_heads_(heads_.size()) {
  const std::vector<Head> teacher_heads = find_heads(teacher.main(), options.has_labels);
  std::vector<TensorId> taught_tensors = tensors_of(teacher_heads);
  const TensorId ours = features_before(student.main(), heads_);
  const TensorId theirs = features_before(teacher.main(), teacher_heads);
  head_weights_.assign(output_heads_, 1);
  const auto mimic = [&](TensorId own, TensorId taught, float weight) {
    if (!are_alike({student, {own}, 1}, {teacher, {taught}, 1}, examples)) return false;
    heads_.push_back({own});
    taught_tensors.push_back(taught);
    head_weights_.push_back(weight);
    return true;
  };
  const bool has_features =
      options.mimics_features && options.distilled > 0 && ours != kAbsent && theirs != kAbsent &&
      mimic(ours, theirs, options.lacks_classes ? kFeatureWeightOfFewClasses : kFeatureWeight);
  if (has_features && options.lacks_classes) {
    head_weights_[0] = kOutputWeightOfFewClasses;
    const std::vector<TensorId> own = inner_outputs(student.main(), ours);
    const std::vector<TensorId> taught = inner_outputs(teacher.main(), theirs);
    for (size_t i = 0; i < std::min(own.size(), taught.size()); ++i)
      mimic(own[i], taught[i], kInnerWeight);
  }
  teacher_.emplace(teacher, taught_tensors, workers);
  std::vector<std::vector<Array>> taught;
  for (const std::vector<Array>& example : examples) {
    for (const Array& output : taught.emplace_back(teacher_->run(0, example)))
      fingerprint_ = pare::fingerprint(output.data.text(), fingerprint_);
  }
  distillation_.emplace(heads_, taught, options.temperature);
}

float Objective::taught_share(const Example& example) const {
  return example.has_answer() ? options_.distilled : 1;
}

std::vector<Array> Objective::teach(int worker, const Example& example) {
  return taught_share(example) > 0 ? teacher_->run(worker, example.inputs) : std::vector<Array>();
}

double Objective::answer_loss(std::span<const float> values, const Example& example, float weight,
                              std::span<float> gradient) const {
  if (example.label) return label_loss(values, heads_[0].beta, *example.label, weight, gradient);
  if (!example.target) return 0;
  std::vector<float> target = example.target->to_vector<float>();
  require(target.size() == values.size(), "a target has {} values, and the first output {}",
          target.size(), values.size());
  // Targets for a softmax are probabilities, and the head is what comes before it.
  constexpr float kSmallestProbability = 1e-9F;
  for (float& value : target) {
    if (heads_[0].has_classes)
      value = std::log(std::max(value, kSmallestProbability)) / heads_[0].beta;
  }
  return distillation_->loss(0, values, Array::of(example.target->shape, std::move(target)), weight,
                             gradient);
}

double Objective::learn(Network& network, int sample, const Example& example,
                        const std::vector<Array>& taught, float weight) const {
  const float share = taught_share(example);
  double loss = 0;
  for (size_t head = 0; head < heads_.size(); ++head) {
    const std::span<const float> values = network.values(heads_[head].tensor, sample);
    const std::span<float> gradient = network.gradient(heads_[head].tensor, sample);
    const float own_weight = weight * head_weights_[head];
    if (share > 0)
      loss += distillation_->loss(head, values, taught[head], own_weight * share, gradient);
    if (share < 1 && head == 0)
      loss += answer_loss(values, example, own_weight * (1 - share), gradient);
  }
  return loss;
}

double Objective::judge(const Network& network, const Example& example,
                        const std::vector<Array>& taught) const {
  // Answers that are not trained on can still tell the better step.
  constexpr float kMostTaughtShare = 0.5F;
  const float share = example.has_answer() ? std::min(options_.distilled, kMostTaughtShare) : 1;
  double loss = 0;
  for (size_t head = 0; head < output_heads_; ++head) {
    const std::span<const float> values = network.values(heads_[head].tensor, 0);
    if (share > 0) loss += distillation_->loss(head, values, taught[head], share, {});
    if (share < 1 && head == 0) loss += answer_loss(values, example, 1 - share, {});
  }
  return loss;
}

}  // namespace pare
