#include "quantizer/layer_moments.h"

#include <random>
#include <utility>

#include "training/data/parallel.h"

namespace pare {
namespace {

using Block = LayerMoments::Block;

// Patches are gathered this many values at a time.
constexpr int64_t kBatchValues = 1 << 19;
// Each thread that gathers patches has moments of its own, which are large.
constexpr int kMostLanes = 8;
// Enough to compare the variance of a whole layer in two models.
constexpr int64_t kKeptPatches = 256;

// The work grows with the rows times the square of a block's width, so a narrow block can have
// many more rows for each of its inputs.
int64_t rows_wanted(const Block& block) {
  constexpr int64_t kRowsPerInput = 48;
  constexpr int64_t kFewest = 4096;
  constexpr int64_t kRowsOfNarrowBlock = 12'288;
  constexpr int64_t kMostRowsTimesWidth = 1 << 22;
  const int64_t useful = std::max(kRowsPerInput * block.size, kRowsOfNarrowBlock);
  return std::max(kFewest, std::min(useful, kMostRowsTimesWidth / block.size));
}

std::vector<Block> blocks_of(const PatchLayer& layer, int64_t widest) {
  std::vector<Block> blocks;
  for (int64_t group = 0; group < layer.groups(); ++group) {
    for (const Band& band : even_bands(layer.fan_in(), widest))
      blocks.push_back({group, band.first, band.size});
  }
  return blocks;
}

// Collects patches of a layer's quantized input, and how far the float input is from them.
class PatchMoments {
 public:
  PatchMoments(const PatchLayer& layer, const std::vector<Block>& blocks, int64_t rows)
      : blocks_(blocks),
        fan_in_(layer.fan_in()),
        patches_(
            std::min(std::clamp<int64_t>(kBatchValues / layer.patch_size(), 256, 1024), rows + 1),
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

}  // namespace

LayerMoments LayerMoments::measure(const Node& node, const PatchLayer& layer, int64_t widest_block,
                                   size_t sample_count,
                                   const std::function<Inputs(size_t)>& inputs_of, int threads) {
  // A few rows say nothing of how many inputs vary together.
  constexpr int64_t kMostInputsPerRow = 4;
  const int64_t available = layer.positions() * static_cast<int64_t>(sample_count);
  const std::vector<Block> blocks =
      blocks_of(layer, std::clamp<int64_t>(kMostInputsPerRow * available, 1, widest_block));
  const int64_t per_sample = rows_wanted(blocks[0]) / static_cast<int64_t>(sample_count) + 1;
  const int lanes = std::min(threads + threads % 2, kMostLanes);  // even ones get the even samples
  std::vector<PatchMoments> shares(lanes, PatchMoments(layer, blocks, available));
  const int64_t keeping = std::min(static_cast<int64_t>(sample_count), kKeptPatches);
  const int64_t kept_per_sample = std::min(layer.positions(), kKeptPatches / keeping);
  Matrix quantized(kept_per_sample * keeping, layer.patch_size());
  Matrix exact = quantized;
  const auto gather = [&](size_t sample, size_t lane) {
    const Inputs inputs = inputs_of(sample);
    if (inputs.exact.shape != inputs.quantized.shape) return;  // a size that depends on the values
    const PatchLayer sized = PatchLayer::of(node, inputs.exact.shape, layer.weight_shape);
    const int64_t count = std::min(per_sample, sized.positions());
    std::minstd_rand random(sample + 1);
    for (int64_t i = 0; i < count; ++i) {  // one position from each of `count` stretches
      const int64_t first = sized.positions() * i / count;
      const uint64_t length = sized.positions() * (i + 1) / count - first;
      shares[lane].add(sized, inputs.quantized.as<float>().data(), inputs.exact.as<float>().data(),
                       first + static_cast<int64_t>(random() % length));
    }
    if (std::cmp_greater_equal(sample, keeping) || count == 0) return;
    for (int64_t i = 0; i < kept_per_sample; ++i) {
      const auto position = static_cast<int64_t>(random() % sized.positions());
      const int64_t row = static_cast<int64_t>(sample) * kept_per_sample + i;
      sized.read_patch(inputs.quantized.as<float>().data(), position, quantized.row(row));
      sized.read_patch(inputs.exact.as<float>().data(), position, exact.row(row));
    }
  };
  parallel_for(lanes, threads, [&](size_t lane, int) {
    for (size_t sample = lane; sample < sample_count; sample += lanes) gather(sample, lane);
    shares[lane].flush();
  });
  LayerMoments total{blocks, std::move(shares[1].flush()), std::move(shares[0].flush()),
                     std::move(quantized), std::move(exact)};
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (int lane = 2; lane < lanes; ++lane)
      (lane % 2 == 0 ? total.half : total.all)[i].merge(shares[lane].flush()[i]);
    total.all[i].merge(total.half[i]);
  }
  return total;
}

}  // namespace pare
