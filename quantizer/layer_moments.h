#pragma once

#include <functional>

#include "runtime/base/array.h"
#include "training/layer.h"
#include "training/moments.h"

namespace pare {

// What a layer's patches are like in the quantized model, and how far the float model's are from
// them. A wide layer's inputs are taken in independent blocks.
struct LayerMoments {
  // Inputs of one group that are refitted and rounded together.
  struct Block {
    int64_t group;
    int64_t first;
    int64_t size;
  };
  struct Inputs {
    Array exact;
    Array quantized;
  };

  std::vector<Block> blocks;
  // By block.
  std::vector<Moments> all;
  // Of every other sample.
  std::vector<Moments> half;

  // A few whole patches, as the quantized model and the float one have them.
  Matrix quantized_patches;
  Matrix exact_patches;

  // `layer` is that of the first sample.
  static LayerMoments measure(const Node& node, const PatchLayer& layer, int64_t widest_block,
                              size_t sample_count, const std::function<Inputs(size_t)>& inputs_of,
                              int threads);
};

}  // namespace pare
