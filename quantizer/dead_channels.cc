#include "quantizer/dead_channels.h"

#include <cmath>
#include <set>

#include "quantizer/weights.h"
#include "training/layer.h"

namespace pare {
namespace {

// With less than this, a channel that looks dead may just be rarely active.
constexpr size_t kFewestSamplesToTell = 32;
constexpr int64_t kFewestValuesToTell = 2000;
// With less than this, any channel may look dead.
constexpr int64_t kFewestValuesToGuess = 32;
// Between the two, only weights that would cost the others at least a bit are given up.
constexpr float kCostlyRatio = 2;
// A channel is dead if it moves the layer's output by less than this share of its range.
constexpr float kNegligible = 1e-4F;

using ChannelSet = std::set<std::pair<TensorId, int64_t>>;

class DeadWeights {
 public:
  DeadWeights(const Subgraph& graph, const Node& node,
              const std::vector<TensorStatistics>& statistics)
      : node_(node),
        layer_(PatchLayer::of(graph, node)),
        real_(RealLayer::read(graph, node)),
        input_(statistics[node.inputs[0]]),
        output_(statistics[node.outputs[0]]),
        negligible_(kNegligible * output_.range().width()) {}

  // Removes them from a copy of the layer. `spared` has, for each output, the size up to which its
  // weights stay.
  RealLayer without_dead(const std::vector<float>& spared, ChannelSet& channels) const {
    RealLayer live = real_;
    for (int64_t out = 0; out < layer_.outputs(); ++out) {
      if (std::ssize(input_.channels) == layer_.geometry.in_channels)
        remove_inputs(out, spared[out], live, channels);
      if (!is_dead_output(out) || Range::of(real_.row(out)).peak() <= spared[out]) continue;
      std::ranges::fill(live.row(out), 0.0F);
      live.bias[out] = output_.channels[out].min;
      channels.emplace(node_.outputs[0], out);
    }
    return live;
  }

  // Nothing if the samples say too little about the layer.
  std::optional<std::vector<float>> sizes_to_spare(size_t sample_count, bool per_channel) const {
    if (!std::isnormal(negligible_) || output_.count < kFewestValuesToGuess) return {};
    std::vector<float> sizes(layer_.outputs(), -1);
    if (sample_count >= kFewestSamplesToTell && output_.count >= kFewestValuesToTell) return sizes;
    ChannelSet unused;
    const RealLayer live = without_dead(sizes, unused);
    const float layer_peak = Range::of(live.weights.values).peak();
    int64_t dead_outputs = 0;
    for (int64_t out = 0; out < layer_.outputs(); ++out) {
      const float peak = per_channel ? Range::of(live.row(out)).peak() : layer_peak;
      sizes[out] = peak > 0 ? kCostlyRatio * peak : std::numeric_limits<float>::infinity();
      dead_outputs += is_dead_output(out);
    }
    // That is the mark of dull samples, and not of a trained layer.
    if (2 * dead_outputs > layer_.outputs()) return {};
    return sizes;
  }

 private:
  bool is_dead_output(int64_t out) const {
    return std::ssize(output_.channels) == layer_.outputs() && output_.channels[out].width() == 0;
  }

  void remove_inputs(int64_t out, float spared, RealLayer& live, ChannelSet& channels) const {
    const int64_t count = layer_.group_channels();
    const std::span<float> row = live.row(out);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t channel = layer_.group_of(out) * count + i;
      const Range& seen = input_.channels[channel];
      if (seen.width() > kNegligible * input_width_) continue;
      // Padding shows the layer zeros beside the channel's value.
      const bool is_padded = !layer_.is_pointwise() && (layer_.geometry.height.pad_after > 0 ||
                                                        layer_.geometry.width.pad_after > 0);
      const float swing = is_padded ? seen.peak() : seen.width();
      float sum = 0;
      float magnitudes = 0;
      float peak = 0;
      for (int64_t k = i; k < std::ssize(row); k += count) {
        sum += row[k];
        magnitudes += std::abs(row[k]);
        peak = std::max(peak, std::abs(row[k]));
      }
      if (swing * magnitudes > negligible_ || peak <= spared) continue;
      for (int64_t k = i; k < std::ssize(row); k += count) row[k] = 0;
      live.bias[out] += sum * seen.min;
      channels.emplace(node_.inputs[0], channel);
    }
  }

  const Node& node_;
  PatchLayer layer_;
  RealLayer real_;
  const TensorStatistics& input_;
  const TensorStatistics& output_;
  float negligible_;
  float input_width_ = input_.range().width();
};

}  // namespace

int remove_dead_channels(Subgraph& graph, const NodeRecipes& recipes,
                         const std::vector<TensorStatistics>& statistics, size_t sample_count,
                         bool per_channel) {
  ChannelSet removed;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (!recipes.is_quantized(id) || !PatchLayer::is_layer(node) ||
        !recipes.nodes[id].is_adjustable())
      continue;
    const DeadWeights dead(graph, node, statistics);
    if (const auto spared = dead.sizes_to_spare(sample_count, per_channel))
      dead.without_dead(*spared, removed).write(graph, node);
  }
  return static_cast<int>(removed.size());
}

}  // namespace pare
