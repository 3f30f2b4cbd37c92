#include "pruning/masks.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/base/text.h"

namespace pare {
namespace {

constexpr int32_t kLargestSide = 4096;

// Zeros if the text is not two small positive numbers with `separator` between them.
std::pair<int32_t, int32_t> parse_pair(const std::string& text, char separator) {
  std::vector<int32_t> numbers;
  for (const std::string& part : split(text, separator)) {
    int32_t number = 0;
    const char* end = part.data() + part.size();
    if (std::from_chars(part.data(), end, number).ptr != end || number < 1 || number > kLargestSide)
      return {};
    numbers.push_back(number);
  }
  return numbers.size() == 2 ? std::pair(numbers[0], numbers[1]) : std::pair(0, 0);
}

// A rectangle of the weight matrix that may be dropped.
struct Block {
  float score;
  int32_t first;
  int16_t rows;
  int16_t columns;

  int64_t size() const { return int64_t{rows} * columns; }
  bool operator<(const Block& other) const {
    return score != other.score ? score < other.score : first > other.first;
  }
};

// Blocks never span two taps of a filter.
template <typename Visit>
void for_each_block(const PatchLayer& layer, int64_t rows, int64_t columns, const Visit& visit) {
  const int64_t channels = layer.group_channels();
  const int64_t fan_in = layer.fan_in();
  for (int64_t row = 0; row < layer.outputs(); row += rows) {
    for (int64_t tap = 0; tap < fan_in; tap += channels) {
      for (int64_t channel = 0; channel < channels; channel += columns) {
        visit(Block{0, static_cast<int32_t>(row * fan_in + tap + channel),
                    static_cast<int16_t>(std::min(rows, layer.outputs() - row)),
                    static_cast<int16_t>(std::min(columns, channels - channel))});
      }
    }
  }
}

std::vector<Block> scored_blocks(const Matrix& scores, const PatchLayer& layer,
                                 const Pattern& pattern) {
  std::vector<Block> blocks;
  blocks.reserve(scores.values.size() / pattern.block_rows / pattern.block_columns);
  for_each_block(layer, pattern.block_rows, pattern.block_columns, [&](Block block) {
    for (int64_t i = 0; i < block.rows; ++i) {
      for (int64_t j = 0; j < block.columns; ++j)
        block.score += scores.values[block.first + i * scores.columns + j];
    }
    block.score /= static_cast<float>(block.size());
    blocks.push_back(block);
  });
  return blocks;
}

// A short last group counts as padded with zeros, which are the first to go.
int64_t zeros_in_group(int64_t size, const Pattern& pattern) {
  return std::max<int64_t>(size - (pattern.group - pattern.group_zeros), 0);
}

std::vector<Block> weakest_of_groups(const Matrix& scores, const PatchLayer& layer,
                                     const Pattern& pattern) {
  std::vector<Block> weakest;
  std::vector<Block> members;
  for_each_block(layer, 1, pattern.group, [&](const Block& group) {
    members.clear();
    for (int32_t i = group.first; i < group.first + group.columns; ++i)
      members.push_back({scores.values[i], i, 1, 1});
    std::sort(members.begin(), members.end());
    weakest.insert(weakest.end(), members.begin(),
                   members.begin() + zeros_in_group(group.columns, pattern));
  });
  return weakest;
}

// For each weight, its index once its run is sorted, the best first. Equal scores keep their order.
std::vector<int32_t> sorted_places(const Matrix& scores, const PatchLayer& layer,
                                   int32_t run_size) {
  std::vector<int32_t> places(scores.values.size());
  for_each_block(layer, 1, run_size, [&](const Block& block) {
    const float* run = &scores.values[block.first];
    for (int32_t i = 0; i < block.columns; ++i) {
      int32_t place = block.first;
      for (int32_t j = 0; j < i; ++j) place += run[j] >= run[i] ? 1 : 0;
      for (int32_t j = i + 1; j < block.columns; ++j) place += run[j] > run[i] ? 1 : 0;
      places[block.first + i] = place;
    }
  });
  return places;
}

Mask drop_weakest(const Matrix& scores, const PatchLayer& layer, const Pattern& pattern,
                  int64_t zeros) {
  std::vector<Block> blocks = pattern.group > 0 ? weakest_of_groups(scores, layer, pattern)
                                                : scored_blocks(scores, layer, pattern);
  const int64_t block_size = int64_t{pattern.block_rows} * pattern.block_columns;
  Mask mask(scores.values.size(), 1);
  // Small blocks at the edges can leave a round short.
  for (auto next = blocks.begin(); zeros > 0 && next != blocks.end();) {
    const auto end = next + std::min((zeros + block_size - 1) / block_size, blocks.end() - next);
    std::nth_element(next, end - 1, blocks.end());
    for (; next != end; ++next) {
      for (int64_t i = 0; i < next->rows; ++i)
        std::fill_n(&mask[next->first + i * scores.columns], next->columns, 0);
      zeros -= next->size();
    }
  }
  return mask;
}

Mask drop_weakest_of_runs(const Matrix& scores, const PatchLayer& layer, const Pattern& pattern,
                          int64_t zeros) {
  const std::vector<int32_t> places = sorted_places(scores, layer, pattern.sorted_run);
  Matrix sorted(scores.rows, scores.columns);
  for (size_t i = 0; i < places.size(); ++i) sorted.values[places[i]] = scores.values[i];
  const Mask kept = drop_weakest(sorted, layer, pattern, zeros);
  Mask mask(places.size());
  for (size_t i = 0; i < places.size(); ++i) mask[i] = kept[places[i]];
  return mask;
}

}  // namespace

Pattern Pattern::parse_block(const std::string& text) {
  const auto [rows, columns] = parse_pair(text, 'x');
  require(rows > 0, "write a block as output channels by input channels, such as 4x1");
  return {rows, columns};
}

Pattern Pattern::parse_groups(const std::string& text) {
  const auto [zeros, group] = parse_pair(text, ':');
  require(zeros < group, "write a pattern as M:N, for M zeros in every N weights, such as 2:4");
  return {.group_zeros = zeros, .group = group};
}

std::string Pattern::to_string() const {
  if (sorted_run > 0) return fmt::format("balanced {}x{}", block_rows, sorted_run);
  return group > 0 ? fmt::format("{}:{}", group_zeros, group)
                   : fmt::format("{}x{}", block_rows, block_columns);
}

Mask select_mask(Matrix scores, const PatchLayer& layer, const Pattern& pattern, int64_t zeros,
                 const Mask& earlier) {
  require(std::ranges::all_of(scores.values, [](float score) { return std::isfinite(score); }),
          "its weights or activations are not finite. Check the model and the range of the data");
  // Below every score, yet too small to sway the mean of a block.
  constexpr float kDroppedScore = -1e-30F;
  for (size_t i = 0; i < earlier.size(); ++i)
    scores.values[i] = earlier[i] != 0 ? scores.values[i] : kDroppedScore;
  Mask mask =
      (pattern.sorted_run > 0 ? drop_weakest_of_runs : drop_weakest)(scores, layer, pattern, zeros);
  for (size_t i = 0; i < earlier.size(); ++i) mask[i] &= earlier[i];
  return mask;
}

int64_t most_zeros(const PatchLayer& layer, const Pattern& pattern) {
  if (pattern.group == 0) return layer.outputs() * layer.fan_in();
  int64_t zeros = 0;
  for_each_block(layer, 1, pattern.group,
                 [&](const Block& group) { zeros += zeros_in_group(group.columns, pattern); });
  return zeros;
}

Mask mask_of(const MatrixView& weights) {
  Mask mask;
  for (const float weight : Matrix::copy_of(weights).values) mask.push_back(weight != 0);
  return mask;
}

Matrix magnitudes(Matrix weights) {
  for (float& weight : weights.values) weight = std::abs(weight);
  return weights;
}

void apply_mask(const Mask& mask, Matrix& weights) {
  for (size_t i = 0; i < mask.size(); ++i) weights.values[i] = mask[i] != 0 ? weights.values[i] : 0;
}

}  // namespace pare
