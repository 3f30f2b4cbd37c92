// Lays out a layer for the matrix kernels, which give each output a lane and read the input a
// word at a time from a list of offsets.
//
// Several neighbouring pixels can be made as one "unit" with more channels. That fills the lanes
// where channels are few, and keeps words aligned where they are odd, with no im2col. Weights are
// zero where a pixel does not read a byte, and words that no lane needs are left off the list.
//
// Those zeros still take multiplies. Where a unit's input fits one vector, the pixel kernels avoid
// them: they hand each lane a word of its own pixel, so the list holds only the first pixel's
// words.
#include <algorithm>
#include <limits>

#include "runtime/delegates/hexagon/lowering/sparse_matrix.h"

namespace pare::hexagon {
namespace {

// Units that lie side by side in a row of output.
struct Strip {
  int32_t first_pixel;
  int32_t pixels;  // in each unit
  int32_t count;
};

// The outputs of a unit that one instruction makes.
struct Block {
  Opcode kernel;
  Strip strip;
  int64_t begin;
  int32_t length;

  bool routes_pixels() const { return kernel != Opcode::kMatrix; }
  bool interleaves() const { return kernel == Opcode::kWidePixelMatrix; }
  int32_t vectors() const { return interleaves() ? 4 : vectors_for(length); }
  int32_t accumulator_of(int32_t output) const {
    return interleaves() ? output % 4 : output / kWordLanes;
  }
  int32_t lane_of(int32_t output) const { return interleaves() ? output / 4 : output % kWordLanes; }
};

// A kernel, and the most outputs that it is to make at once.
struct Style {
  Opcode kernel;
  int32_t width;
};
constexpr Style kStyles[] = {{Opcode::kMatrix, kVectorBytes},
                             {Opcode::kMatrix, kVectorBytes / 2},
                             {Opcode::kMatrix, kWordLanes},
                             {Opcode::kWidePixelMatrix, kVectorBytes},
                             {Opcode::kPixelMatrix, kWordLanes}};

// Controls for vrdelta, which packs the first word of each pixel side by side, and for vdelta,
// which repeats each over its lanes. Both are butterfly networks, in which a byte has one path and
// changes one bit of its position in each stage: vrdelta goes up from the lowest, and vdelta down
// from the highest. The paths of a pure packing, and of a pure repeating, never clash.
std::array<uint8_t, 2 * kVectorBytes> routes_for(int32_t pixels, int64_t pixel_step,
                                                 int32_t lanes_each) {
  std::array<uint8_t, 2 * kVectorBytes> controls{};
  const auto route = [&](int network, int64_t from, int64_t to) {
    for (int stage = 1; stage < kVectorBytes; stage *= 2) {
      const int bit = network == 0 ? stage : kVectorBytes / 2 / stage;
      if (((from ^ to) & bit) == 0) continue;
      from ^= bit;
      controls[network * kVectorBytes + from] |= bit;
    }
  };
  const int64_t packed_step = std::min<int64_t>(pixel_step, kWordBytes);
  for (int32_t pixel = 0; pixel < pixels; ++pixel) {
    for (int32_t byte = 0; byte < kWordBytes; ++byte) {
      const int64_t packed = pixel * packed_step + byte;
      route(0, pixel * pixel_step + byte, packed);
      for (int32_t lane = pixel * lanes_each; lane < (pixel + 1) * lanes_each; ++lane)
        route(1, packed, lane * kWordBytes + byte);
    }
  }
  return controls;
}

class MatrixLayout {
 public:
  explicit MatrixLayout(const MatrixRows& rows)
      : rows_(rows), layer_(rows.layer), shape_(rows.shape) {
    for (const Block& block : cheapest_blocks()) blocks_.push_back(pack(block));
  }

  double packets() const {
    double packets = 0;
    for (const Packed& packed : blocks_) packets += packets_for(packed.block, packed.words.size());
    return packets;
  }

  void add_to(ProgramBuilder& program) const {
    for (const Packed& packed : blocks_) add_block(program, packed);
  }

 private:
  struct Packed {
    Block block;
    std::vector<int32_t> words;
    std::vector<uint8_t> weights;
    LayerBlock constants;
  };

  bool suits(Style style, int32_t pixels) const {
    if (style.kernel == Opcode::kMatrix)
      return shape_.columns.outputs() / pixels <= 1 || rows_.input_step(pixels) % kWordBytes == 0;
    return shape_.columns.period() == 1 && int64_t{pixels} * shape_.out_channels <= style.width &&
           shape_.out_channels % vectors_for(style.width) == 0 &&
           rows_.input_step(pixels - 1) + kWordBytes <= kVectorBytes;
  }

  std::vector<Block> blocks_for(Style style, int32_t pixels) const {
    const auto [kernel, width] = style;
    const int32_t outputs = shape_.columns.outputs();
    const int32_t rest = outputs % pixels;
    std::vector<Block> blocks;
    for (const Strip strip : {Strip{0, pixels, outputs / pixels}, Strip{outputs - rest, rest, 1}}) {
      const int64_t end = strip.count > 0 ? int64_t{strip.pixels} * shape_.out_channels : 0;
      for (int64_t begin = 0; begin < end; begin += width)
        blocks.push_back(
            {kernel, strip, begin, static_cast<int32_t>(std::min<int64_t>(width, end - begin))});
    }
    return blocks;
  }

  std::vector<Block> cheapest_blocks() const {
    // Each pixel of a unit has its own copy of the weights, and no wider unit would gain.
    constexpr int64_t kWidestUnit = 3 * kVectorBytes;
    constexpr int32_t kMostPeriods = 32;
    std::vector<Block> best;
    double least = std::numeric_limits<double>::infinity();
    for (int32_t periods = 1; periods <= kMostPeriods; ++periods) {
      const int32_t pixels = to_dimension(int64_t{periods} * shape_.columns.period());
      if (!best.empty() && int64_t{pixels} * shape_.out_channels > kWidestUnit) break;
      for (const Style style : kStyles) {
        if (!suits(style, pixels)) continue;
        std::vector<Block> blocks = blocks_for(style, pixels);
        double packets = 0;
        for (const Block& block : blocks) packets += packets_for(block, words_of(block).size());
        if (packets >= least) continue;
        least = packets;
        best = std::move(blocks);
      }
    }
    return best;
  }

  // An estimate, from the kernel's compiled loops.
  double packets_for(const Block& block, size_t word_count) const {
    constexpr double kPerInstruction = 300;
    const auto words = static_cast<double>(word_count);
    const int32_t vectors = block.vectors();
    const bool is_tiled = std::max({block.strip.count, rows_.count(), shape_.batch}) >= 4;
    const bool is_whole_unit = block.length == block.strip.pixels * shape_.out_channels;
    const bool fills_stores = block.length == kVectorBytes ||
                              (is_whole_unit && block.length % kWordLanes == 0 && vectors < 3);
    const double per_word = block.routes_pixels() ? std::max(3.25, vectors + 1.0)
                            : is_tiled            ? std::max(1.25, (vectors + 1) / 2.0)
                                                  : std::max(2, vectors);
    const double per_unit = words * per_word + 3.5 * vectors + (fills_stores ? 4 : 7);
    return kPerInstruction + 2 * words +
           per_unit * block.strip.count * rows_.count() * shape_.batch;
  }

  // The offsets of the words that the block's first unit reads, in order.
  std::vector<int32_t> words_of(const Block& block) const {
    const int64_t channels = shape_.out_channels;
    const int64_t end = block.routes_pixels() ? channels : block.begin + block.length;
    std::vector<int32_t> words;
    for (int64_t pixel = block.begin / channels; pixel * channels < end; ++pixel) {
      const int64_t first =
          shape_.first_input(std::max<int64_t>(block.begin - pixel * channels, 0));
      const int64_t last = shape_.first_input(std::min(end - pixel * channels, channels) - 1);
      rows_.for_each_tap(block.strip.first_pixel + static_cast<int32_t>(pixel),
                         [&](int64_t at, int64_t) {
                           for (int64_t word = (at + first) / kWordBytes * kWordBytes;
                                word < at + last + shape_.group_inputs(); word += kWordBytes) {
                             words.push_back(static_cast<int32_t>(word));
                           }
                         });
    }
    std::ranges::sort(words);
    words.erase(std::unique(words.begin(), words.end()), words.end());
    // A transposed convolution has outputs that no tap reaches, and the kernel needs one step.
    if (words.empty()) words.push_back(0);
    return words;
  }

  Packed pack(const Block& block) const {
    const uint64_t inputs = shape_.group_inputs();
    const int64_t step_bytes = int64_t{block.vectors()} * kVectorBytes;
    std::vector<int32_t> words = words_of(block);
    std::vector<uint8_t> weights(words.size() * step_bytes, layer_.weight_zero_point);
    LayerBlock constants(layer_, block.vectors());
    for (int32_t output = 0; output < block.length; ++output) {
      const auto pixel = static_cast<int32_t>(
          block.routes_pixels() ? 0 : (block.begin + output) / shape_.out_channels);
      const auto channel = static_cast<int32_t>((block.begin + output) % shape_.out_channels);
      const int32_t accumulator = block.accumulator_of(output);
      const int32_t lane = block.lane_of(output);
      int64_t sum = 0;
      rows_.for_each_tap(block.strip.first_pixel + pixel, [&](int64_t at, int64_t tap) {
        const uint8_t* run = rows_.weights(channel, tap);
        const int64_t start = at + shape_.first_input(channel);
        const auto step = std::ranges::upper_bound(words, start) - words.begin() - 1;
        uint8_t* target =
            &weights[step * step_bytes + accumulator * kVectorBytes + lane * kWordBytes];
        for (uint64_t i = 0, byte = start % kWordBytes; i < inputs; ++i, ++byte) {
          target[byte / kWordBytes * step_bytes + byte % kWordBytes] = run[i];
          sum += run[i] - layer_.weight_zero_point;
        }
      });
      constants.set_lane(accumulator, lane, channel, sum);
    }
    drop_pruned_steps(words, weights, step_bytes);
    return {block, std::move(words), std::move(weights), std::move(constants)};
  }

  void drop_pruned_steps(std::vector<int32_t>& words, std::vector<uint8_t>& weights,
                         int64_t step_bytes) const {
    size_t kept = 1;
    for (size_t step = 1; step < words.size(); ++step) {
      const std::span own(&weights[step * step_bytes], step_bytes);
      if (std::ranges::all_of(own, [&](uint8_t w) { return w == layer_.weight_zero_point; }))
        continue;
      std::memmove(&weights[kept * step_bytes], own.data(), own.size());
      words[kept++] = words[step];
    }
    words.resize(kept);
    weights.resize(kept * step_bytes);
  }

  void add_block(ProgramBuilder& program, const Packed& packed) const {
    const auto& [block, words, weights, constants] = packed;
    const Table offsets = program.add_table(words);
    LayerParameters parameters = constants.finish(program, offsets, program.add_table(weights));
    if (block.routes_pixels()) {
      parameters.routes = program.add_table(routes_for(block.strip.pixels, rows_.input_step(1),
                                                       shape_.out_channels / block.vectors()));
    }
    View output = rows_.output(block.strip.first_pixel, block.strip.pixels);
    output.place.offset += block.begin;
    sweep(program, {block.kernel,
                    {shape_.batch, rows_.count(), block.strip.count},
                    block.length,
                    {output, rows_.input(block.strip.pixels)},
                    {.layer = parameters}});
  }

  const MatrixRows& rows_;
  const LayerConstants& layer_;
  const MatrixShape& shape_;
  std::vector<Packed> blocks_;
};

}  // namespace

Extent FilterAxis::extent() const {
  if (!is_transposed) return Extent::of(window);
  const int64_t margin = (window.size - 1) / window.stride;
  const int64_t last = (int64_t{outputs()} - 1 + window.pad_before) / window.stride;
  return {window.output, margin, margin + last + 1};
}

std::vector<FilterAxis::Tap> FilterAxis::taps(int32_t output) const {
  std::vector<Tap> taps;
  for (int32_t index = 0; index < window.size; ++index) {
    if (!is_transposed) {
      taps.push_back({window.position(output, index) + window.pad_before, index});
    } else if (const int64_t from = output - window.position(0, index); from % window.stride == 0) {
      taps.push_back({from / window.stride + extent().pad_before, index});
    }
  }
  return taps;
}

int64_t MatrixRows::input_step(int32_t pixels) const {
  return int64_t{pixels} / shape.columns.period() * shape.columns.advance() * shape.in_channels;
}

View MatrixRows::input(int32_t pixels) const {
  return {images.place,
          {images.image_step, shape.rows.advance() * images.row_step, input_step(pixels)}};
}

View MatrixRows::output(int32_t first_pixel, int32_t pixels) const {
  const int64_t channels = shape.out_channels;
  const int64_t row = shape.columns.outputs() * channels;
  return {layer.output + (first * row + first_pixel * channels),
          {shape.rows.outputs() * row, shape.rows.period() * row, pixels * channels}};
}

const uint8_t* MatrixRows::weights(int64_t channel, int64_t tap) const {
  const int64_t all_taps = int64_t{shape.rows.window.size} * shape.columns.window.size;
  return &layer.weights[shape.is_tap_major ? tap * shape.out_channels + channel
                                           : (channel * all_taps + tap) * shape.group_inputs()];
}

void add_matrix_layer(ProgramBuilder& program, const LayerConstants& layer,
                      const MatrixShape& shape) {
  const PaddedImages images =
      PaddedImages::of(program, layer.input,
                       {shape.batch, shape.rows.extent(), shape.columns.extent(), shape.in_channels,
                        layer.input_zero_point, 1, kWordBytes});
  program.name_kernel("hvx matrix");
  for (int32_t row = 0; row < std::min(shape.rows.period(), shape.rows.outputs()); ++row) {
    const MatrixRows rows{layer, shape, images, row};
    const MatrixLayout dense(rows);
    if (const SparseLayout sparse(rows); shape.groups == 1 && sparse.packets() < dense.packets()) {
      program.name_kernel("hvx sparse matrix");
      sparse.add_to(program);
    } else {
      dense.add_to(program);
    }
  }
}

}  // namespace pare::hexagon
