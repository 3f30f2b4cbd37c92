#include "quantizer/outlier_channels.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "quantizer/layer_pair.h"
#include "runtime/ops/arithmetic.h"
#include "training/frontier.h"
#include "training/moments.h"
#include "training/substitution.h"

namespace pare {
namespace {

// The channels that may count as outliers: one in this many, and at least a few.
constexpr int64_t kChannelsPerOutlier = 8;
constexpr int64_t kFewestOutliers = 2;
// Each limit that is tried is this share of the one before.
constexpr float kLimitRatio = 0.85F;
constexpr int kMostLimits = 30;
// The share of the weights' rounding noise that remains, as errors are made to cancel and the
// activation cuts some off.
constexpr double kNoiseLeft = 0.4;
// The variance of a rounding error, in squared steps.
constexpr double kRoundingVariance = 1.0 / 12;
// Enough to see a channel that is active at one position in a hundred.
constexpr int64_t kMostPatches = 4096;
constexpr size_t kMostSamples = 48;

struct Channel {
  int64_t index;
  float peak;
  // How far the weights that read it may grow without widening their grid.
  float most_slope;
  // Before the activation, for each patch.
  std::vector<float> sums;
};

// The straight line that best undoes a gain, and the squared error that it leaves.
struct Line {
  float slope;
  float offset;
  double error;
};

// One of a layer's inputs in each row, from random positions.
Matrix some_patches(const Frontier& frontier, size_t samples, const Node& node,
                    const PatchLayer& layer) {
  const auto count = static_cast<int64_t>(samples);
  const int64_t each = std::min(kMostPatches / count, layer.positions());
  Matrix patches(count * each, layer.patch_size());
  for (int64_t sample = 0; sample < count; ++sample) {
    std::minstd_rand random(sample + 1);
    const Array input = frontier.real(sample, node.inputs[0]);
    const PatchLayer sized = PatchLayer::of(node, input.shape, layer.weight_shape);
    for (int64_t i = 0; i < each && sized.positions() > 0; ++i) {
      sized.read_patch(input.as<float>().data(), static_cast<int64_t>(random() % sized.positions()),
                       patches.row(sample * each + i));
    }
  }
  return patches;
}

// For each output channel the sum of its inputs' variances, added up by the channels' importance.
double input_power(const PatchLayer& layer, const Matrix& patches,
                   const std::vector<float>& importance) {
  std::vector<double> sums(patches.columns);
  for (int64_t i = 0; i < patches.rows; ++i)
    std::transform(sums.begin(), sums.end(), patches.row(i), sums.begin(), std::plus<>());
  const std::vector<float> squares = column_products(patches, patches);
  const auto count = static_cast<double>(patches.rows);
  std::vector<double> variances(layer.groups());
  for (int64_t k = 0; k < patches.columns; ++k)
    variances[k / layer.fan_in()] += squares[k] / count - sums[k] * sums[k] / (count * count);
  double power = 0;
  for (int64_t c = 0; c < layer.outputs(); ++c)
    power += importance[c] * variances[layer.group_of(c)];
  return power;
}

// A layer, and the only one that reads it.
class Pair {
 public:
  Pair(const Subgraph& graph, const Node& maker, const Node& reader, float output_step)
      : layer_(PatchLayer::of(graph, maker)),
        maker_(RealLayer::read(graph, maker)),
        reader_(RealLayer::read(graph, reader)),
        reading_{PatchLayer::of(graph, reader), &reader_},
        importance_(reading_.input_squares()),
        activation_(Clamp::of(maker.activation())),
        output_step_(output_step) {}

  const PatchLayer& layer() const { return layer_; }
  const RealLayer& maker() const { return maker_; }
  const RealLayer& reader() const { return reader_; }

  // Nothing if no channel is worth it.
  std::optional<ChannelScales> shrink(const Matrix& patches) {
    if (reading_.layer.geometry.in_channels != layer_.outputs()) return {};
    const std::vector<Channel> channels = largest_channels(patches);
    const float limit = best_limit(channels, input_power(layer_, patches, importance_));
    if (!(limit < channels[0].peak)) return {};
    ChannelScales scales{std::vector<float>(layer_.outputs(), 1),
                         std::vector<float>(layer_.outputs())};
    for (const Channel& channel : channels) {
      if (!(channel.peak > limit)) break;
      const float gain = limit / channel.peak;
      const Line line = line_for(channel, gain);
      for (float& weight : maker_.row(channel.index)) weight *= gain;
      maker_.bias[channel.index] *= gain;
      scales.factors[channel.index] = 1 / line.slope;
      scales.offsets[channel.index] = line.offset;
    }
    reading_.make_up_for(scales);
    return scales;
  }

 private:
  // Those with the largest weights, the largest first.
  std::vector<Channel> largest_channels(const Matrix& patches) const {
    const std::vector<float> read = reading_.input_peaks();
    const float read_peak = std::ranges::max(read);
    std::vector<Channel> channels;
    for (int64_t c = 0; c < layer_.outputs(); ++c)
      channels.push_back(
          {c, Range::of(maker_.row(c)).peak(), read[c] > 0 ? read_peak / read[c] : 1});
    std::ranges::stable_sort(channels, std::greater(), &Channel::peak);
    const int64_t outliers = std::max(layer_.outputs() / kChannelsPerOutlier, kFewestOutliers);
    channels.resize(std::min(outliers + 1, layer_.outputs()));
    for (Channel& channel : channels) {
      const std::span<const float> row = maker_.row(channel.index);
      const int64_t first = layer_.group_of(channel.index) * layer_.fan_in();
      for (int64_t i = 0; i < patches.rows; ++i) {
        channel.sums.push_back(std::transform_reduce(row.begin(), row.end(), patches.row(i) + first,
                                                     maker_.bias[channel.index]));
      }
    }
    return channels;
  }

  Line line_for(const Channel& channel, float gain) const {
    Matrix pairs(std::ssize(channel.sums), 2);
    for (int64_t i = 0; i < pairs.rows; ++i) {
      pairs.row(i)[0] = activation_(gain * channel.sums[i]);
      pairs.row(i)[1] = activation_(channel.sums[i]);
    }
    Moments moments(2);
    moments.add(pairs.view());
    const std::vector<double> means = moments.x_mean();
    const std::vector<double> covariance = moments.covariance();
    const double own = covariance[0];
    const double shared = covariance[1];
    const double wanted = covariance[3];
    const double slope =
        std::clamp<double>(own > 0 ? shared / own : 1 / gain, 1, channel.most_slope);
    const double noisy = own + kRoundingVariance * output_step_ * output_step_;
    return {static_cast<float>(slope), static_cast<float>(means[1] - slope * means[0]),
            wanted - 2 * slope * shared + slope * slope * noisy};
  }

  float best_limit(const std::vector<Channel>& channels, double power) const {
    const auto error_at = [&](float limit) {
      const double step = Grid::symmetric(limit).scale;
      double error = kNoiseLeft * kRoundingVariance * power * step * step;
      for (const Channel& channel : channels) {
        error += importance_[channel.index] *
                 (channel.peak > limit ? line_for(channel, limit / channel.peak).error
                                       : kRoundingVariance * output_step_ * output_step_);
      }
      return error;
    };
    float best = channels[0].peak;
    if (!std::isnormal(best)) return best;
    double least = error_at(best);
    float limit = best * kLimitRatio;
    for (int i = 0; i < kMostLimits && limit >= channels.back().peak; ++i, limit *= kLimitRatio) {
      const double error = error_at(limit);
      if (error < least) std::tie(best, least) = std::pair(limit, error);
    }
    return best;
  }

  PatchLayer layer_;
  RealLayer maker_;
  RealLayer reader_;
  ReadingLayer reading_;
  // How much an error in each channel counts.
  std::vector<float> importance_;
  Clamp activation_;
  float output_step_;
};

}  // namespace

Array Unshrunk::in_new_units(TensorId id, const Array& values) const {
  if (!scales.contains(id)) return values;
  const ChannelScales& own = scales.at(id);
  std::vector<float> scaled = values.to_vector<float>();
  for (size_t first = 0; first < scaled.size(); first += own.factors.size()) {
    for (size_t c = 0; c < own.factors.size(); ++c)
      scaled[first + c] = (scaled[first + c] - own.offsets[c]) * own.factors[c];
  }
  return Array::of(values.shape, std::move(scaled));
}

Unshrunk shrink_outlier_channels(Model& model, const NodeRecipes& recipes,
                                 const std::vector<TensorStatistics>& statistics,
                                 const Samples& samples, int threads) {
  Subgraph& graph = model.main();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  const size_t sample_count = std::min(samples.size(), kMostSamples);
  Frontier frontier(model, samples, threads);
  Unshrunk before{model};
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::optional<LayerPair> layers = LayerPair::from(graph, recipes, consumers, id);
    if (!layers || layers->path.size() > 1) continue;
    const Node& maker = graph.nodes[id];
    const Node& reader = graph.nodes[layers->reader];
    const TensorId between = maker.outputs[0];
    frontier.advance(id, sample_count);
    Pair pair(graph, maker, reader, statistics[between].range().width() / Grid::kSteps);
    const std::optional<ChannelScales> scales =
        pair.shrink(some_patches(frontier, sample_count, maker, pair.layer()));
    if (!scales) continue;
    before.scales[between] = *scales;
    pair.maker().write(graph, maker);
    pair.reader().write(graph, reader);
  }
  return before;
}

}  // namespace pare
