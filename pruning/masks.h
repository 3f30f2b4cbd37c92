#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "training/layer.h"

namespace pare {

// Which weights are kept or dropped together.
struct Pattern {
  // A block's output channels and input channels. Blocks at the edges may be smaller.
  int32_t block_rows = 1;
  int32_t block_columns = 1;
  // If `group` is set, each run of that many input channels has `group_zeros` zeros instead.
  int32_t group_zeros = 0;
  int32_t group = 0;
  // If set, blocks form after each output has sorted each run of this many input channels by score.
  // A block's outputs then keep equally many weights of a run, but each its own best.
  int32_t sorted_run = 0;

  // "4x1"
  static Pattern parse_block(const std::string& text);
  // "2:4"
  static Pattern parse_groups(const std::string& text);
  std::string to_string() const;
  bool is_unstructured() const { return group == 0 && block_rows * block_columns == 1; }
};

// One entry per element of a layer's weight matrix: 1 if it is kept.
using Mask = std::vector<uint8_t>;

// Drops exactly `zeros` weights, or the fewest blocks that hold that many, lowest mean score
// first. Of equal scores the lower index stays. With groups, `zeros` says how far the pattern is
// applied, up to `most_zeros`. What `earlier` has dropped, if it is not empty, goes first, and
// stays dropped even where that makes more zeros.
Mask select_mask(Matrix scores, const PatchLayer& layer, const Pattern& pattern, int64_t zeros,
                 const Mask& earlier = {});
int64_t most_zeros(const PatchLayer& layer, const Pattern& pattern);

// Drops the weights that are zero.
Mask mask_of(const MatrixView& weights);
Matrix magnitudes(Matrix weights);
// Dropped weights become +0.0.
void apply_mask(const Mask& mask, Matrix& weights);

}  // namespace pare
