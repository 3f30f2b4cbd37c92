// Sums over channels, and layer normalization. Converters spell that out in many ways, so it is
// recognized by algebra: as a polynomial in the input, its mean and its inverse deviation.
#include <cmath>
#include <set>

#include "runtime/delegates/simd/lowering.h"

namespace pare::simd {
namespace {

// From a result back to the statistics. The longest known spelling takes five nodes.
constexpr int kMostDepth = 6;

bool is_arithmetic(const Node* node) {
  return node && (node->op == Op::ADD || node->op == Op::SUB || node->op == Op::MUL ||
                  node->op == Op::DIV || node->op == Op::NEG);
}

// What a mean over the channels is taken of, or kAbsent.
TensorId averaged_by(const Wiring& wiring, TensorId mean) {
  const Node* node = wiring.plain_producer(mean);
  return node && node->op == Op::MEAN && sums_channels(wiring.graph.context(wiring.producers[mean]))
             ? node->inputs[0]
             : kAbsent;
}

struct Statistics {
  TensorId input;
  // The RSQRT or SQRT of the variance plus epsilon.
  TensorId root;
  bool subtracts_mean;
  float epsilon;
};

std::optional<Statistics> statistics_of_squares(const Wiring& wiring, TensorId squares) {
  const Node* node = squares == kAbsent ? nullptr : wiring.plain_producer(squares);
  if (!node) return std::nullopt;
  if (node->op == Op::SQUARE || (node->op == Op::MUL && node->inputs[0] == node->inputs[1])) {
    const TensorId squared = node->inputs[0];
    node = wiring.plain_producer(squared);
    if (!node || node->op != Op::SUB || averaged_by(wiring, node->inputs[1]) != node->inputs[0])
      return Statistics{.input = squared, .subtracts_mean = false};
  } else if (node->op != Op::SQUARED_DIFFERENCE ||
             averaged_by(wiring, node->inputs[1]) != node->inputs[0]) {
    return std::nullopt;
  }
  return Statistics{.input = node->inputs[0], .subtracts_mean = true};
}

std::optional<Statistics> statistics_of_root(const Wiring& wiring, TensorId root) {
  const Node* node = wiring.plain_producer(root);
  if (!node || (node->op != Op::RSQRT && node->op != Op::SQRT)) return std::nullopt;
  const Node* sum = wiring.plain_producer(node->inputs[0]);
  if (!sum || sum->op != Op::ADD) return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<float> epsilon = wiring.scalar(sum->inputs[side]);
    std::optional<Statistics> found =
        statistics_of_squares(wiring, averaged_by(wiring, sum->inputs[1 - side]));
    if (epsilon && found) return Statistics{found->input, root, found->subtracts_mean, *epsilon};
  }
  return std::nullopt;
}

void find_statistics(const Wiring& wiring, const Node& node, int depth,
                     std::vector<Statistics>& found) {
  for (const TensorId input : node.inputs) {
    if (const auto statistics = statistics_of_root(wiring, input)) found.push_back(*statistics);
    const Node* earlier = wiring.plain_producer(input);
    if (depth < kMostDepth && is_arithmetic(earlier))
      find_statistics(wiring, *earlier, depth + 1, found);
  }
}

// The powers of the input, of its mean and of its inverse deviation.
using Monomial = std::array<int, 3>;
constexpr Monomial kOne = {0, 0, 0};
constexpr Monomial kInput = {1, 0, 0};
constexpr Monomial kMean = {0, 1, 0};
constexpr Monomial kInverseDeviation = {0, 0, 1};
constexpr Monomial kScaledInput = {1, 0, 1};
constexpr Monomial kScaledMean = {0, 1, 1};
// Each with one coefficient per channel.
using Polynomial = std::map<Monomial, std::vector<float>>;

class Algebra {
 public:
  Algebra(const Wiring& wiring, const Statistics& statistics)
      : wiring_(wiring),
        statistics_(statistics),
        channels_(wiring.graph.value(statistics.input).dim(-1)) {}

  std::optional<Polynomial> of(const Node& node, int depth) const {
    const std::optional<Polynomial> a = of(node.inputs[0], depth);
    if (!a) return std::nullopt;
    if (node.op == Op::NEG) return product(*a, term(kOne, -1));
    if (node.op == Op::DIV) {
      if (!is_root(node.inputs[1], Op::SQRT)) return std::nullopt;
      return product(*a, term(kInverseDeviation));
    }
    const std::optional<Polynomial> b = of(node.inputs[1], depth);
    if (!b) return std::nullopt;
    if (node.op == Op::MUL) return product(*a, *b);
    Polynomial sum = *a;
    for (const auto& [monomial, coefficients] : *b)
      add_to(sum, monomial, coefficients,
             std::vector<float>(channels_, node.op == Op::SUB ? -1 : 1));
    return sum;
  }

 private:
  std::optional<Polynomial> of(TensorId tensor, int depth) const {
    if (tensor == statistics_.input) return term(kInput);
    if (averaged_by(wiring_, tensor) == statistics_.input) return term(kMean);
    if (is_root(tensor, Op::RSQRT)) return term(kInverseDeviation);
    if (wiring_.graph.is_constant(tensor)) return constant(tensor);
    const Node* node = wiring_.plain_producer(tensor);
    if (depth >= kMostDepth || !is_arithmetic(node)) return std::nullopt;
    // No part of a normalization has more terms, and products of long sums would take for ever.
    constexpr size_t kMostTerms = 3;
    const std::optional<Polynomial> result = of(*node, depth + 1);
    return result && result->size() <= kMostTerms ? result : std::nullopt;
  }

  std::optional<Polynomial> constant(TensorId tensor) const {
    if (const std::optional<float> number = wiring_.scalar(tensor)) return term(kOne, *number);
    const Value& value = wiring_.graph.value(tensor);
    if (value.size() != channels_ || value.dim(-1) != channels_) return std::nullopt;
    return Polynomial{{kOne, wiring_.graph.constant(tensor).to_vector<float>()}};
  }

  bool is_root(TensorId tensor, Op op) const {
    return tensor == statistics_.root && wiring_.plain_producer(tensor)->op == op;
  }

  Polynomial term(const Monomial& monomial, float coefficient = 1) const {
    return {{monomial, std::vector<float>(channels_, coefficient)}};
  }

  void add_to(Polynomial& sum, const Monomial& monomial, const std::vector<float>& a,
              const std::vector<float>& b) const {
    std::vector<float>& total = sum.try_emplace(monomial, channels_).first->second;
    for (int32_t c = 0; c < channels_; ++c) total[c] += a[c] * b[c];
  }

  Polynomial product(const Polynomial& a, const Polynomial& b) const {
    Polynomial result;
    for (const auto& [m, first] : a) {
      for (const auto& [n, second] : b)
        add_to(result, {m[0] + n[0], m[1] + n[1], m[2] + n[2]}, first, second);
    }
    return result;
  }

  const Wiring& wiring_;
  const Statistics& statistics_;
  int32_t channels_;
};

// Whether it is gain * (input - mean) * inverse deviation, with or without an offset.
bool is_normalization(Polynomial result, bool subtracts_mean) {
  result.erase(kOne);
  if (!result.contains(kScaledInput) || result.size() != (subtracts_mean ? 2 : 1)) return false;
  return !subtracts_mean ||
         std::ranges::equal(result[kScaledInput], result[kScaledMean], {}, std::negate());
}

void add_normalization(Lowering& lowering, const Statistics& statistics, Polynomial result) {
  const Image image = lowering.output_image();
  result.try_emplace(kOne, image.channels);
  const auto run = [kernel = lowering.kernels().normalize, statistics, channels = image.channels,
                    gains = result[kScaledInput], offsets = result[kOne]](const Job& job, int32_t) {
    kernel({channels, statistics.subtracts_mean, statistics.epsilon, gains.data(), offsets.data()},
           job.inputs[0], job.output, job.part.rows);
  };
  constexpr double kCyclesPerVector = 6;
  const double cycles =
      kCyclesPerVector * image.planes() * divide_up(image.pixels(), lowering.kernels().lanes);
  lowering.set_output(lowering.add({.inputs = {lowering.layer_of(statistics.input)},
                                    .image = image,
                                    .cycles = cycles,
                                    .run = run,
                                    .plane_step = 0}),
                      "layer norm");
}

}  // namespace

bool lower_as_normalization(Lowering& lowering) {
  const Node& node = lowering.node();
  if (!is_arithmetic(&node) || node.activation() != Activation::NONE) return false;
  std::vector<Statistics> candidates;
  find_statistics(lowering.wiring(), node, 1, candidates);
  std::set<TensorId> tried;
  for (const Statistics& statistics : candidates) {
    if (!tried.insert(statistics.root).second || !lowering.holds(statistics.input) ||
        lowering.graph().value(statistics.input).shape != lowering.context().out().shape)
      continue;
    const std::optional<Polynomial> result = Algebra(lowering.wiring(), statistics).of(node, 1);
    if (!result || !is_normalization(*result, statistics.subtracts_mean)) continue;
    add_normalization(lowering, statistics, *result);
    return true;
  }
  return false;
}

bool sums_channels(const OpContext& context) {
  if (context.node->op != Op::MEAN && context.node->op != Op::SUM) return false;
  Shape kept = context.in().shape;
  if (kept.empty() || kept.back() < 2) return false;
  kept.back() = 1;
  return context.out().shape == kept;
}

void lower_channel_sum(Lowering& lowering) {
  const OpContext& context = lowering.context();
  require(sums_channels(context), "it sums only over the last axis, and keeps that");
  const LayerId source = lowering.input(0);
  const Image image = lowering.layer(source).image;
  require(!image.is_8bit || image.channels <= INT32_MAX / UINT8_MAX, "its sums would overflow");
  float factor = lowering.node().op == Op::MEAN ? 1 / static_cast<float>(image.channels) : 1;
  if (image.is_8bit) factor *= context.in().scale() / context.out().scale();
  const auto run = [kernel = lowering.kernels_for(image).sum_channels, image, factor,
                    zero = image.is_8bit ? zero_byte(context.in()) : 0](const Job& job, int32_t) {
    kernel(job.inputs[0], image.channels, zero, factor, job.finish, job.output, job.part.rows);
  };
  const double cycles = 2.0 * image.planes() * divide_up(image.pixels(), lowering.kernels().lanes);
  lowering.set_output(lowering.add({.inputs = {source},
                                    .image = {image.height, image.width, 1, image.is_8bit},
                                    .cycles = cycles,
                                    .run = run,
                                    .finish = finish_of(context.out(), Activation::NONE),
                                    .plane_step = 0}),
                      "channel sum");
}

}  // namespace pare::simd
