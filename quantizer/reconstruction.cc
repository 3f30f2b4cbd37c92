#include "quantizer/reconstruction.h"

#include <random>

#include "quantizer/frontier.h"
#include "quantizer/range_search.h"
#include "quantizer/rounding.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"
#include "training/layer.h"

namespace pare {
namespace {

// What the activations of all samples in flight may take, and the fewest samples at any cost.
constexpr int64_t kFrontierBytes = 64 << 20;
constexpr size_t kFewestSamples = 8;

// The mean of fewer rows than this has more noise than a layer's bias has error.
constexpr int64_t kFewestRows = 8;
// Biases need only the inputs' means, and narrow blocks spare the work on their covariance.
constexpr int64_t kBlockForBiases = 16;

// Patches are gathered this many values at a time.
constexpr int64_t kBatchValues = 1 << 19;

// Each thread that gathers patches has moments of its own, which are large.
constexpr int kMostLanes = 8;

// Inputs of one group that are refitted and rounded together.
struct Block {
  int64_t group;
  int64_t first;
  int64_t size;
};

std::vector<Block> blocks_of(const PatchLayer& layer, int64_t widest) {
  const int64_t parts = (layer.fan_in() + widest - 1) / widest;
  std::vector<Block> blocks;
  for (int64_t group = 0; group < layer.groups(); ++group) {
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first = layer.fan_in() * part / parts;
      blocks.push_back({group, first, layer.fan_in() * (part + 1) / parts - first});
    }
  }
  return blocks;
}

// Collects patches of a layer's quantized input, and how far the float input is from them.
class PatchMoments {
 public:
  PatchMoments(const PatchLayer& layer, const std::vector<Block>& blocks)
      : blocks_(blocks),
        fan_in_(layer.fan_in()),
        patches_(std::clamp<int64_t>(kBatchValues / layer.patch_size(), 256, 1024),
                 layer.patch_size()),
        errors_(patches_) {
    for (const Block& block : blocks) moments_.emplace_back(block.size, block.size);
  }

  void add(const PatchLayer& layer, const float* quantized, const float* exact, int64_t position) {
    float* patch = patches_.row(filled_);
    float* error = errors_.row(filled_);
    layer.read_patch(quantized, position, patch);
    layer.read_patch(exact, position, error);
    for (int64_t i = 0; i < patches_.columns; ++i) error[i] -= patch[i];
    if (++filled_ == patches_.rows) flush();
  }

  std::vector<Moments>& flush() {
    for (size_t i = 0; i < blocks_.size() && filled_ > 0; ++i) {
      const auto part = [&](const Matrix& matrix) {
        return matrix.view()
            .row_range(0, filled_)
            .column_range(blocks_[i].group * fan_in_ + blocks_[i].first, blocks_[i].size);
      };
      moments_[i].add(part(patches_), part(errors_));
    }
    filled_ = 0;
    return moments_;
  }

 private:
  const std::vector<Block>& blocks_;
  int64_t fan_in_;
  Matrix patches_;
  Matrix errors_;
  int64_t filled_ = 0;
  std::vector<Moments> moments_;
};

// By block.
struct LayerMoments {
  std::vector<Moments> all;
  // Of every other sample.
  std::vector<Moments> half;
};

// Walks a weight matrix in the parts that the blocks cover.
class BlockRows {
 public:
  BlockRows(const PatchLayer& layer, const std::vector<Block>& blocks)
      : layer_(layer), blocks_(blocks), parts_(std::ssize(blocks) / layer.groups()) {}

  // Calls visit(output channel, block index, offset into the matrix's values). A channel stays on
  // one thread.
  void for_each(int threads, const std::function<void(int64_t, size_t, size_t)>& visit) const {
    parallel_for(layer_.outputs(), threads, [&](size_t index, int) {
      const auto channel = static_cast<int64_t>(index);
      for (int64_t part = 0; part < parts_; ++part) {
        const size_t block = layer_.group_of(channel) * parts_ + part;
        visit(channel, block, channel * layer_.fan_in() + blocks_[block].first);
      }
    });
  }

 private:
  const PatchLayer& layer_;
  const std::vector<Block>& blocks_;
  int64_t parts_;
};

// One layer's weights and bias, from the moments of its inputs.
class LayerFit {
 public:
  LayerFit(const PatchLayer& layer, const std::vector<Block>& blocks, LayerMoments moments,
           RealLayer original, int threads)
      : blocks_(blocks),
        rows_(layer, blocks),
        moments_(std::move(moments)),
        original_(std::move(original)),
        fitted_(original_),
        threads_(threads) {}

  const RealLayer& result() const { return fitted_; }

  std::vector<Grid> refit_and_round(const LayerFormat& format, bool clip) {
    std::vector<std::optional<Rounder>> rounders(blocks_.size());
    parallel_for(blocks_.size(), threads_,
                 [&](size_t i, int) { rounders[i].emplace(moments_.all[i], moments_.half[i]); });
    Matrix target = original_.weights;
    Matrix importance = target;
    rows_.for_each(threads_, [&](int64_t, size_t block, size_t offset) {
      const std::span row = part(target, block, offset);
      rounders[block]->refit(row);
      // The refit of a pruned row is a dense one, whose range says little about the sparse row's.
      const bool pruned = is_pruned(part(original_.weights, block, offset));
      for (size_t i = 0; i < row.size(); ++i) {
        float& weight = fitted_.weights.values[offset + i];
        if (!pruned && weight != 0) weight = row[i];
        importance.values[offset + i] = rounders[block]->variance(static_cast<int64_t>(i));
      }
    });
    // The plan has left room in the output's scale for the original range, and no more.
    const float peak = Range::of(original_.weights.values).peak();
    Range limit = clip && !format.per_channel ? weight_limit(fitted_, importance, format)
                                              : LayerFormat::kNoLimit;
    limit = {std::max(limit.min, -peak), std::min(limit.max, peak)};
    const std::vector<Grid> grids = format.weight_grids(fitted_, limit);
    rows_.for_each(threads_, [&](int64_t channel, size_t block, size_t offset) {
      const float scale = grids[channel].scale;
      const auto in_steps = [&](Matrix& matrix) {
        const std::span row = part(matrix, block, offset);
        std::vector<float> steps(row.begin(), row.end());
        for (float& value : steps) value /= scale;
        return steps;
      };
      const std::vector<float> steps = rounders[block]->round(
          in_steps(target), in_steps(original_.weights), format.steps_on(grids[channel]));
      for (size_t i = 0; i < steps.size(); ++i)
        fitted_.weights.values[offset + i] = steps[i] * scale;
    });
    return grids;
  }

  std::vector<Grid> round_to_nearest(const LayerFormat& format) {
    const std::vector<Grid> grids = format.weight_grids(original_);
    for (int64_t channel = 0; channel < fitted_.weights.rows; ++channel) {
      for (float& weight : fitted_.row(channel)) weight = format.rounded(weight, grids[channel]);
    }
    return grids;
  }

  // Makes each channel's mean before the activation what it is in the float model.
  void correct_bias() {
    rows_.for_each(1, [&](int64_t channel, size_t block, size_t offset) {
      const std::vector<double> input = moments_.all[block].x_mean();
      const std::vector<double> error = moments_.all[block].y_mean();
      double shift = 0;
      for (size_t i = 0; i < input.size(); ++i) {
        shift += original_.weights.values[offset + i] * (input[i] + error[i]) -
                 fitted_.weights.values[offset + i] * input[i];
      }
      fitted_.bias[channel] += static_cast<float>(shift);
    });
  }

 private:
  std::span<float> part(Matrix& matrix, size_t block, size_t offset) const {
    return std::span(matrix.values).subspan(offset, blocks_[block].size);
  }

  const std::vector<Block>& blocks_;
  BlockRows rows_;
  LayerMoments moments_;
  RealLayer original_;
  RealLayer fitted_;
  int threads_;
};

class Refiner {
 public:
  Refiner(const Model& source, const Plan& plan, const Samples& samples, int threads,
          Emitted& emitted)
      : source_(source.main()),
        plan_(plan),
        emitted_(emitted),
        consumers_(source_.consumers()),
        exact_(source, samples, threads),
        quantized_(emitted.model, samples, threads),
        threads_(threads) {}

  void refine(NodeId id, size_t sample_count, const ReconstructionOptions& options) {
    const Node& node = source_.nodes[id];
    const Node& twin = emitted_.model.main().nodes[emitted_.nodes[id]];
    exact_.advance(id, sample_count);
    quantized_.advance(emitted_.nodes[id], sample_count);
    const PatchLayer layer = layer_for(node, exact_.stored(0, node.inputs[0]).shape);
    const bool fits_weights =
        options.fitting == Fitting::kWeights && has_adjustable_weights(source_, node, consumers_);
    const std::vector<Block> blocks =
        blocks_of(layer, fits_weights ? options.widest_block : kBlockForBiases);
    LayerMoments moments = measure(node, twin, layer, blocks, sample_count);
    if (moments.all[0].count() < kFewestRows) return;
    LayerFit fit(layer, blocks, std::move(moments), RealLayer::read(source_, node), threads_);
    const LayerFormat format = format_of(source_, id, plan_);
    const std::vector<Grid> grids =
        fits_weights ? fit.refit_and_round(format, options.clip) : fit.round_to_nearest(format);
    fit.correct_bias();
    format.store(fit.result(), grids, emitted_.model.main(), twin);
  }

 private:
  PatchLayer layer_for(const Node& node, const Shape& input) const {
    return PatchLayer::of(node, input, source_.tensors[node.inputs[1]].shape);
  }

  LayerMoments measure(const Node& node, const Node& twin, const PatchLayer& layer,
                       const std::vector<Block>& blocks, size_t sample_count) const {
    const int64_t wanted_rows = std::clamp<int64_t>(48 * blocks[0].size, 4096, 24576);
    const int64_t per_sample = wanted_rows / static_cast<int64_t>(sample_count) + 1;
    const int lanes =
        std::min(threads_ + threads_ % 2, kMostLanes);  // even ones get the even samples
    std::vector<PatchMoments> shares(lanes, PatchMoments(layer, blocks));
    const auto gather = [&](size_t sample, size_t lane) {
      const Array exact = exact_.real(sample, node.inputs[0]);
      const Array quantized = quantized_.real(sample, twin.inputs[0]);
      if (exact.shape != quantized.shape) return;  // a size that depends on the values
      const PatchLayer sized = layer_for(node, exact.shape);
      const int64_t count = std::min(per_sample, sized.positions());
      std::mt19937_64 random(sample);
      for (int64_t i = 0; i < count; ++i) {  // one position from each of `count` stretches
        const int64_t first = sized.positions() * i / count;
        const uint64_t length = sized.positions() * (i + 1) / count - first;
        shares[lane].add(sized, quantized.as<float>().data(), exact.as<float>().data(),
                         first + static_cast<int64_t>(random() % length));
      }
    };
    parallel_for(lanes, threads_, [&](size_t lane, int) {
      for (size_t sample = lane; sample < sample_count; sample += lanes) gather(sample, lane);
      shares[lane].flush();
    });
    LayerMoments total{std::move(shares[1].flush()), std::move(shares[0].flush())};
    for (size_t i = 0; i < blocks.size(); ++i) {
      for (int lane = 2; lane < lanes; ++lane)
        (lane % 2 == 0 ? total.half : total.all)[i].merge(shares[lane].flush()[i]);
      total.all[i].merge(total.half[i]);
    }
    return total;
  }

  const Subgraph& source_;
  const Plan& plan_;
  Emitted& emitted_;
  std::vector<std::vector<NodeId>> consumers_;
  Frontier exact_;
  Frontier quantized_;
  int threads_;
};

// Early layers have large activations, but many patches per sample. The counts never fall, so each
// sample goes through each node once.
std::vector<size_t> sample_counts(const Model& model, const std::vector<NodeId>& layers,
                                  const Samples& samples) {
  const Subgraph graph = sized_for(model, samples);
  constexpr int64_t kBytesPerValue = sizeof(float) + 1;
  std::vector<size_t> counts(layers.size());
  size_t count = samples.size();
  for (size_t i = layers.size(); i-- > 0;) {
    int64_t bytes = 1;
    for (const TensorId id : live_tensors(graph, layers[i]))
      bytes += kBytesPerValue * element_count(graph.tensors[id].shape);
    counts[i] = count =
        std::min(count, std::max(static_cast<size_t>(kFrontierBytes / bytes), kFewestSamples));
  }
  return counts;
}

}  // namespace

void reconstruct_layers(const Model& source, const Plan& plan, const Samples& samples,
                        const ReconstructionOptions& options, Emitted& emitted) {
  if (options.fitting == Fitting::kNothing) return;
  const Subgraph& graph = source.main();
  std::vector<NodeId> layers;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (plan.nodes.is_quantized(id) && PatchLayer::is_layer(graph.nodes[id])) layers.push_back(id);
  }
  const std::vector<size_t> counts = sample_counts(source, layers, samples);
  Refiner refiner(source, plan, samples, options.threads, emitted);
  Progress progress("fitting layers", std::ssize(layers));
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    refiner.refine(layers[i], counts[i], options);
    progress.update(i + 1);
  }
}

}  // namespace pare
