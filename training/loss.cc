#include "training/loss.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/ops/custom_options.h"
#include "runtime/ops/traits.h"
#include "training/moments.h"

namespace pare {
namespace {

constexpr float kSmallestProbability = 1e-30F;

bool keeps_values(const Node& node) {
  return is_reshape(node.op) || node.op == Op::CAST || node.op == Op::FAKE_QUANT;
}

void add_heads(const Subgraph& graph, const std::vector<NodeId>& producers, Head head,
               std::vector<Head>& heads) {
  const TensorId id = trace_back(graph, producers, head.tensor, keeps_values);
  if (producers[id] == kAbsent) return;
  const Node& node = graph.nodes[producers[id]];
  if (node.op == Op::CUSTOM && node.custom_name == kDetectionPostProcess) {
    for (const TensorId input : node.inputs) add_heads(graph, producers, {input}, heads);
  } else if (node.op == Op::ARG_MAX || node.op == Op::TOPK_V2) {
    add_heads(graph, producers, {node.inputs[0], head.has_classes}, heads);
  } else {
    if (node.op == Op::SOFTMAX) {
      head = {node.inputs[0], true, node.options.as<fb::SoftmaxOptions>().beta()};
    } else if (node.op == Op::LOG_SOFTMAX || (node.op == Op::LOGISTIC && head.has_classes)) {
      head = {node.inputs[0], true};
    }
    const Tensor& tensor = graph.tensors[head.tensor];
    if ((is_float(tensor.type) || tensor.is_quantized()) && !tensor.shape.empty() &&
        std::ranges::count(heads, head.tensor, &Head::tensor) == 0)
      heads.push_back(head);
  }
}

float log_of(float probability) { return std::log(std::max(probability, kSmallestProbability)); }

// The logarithm of the softmax's denominator.
float log_normalizer(std::span<const float> logits, const std::vector<float>& softmax,
                     float scale) {
  const size_t best = std::ranges::max_element(softmax) - softmax.begin();
  return scale * logits[best] - std::log(softmax[best]);
}

// A lone logit z, as before a sigmoid, is the same as the two logits 0 and z before a softmax.
std::vector<float> as_two_classes(std::span<const float> logits) {
  std::vector<float> pairs;
  for (const float logit : logits) pairs.insert(pairs.end(), {0, logit});
  return pairs;
}

// Calls `loss` with room for the gradient of those pairs, and adds the lone logits' part of it.
template <typename Loss>
double with_two_classes(std::span<float> gradient, Loss loss) {
  std::vector<float> of_pairs(2 * gradient.size());
  const double value = loss(of_pairs);
  for (size_t i = 0; i < gradient.size(); ++i) gradient[i] += of_pairs[2 * i + 1];
  return value;
}

}  // namespace

std::vector<Head> find_heads(const Subgraph& graph, bool labelled) {
  const std::vector<NodeId> producers = graph.producers();
  std::vector<Head> heads;
  for (const TensorId output : graph.outputs)
    add_heads(graph, producers, {output, labelled && heads.empty()}, heads);
  require(!heads.empty(), "it has no float output on which to measure a loss");
  return heads;
}

std::vector<TensorId> tensors_of(const std::vector<Head>& heads) {
  std::vector<TensorId> tensors(heads.size());
  std::ranges::transform(heads, tensors.begin(), &Head::tensor);
  return tensors;
}

std::vector<float> probabilities(std::span<const float> logits, float scale) {
  const float most = std::ranges::max(logits);
  std::vector<float> result;
  float sum = 0;
  // The floor keeps denormals, which are slow, out of the backward pass.
  for (const float logit : logits)
    sum += result.emplace_back(std::exp(std::max(scale * (logit - most), -40.0F)));
  for (float& value : result) value /= sum;
  return result;
}

double label_loss(std::span<const float> logits, float beta, int32_t label, float weight,
                  std::span<float> gradient) {
  if (logits.size() == 1) {
    return with_two_classes(gradient, [&](std::span<float> of_pairs) {
      return label_loss(as_two_classes(logits), beta, label, weight, of_pairs);
    });
  }
  require(label >= 0 && label < std::ssize(logits),
          "label {} is not one of the model's {} classes. Check --label-offset", label,
          logits.size());
  const std::vector<float> ours = probabilities(logits, beta);
  for (int32_t i = 0; i < std::ssize(gradient); ++i)
    gradient[i] += weight * beta * (ours[i] - static_cast<float>(i == label));
  return weight * (log_normalizer(logits, ours, beta) - beta * logits[label]);
}

double class_divergence(std::span<const float> logits, std::span<const float> teacher,
                        size_t classes, float beta, float temperature, float weight,
                        std::span<float> gradient) {
  if (classes == 1) {
    return with_two_classes(gradient, [&](std::span<float> of_pairs) {
      return class_divergence(as_two_classes(logits), as_two_classes(teacher), 2, beta, temperature,
                              weight, of_pairs);
    });
  }
  const float scale = beta / temperature;
  weight *=
      temperature * temperature * static_cast<float>(classes) / static_cast<float>(logits.size());
  double sum = 0;
  for (size_t row = 0; row < logits.size(); row += classes) {
    const std::span<const float> own = logits.subspan(row, classes);
    const std::vector<float> ours = probabilities(own, scale);
    const std::vector<float> theirs = probabilities(teacher.subspan(row, classes), scale);
    const float normalizer = log_normalizer(own, ours, scale);
    for (size_t i = 0; i < classes; ++i) {
      sum += theirs[i] * (log_of(theirs[i]) - (scale * own[i] - normalizer));
      if (!gradient.empty()) gradient[row + i] += weight * scale * (ours[i] - theirs[i]);
    }
  }
  return weight * sum;
}

double squared_error(std::span<const float> values, std::span<const float> teacher, float weight,
                     std::span<float> gradient) {
  weight /= static_cast<float>(values.size());
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const float error = values[i] - teacher[i];
    sum += error * error;
    if (!gradient.empty()) gradient[i] += 2 * weight * error;
  }
  return weight * sum;
}

Distillation::Distillation(std::vector<Head> heads, const std::vector<std::vector<Array>>& examples,
                           float temperature)
    : heads_(std::move(heads)), temperature_(temperature) {
  for (size_t head = 0; head < heads_.size(); ++head) {
    Moments moments(1);
    for (const std::vector<Array>& example : examples) {
      require(example.size() == heads_.size(), "the teacher's outputs are of another kind");
      moments.add(MatrixView::of(example[head].as<float>().data(), example[head].size(), 1));
    }
    const double variance = moments.covariance()[0];
    inverse_variances_.push_back(variance > 1e-20 ? static_cast<float>(1 / variance) : 1);
  }
}

double Distillation::loss(size_t head, std::span<const float> values, const Array& teacher,
                          float weight, std::span<float> gradient) const {
  require(std::ssize(values) == teacher.size(), "the teacher's outputs are of another size");
  if (!heads_[head].has_classes)
    return squared_error(values, teacher.as<float>(), weight * inverse_variances_[head], gradient);
  return class_divergence(values, teacher.as<float>(), teacher.shape.back(), heads_[head].beta,
                          temperature_, weight, gradient);
}

void Distillation::sample_curvature(size_t head, const Array& teacher, uint64_t seed,
                                    std::span<float> gradient) const {
  std::mt19937_64 random(seed);
  const auto size = static_cast<float>(gradient.size());
  for (float& value : gradient) value = random() % 2 == 0 ? 1 : -1;
  if (!heads_[head].has_classes) {
    for (float& value : gradient) value *= std::sqrt(2 * inverse_variances_[head] / size);
    return;
  }
  // The softmax's curvature is diag(p) - pp'.
  const size_t classes = teacher.shape.back();
  const float beta = heads_[head].beta;
  const float scale = beta * std::sqrt(static_cast<float>(classes) / size);
  for (size_t row = 0; row < gradient.size(); row += classes) {
    const std::vector<float> p =
        probabilities(teacher.as<float>().subspan(row, classes), beta / temperature_);
    float sum = 0;
    for (size_t i = 0; i < classes; ++i) {
      gradient[row + i] *= scale * std::sqrt(p[i]);
      sum += gradient[row + i];
    }
    for (size_t i = 0; i < classes; ++i) gradient[row + i] -= p[i] * sum;
  }
}

}  // namespace pare
