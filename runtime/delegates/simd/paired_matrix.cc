#include "runtime/delegates/simd/paired_matrix.h"

#include <bit>

#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {
namespace {

// Each slice loads and stores a row's results, which fewer weights do not pay for.
constexpr int64_t kFewestWeightsPerSlice = 8;
// Rows go in chunks, so that their weights stay in the second cache from tile to tile.
constexpr int64_t kPairedChunkBytes = 280 << 10;

using Word = uint64_t;
constexpr int32_t kWordBits = 64;

// The columns of one slice in which a row has weights.
struct RowPattern {
  int32_t row;
  const Cell* cells;
  std::vector<Word> bits;
  int32_t count = 0;

  RowPattern(const Matrix& matrix, int32_t index, Range columns)
      : row(index),
        cells(&matrix.terms[0].as<Cell>()[int64_t{index} * matrix.columns + columns.begin]),
        bits(divide_up(columns.size(), kWordBits)) {
    for (int32_t first = 0; first < columns.size(); first += kWordBits) {
      Word word = 0;
      for (int32_t i = std::min(kWordBits, columns.size() - first); i-- > 0;)
        word = 2 * word + Word{cells[first + i] != 0};
      bits[first / kWordBits] = word;
      count += std::popcount(word);
    }
  }

  int32_t shared_with(const RowPattern& other) const {
    int32_t shared = 0;
    for (size_t i = 0; i < bits.size(); ++i) shared += std::popcount(bits[i] & other.bits[i]);
    return shared;
  }
  // The loads that the pair saves, less half of the zeros that pad its shorter row.
  int32_t gain_with(const RowPattern& other) const {
    return shared_with(other) - std::abs(count - other.count) / 2;
  }
};

struct Partners {
  const RowPattern* longer;
  const RowPattern* shorter;

  // Two pairs with the same key take the same number of turns in both of the kernel's loops.
  std::pair<int32_t, int32_t> loop_key() const {
    return {shorter->count - longer->shared_with(*shorter), longer->count};
  }
};

// The longest row that is left chooses its partner among the next longest. An odd one out is its
// own.
std::vector<Partners> find_partners(const std::vector<RowPattern>& patterns) {
  constexpr ptrdiff_t kCandidates = 48;
  std::vector<const RowPattern*> left;
  for (const RowPattern& pattern : patterns) left.push_back(&pattern);
  std::ranges::stable_sort(left, {}, &RowPattern::count);
  std::vector<Partners> found;
  std::vector<int32_t> gains;
  while (left.size() > 1) {
    const RowPattern* longer = left.back();
    left.pop_back();
    gains.clear();
    const auto first = left.end() - std::min(std::ssize(left), kCandidates);
    for (auto other = first; other != left.end(); ++other)
      gains.push_back(longer->gain_with(**other));
    const auto best = first + (std::ranges::max_element(gains) - gains.begin());
    found.push_back({longer, *best});
    left.erase(best);
  }
  if (!left.empty()) found.push_back({left[0], left[0]});
  return found;
}

// Pairs of rows as the kernel reads them.
class Packer {
 public:
  std::vector<RowPair> pairs;
  std::vector<uint16_t> columns;
  std::vector<Cell> weights;

  void add_group(const Matrix& matrix, Range rows, Range slice) {
    std::vector<RowPattern> patterns;
    for (int32_t row = rows.begin; row < rows.end; ++row) patterns.emplace_back(matrix, row, slice);
    std::vector<Partners> all = find_partners(patterns);
    // The CPU then foresees where the loops end.
    std::ranges::stable_sort(all, {}, &Partners::loop_key);
    for (const auto& [longer, shorter] : all) add_pair(*longer, *shorter, slice.begin);
  }

 private:
  template <typename Combine>
  static void find_columns(const RowPattern& first, const RowPattern& second, Combine combine,
                           std::vector<int32_t>& found) {
    found.clear();
    for (size_t i = 0; i < first.bits.size(); ++i) {
      for (Word word = combine(first.bits[i], second.bits[i]); word != 0; word &= word - 1)
        found.push_back(static_cast<int32_t>(i) * kWordBits + std::countr_zero(word));
    }
  }

  void add_pair(const RowPattern& longer, const RowPattern& shorter, int32_t first_column) {
    const auto only_first = [](Word first, Word second) { return first & ~second; };
    find_columns(longer, shorter, std::bit_and<>(), shared_);
    find_columns(longer, shorter, only_first, of_longer_);
    find_columns(shorter, longer, only_first, of_shorter_);
    // What the longer row has too many counts as shared, with zeros in the shorter one.
    shared_.insert(shared_.end(), of_longer_.begin() + std::ssize(of_shorter_), of_longer_.end());
    pairs.push_back({{longer.row, shorter.row},
                     static_cast<uint16_t>(shared_.size()),
                     static_cast<uint16_t>(of_shorter_.size())});
    const auto add_column = [&](int32_t column) {
      columns.push_back(static_cast<uint16_t>(first_column + column));
    };
    for (const int32_t column : shared_) {
      add_column(column);
      weights.push_back(longer.cells[column]);
      weights.push_back(shorter.cells[column]);
    }
    for (size_t i = 0; i < of_shorter_.size(); ++i) {
      add_column(of_longer_[i]);
      add_column(of_shorter_[i]);
      weights.push_back(longer.cells[of_longer_[i]]);
      weights.push_back(shorter.cells[of_shorter_[i]]);
    }
  }

  std::vector<int32_t> shared_;
  std::vector<int32_t> of_longer_;
  std::vector<int32_t> of_shorter_;
};

template <typename T>
std::span<T> copy_to(Memory& memory, const std::vector<T>& values) {
  const std::span<T> copy = memory.allocate<T>(values.size());
  std::ranges::copy(values, copy.begin());
  return copy;
}

// Tiles are whole cache lines wide, and the last one also takes the vectors that are left over.
// Calls visit(first pixel, pixels) for each.
template <typename Visit>
void for_each_pair_tile(const Kernels& kernels, int32_t pixels, const Visit& visit) {
  const int32_t vectors_per_line = kCellsPerLine / kernels.lanes;
  const auto most_vectors = static_cast<int32_t>(kernels.pairs.size());
  const int32_t lines = divide_up(pixels, kernels.lanes) / vectors_per_line;
  const int32_t most_lines = (most_vectors - (vectors_per_line - 1)) / vectors_per_line;
  // Where one tile will not do, the weights pass several times anyway. Narrower tiles then gain, as
  // they need fewer slices.
  constexpr int32_t kLinesOfSeveral = 8;
  const int32_t tiles =
      lines <= most_lines ? 1 : divide_up(lines, std::min(most_lines, kLinesOfSeveral));
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const auto first = static_cast<int32_t>(lines * tile / tiles * kCellsPerLine);
    const auto end = static_cast<int32_t>(lines * (tile + 1) / tiles * kCellsPerLine);
    visit(first, (tile + 1 < tiles ? end : pixels) - first);
  }
}

}  // namespace

int32_t PairedMatrix::group_rows_for(int32_t rows) {
  constexpr int32_t kUnit = 64;
  // More rows offer better partners, but no chunk is smaller than a group.
  constexpr int32_t kMostUnits = 4;
  // So that a phone's fast cores get one each.
  constexpr int32_t kFewestGroups = 4;
  return kUnit * std::clamp(rows / kFewestGroups / kUnit, 1, kMostUnits);
}

int32_t PairedMatrix::slices_for(const Kernels& kernels, int32_t rows, int32_t columns,
                                 int64_t entries, int32_t pixels) {
  int32_t first_width = 0;
  for_each_pair_tile(kernels, pixels, [&](int32_t, int32_t count) {
    if (first_width == 0) first_width = round_up(count, kCellsPerLine);
  });
  const int64_t fitting = slices_that_fit(columns, first_width);
  const int64_t worthwhile = entries / rows / kFewestWeightsPerSlice;
  return static_cast<int32_t>(std::max<int64_t>(std::min(fitting, worthwhile), 1));
}

PairedMatrix::PairedMatrix(const Matrix& matrix, const Kernels& kernels, int64_t entries,
                           int32_t slices, std::shared_ptr<Memory> memory)
    : kernels_(kernels),
      memory_(std::move(memory)),
      group_rows_(group_rows_for(matrix.rows)),
      groups_(divide_up(matrix.rows, group_rows_)),
      slices_(slices),
      starts_(1) {
  Packer packer;
  packer.columns.reserve(entries);
  packer.weights.reserve(2 * entries);
  for (int64_t slice = 0; slice < slices; ++slice) {
    const Range columns{static_cast<int32_t>(slice * matrix.columns / slices),
                        static_cast<int32_t>((slice + 1) * matrix.columns / slices)};
    for (int32_t row = 0; row < matrix.rows; row += group_rows_) {
      packer.add_group(matrix, {row, std::min(row + group_rows_, matrix.rows)}, columns);
      starts_.push_back({packer.pairs.size(), packer.columns.size(), packer.weights.size()});
    }
  }
  chunk_ = divide_up(groups_, static_cast<int32_t>(1 + bytes() / kPairedChunkBytes));
  pairs_ = copy_to(*memory_, packer.pairs);
  columns_ = SparseColumns(std::move(packer.columns));
  weights_ = copy_to(*memory_, packer.weights);
}

void PairedMatrix::multiply(const Tile& whole, Range rows, int32_t pixels) const {
  const int32_t end = divide_up(rows.end, group_rows_);
  const bool is_one_tile = pixels <= std::ssize(kernels_.pairs) * kernels_.lanes;
  const int32_t chunk = is_one_tile ? groups_ : chunk_;
  for (int32_t group = rows.begin / group_rows_; group < end; group += chunk) {
    for_each_pair_tile(kernels_, pixels, [&](int32_t pixel, int32_t count) {
      multiply_tile(whole, {group, std::min(group + chunk, end)}, pixel, count);
    });
  }
}

void PairedMatrix::multiply_tile(const Tile& whole, Range groups, int32_t pixel,
                                 int32_t pixels) const {
  // Pairs name their rows, so the views keep all of them.
  const Tile part = part_of(whole, {}, pixel, 1);
  const int32_t full_vectors = (pixels - 1) / kernels_.lanes;
  PairTile tile{.last_pixels = pixels - full_vectors * kernels_.lanes,
                .bias = whole.bias,
                .input = part.input,
                .addend = part.addend,
                .output = part.output};
  const PairKernels& sized = kernels_.pairs[full_vectors];
  const PairKernel kernel = tile.last_pixels <= kQuad ? sized.ending_in_quad : sized.whole;
  for (int64_t slice = 0; slice < slices_; ++slice) {
    const Start& start = starts_[slice * groups_ + groups.begin];
    tile.pairs =
        pairs_.subspan(start.pair, starts_[slice * groups_ + groups.end].pair - start.pair);
    tile.offsets = whole.entry_offsets + start.column;
    tile.weights = weights_.data() + start.weight;
    if (slice + 1 == slices_) tile.finish = &whole.finish;
    kernel(tile);
    tile.bias = nullptr;
    tile.addend = tile.output;
  }
}

}  // namespace pare::simd
