#include "training/data/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "runtime/ops/constant_value.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Its output is fixed by the standard, unlike a distribution's.
using Random = std::mt19937_64;

float draw_share(Random& random) { return static_cast<float>(random() >> 40) * 0x1p-24F; }

// Whether the node's outputs hold values of this operand, unchanged.
bool passes_on(const Node& node, size_t slot) {
  switch (node.op) {
    case Op::CONCATENATION:
    case Op::PACK:
    case Op::MINIMUM:
    case Op::MAXIMUM:
      return true;
    case Op::SELECT:
    case Op::SELECT_V2:
      return slot > 0;
    case Op::SPLIT:
      return slot == 1;
    case Op::CAST:
    case Op::QUANTIZE:
    case Op::DEQUANTIZE:
    case Op::PAD:
    case Op::PADV2:
    case Op::TILE:
    case Op::BROADCAST_TO:
    case Op::FLOOR_MOD:
      return slot == 0;
    default:
      return slot == 0 && only_moves(node.op);
  }
}

// How many rows the node chooses from with this operand, if it holds indices.
std::optional<int32_t> rows_indexed(const Subgraph& graph, const Node& node, size_t slot) {
  const auto size = [&](size_t table, int64_t axis) -> std::optional<int32_t> {
    if (node.input(table) == kAbsent) return std::nullopt;
    const Shape shape = graph.tensors[node.inputs[table]].signature();
    if (axis < 0) axis += rank_of(shape);
    if (axis < 0 || axis >= rank_of(shape) || shape[axis] < 1) return std::nullopt;
    return shape[axis];
  };
  if (node.op == Op::GATHER && slot == 1)
    return size(0, node.options.as<fb::GatherOptions>().axis());
  if (node.op == Op::EMBEDDING_LOOKUP && slot == 0) return size(1, 0);
  if (node.op == Op::GATHER_ND && slot == 1 && size(1, -1) == 1) return size(0, 0);
  if (node.op != Op::ONE_HOT || slot != 0 || node.input(1) == kAbsent) return std::nullopt;
  const Tensor& depth = graph.tensors[node.inputs[1]];
  if (!depth.is_constant() || depth.data.size() != sizeof(int32_t)) return std::nullopt;
  return std::max(depth.data.as<int32_t>()[0], 1);
}

// The rows of the smallest table that the input's values index.
std::optional<int32_t> vocabulary_of(const Subgraph& graph,
                                     const std::vector<std::vector<NodeId>>& consumers,
                                     TensorId input) {
  std::optional<int32_t> fewest;
  std::set<TensorId> seen = {input};
  for (std::vector<TensorId> pending = {input}; !pending.empty();) {
    const TensorId id = pending.back();
    pending.pop_back();
    for (const NodeId reader : consumers[id]) {
      const Node& node = graph.nodes[reader];
      const size_t slot = std::ranges::find(node.inputs, id) - node.inputs.begin();
      if (const std::optional<int32_t> rows = rows_indexed(graph, node, slot))
        fewest = std::min(*rows, fewest.value_or(*rows));
      if (!passes_on(node, slot)) continue;
      for (const TensorId output : node.outputs) {
        if (seen.insert(output).second) pending.push_back(output);
      }
    }
  }
  return fewest;
}

struct PictureLayout {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t pixel_stride;
  int64_t channel_stride;
};

std::optional<PictureLayout> picture_layout(const Shape& shape) {
  constexpr int kMostChannels = 4;
  constexpr int kShortestSide = 16;
  if (shape.size() != 4 || shape[2] < kShortestSide) return std::nullopt;
  if (shape[3] <= kMostChannels && shape[1] >= kShortestSide)
    return PictureLayout{shape[1], shape[2], shape[3], shape[3], 1};
  if (shape[1] <= kMostChannels && shape[3] >= kShortestSide)
    return PictureLayout{shape[2], shape[3], shape[1], 1, int64_t{shape[2]} * shape[3]};
  return std::nullopt;
}

double root_mean_square(const Array& values) {
  double sum = 0;
  for (const float value : values.to_vector<float>()) sum += value * value;
  return std::sqrt(sum / static_cast<double>(std::max<int64_t>(values.size(), 1)));
}

// By how much the nodes up to and including the first convolution scale the input.
std::optional<double> first_gain(const Subgraph& graph,
                                 const std::vector<std::vector<NodeId>>& consumers, TensorId id) {
  const Constants constants(graph);
  double gain = 1;
  while (consumers[id].size() == 1) {
    const Node& node = graph.nodes[consumers[id][0]];
    if (node.input(0) != id || node.outputs.size() != 1) break;
    const bool has_factor = node.op == Op::MUL || node.op == Op::DIV || node.op == Op::CONV_2D;
    if (has_factor) {
      if (!constants.contains(node.input(1))) break;
      const Array factors = constants.real_value(node.inputs[1]);
      const double size = root_mean_square(factors);
      gain *= node.op == Op::DIV ? 1 / size : size;
      if (node.op == Op::CONV_2D && factors.shape.size() == 4)
        return gain * std::sqrt(static_cast<double>(element_count(factors.shape, 1, 4)));
    } else if (node.op != Op::ADD && node.op != Op::SUB && !passes_on(node, 0)) {
      break;
    }
    id = node.outputs[0];
  }
  return std::nullopt;
}

ValueRange default_range(const Subgraph& graph, const std::vector<std::vector<NodeId>>& consumers,
                         TensorId id) {
  // A first layer gives values of about 1. One that shrinks its input this much is made for pixels
  // from 0 to 255, and to it all pictures from -1 to 1 are black.
  constexpr double kMostGainOnPixels = 0.05;
  const Tensor& input = graph.tensors[id];
  if (is_8bit(input.type)) return range_of_grid(input);
  for (const NodeId reader : consumers[id]) {
    const Node& node = graph.nodes[reader];
    if (node.op == Op::QUANTIZE && !node.outputs.empty() &&
        is_8bit(graph.tensors[node.outputs[0]].type))
      return range_of_grid(graph.tensors[node.outputs[0]]);
  }
  if (picture_layout(input.shape) &&
      first_gain(graph, consumers, id).value_or(1) < kMostGainOnPixels)
    return {0, 255};
  return {is_float(input.type) ? -1 : 0, 1};
}

// The dead leaves model: discs of all sizes that hide each other have the edges and the spectrum of
// a photo. A network gives nearly one answer to all noise, and many to these. `shares` holds noise
// from 0 to 1, and a little of it stays as texture.
void paint_dead_leaves(const PictureLayout& layout, Random& random, std::span<float> shares) {
  constexpr int kDiscs = 200;
  constexpr float kTexture = 0.08F;
  constexpr float kColour = 0.4F;  // the share of a disc's tone that differs between channels
  const std::vector<float> noise(shares.begin(), shares.end());
  const auto side = static_cast<float>(std::max(layout.height, layout.width));
  std::vector<float> tones(layout.channels);
  for (int disc = 0; disc < kDiscs; ++disc) {
    // The first covers all. Later ones are ever smaller.
    const float radius =
        disc == 0 ? 2 * side : side * draw_share(random) / std::sqrt(static_cast<float>(disc));
    const float centre_y = draw_share(random) * static_cast<float>(layout.height);
    const float centre_x = draw_share(random) * static_cast<float>(layout.width);
    const float grey = draw_share(random);
    for (float& tone : tones) tone = std::lerp(grey, draw_share(random), kColour);
    const auto within = [](float place, int64_t size) {
      return std::clamp(static_cast<int64_t>(place), int64_t{0}, size);
    };
    for (int64_t y = within(centre_y - radius, layout.height);
         y < within(centre_y + radius + 1, layout.height); ++y) {
      const float rise = static_cast<float>(y) - centre_y;
      const float half = std::sqrt(std::max(radius * radius - rise * rise, 0.0F));
      for (int64_t x = within(centre_x - half, layout.width);
           x < within(centre_x + half, layout.width); ++x) {
        for (int64_t c = 0; c < layout.channels; ++c) {
          const int64_t at =
              (y * layout.width + x) * layout.pixel_stride + c * layout.channel_stride;
          shares[at] = (1 - kTexture) * tones[c] + kTexture * noise[at];
        }
      }
    }
  }
}

// The batch is the first of several axes.
uint32_t sizes_that_vary(const Tensor& tensor) {
  return tensor.shape.size() > 1 ? tensor.dynamic_axes & ~1U : tensor.dynamic_axes;
}

// One that no vocabulary has, and all strings that the model holds.
std::vector<std::string> words_of(const Model& model) {
  std::vector<std::string> words = {"an unknown word"};
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) {
      if (tensor.type != DataType::kString) continue;
      for (const std::string_view word : tensor.data.as<std::string_view>())
        words.emplace_back(word);
    }
  }
  return words;
}

}  // namespace

InputSeeder::InputSeeder(const Model& model, std::optional<ValueRange> range)
    : words_(words_of(model)) {
  const Subgraph& graph = model.main();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (const TensorId id : graph.inputs) {
    const Tensor& tensor = graph.tensors[id];
    Input input{.tensor = tensor,
                .range = range.value_or(default_range(graph, consumers, id)),
                .is_whole = !is_float(tensor.type) && !tensor.is_quantized(),
                .is_index = false};
    if (const std::optional<int32_t> rows = vocabulary_of(graph, consumers, id)) {
      const auto last = static_cast<float>(*rows - 1);
      const bool is_of_ids =
          range && range->first >= 0 && range->second > 1 && range->second <= last;
      if (!is_of_ids) input.range = {0, last};
      input.is_whole = input.is_index = true;
    }
    inputs_.push_back(std::move(input));
  }
}

void InputSeeder::set_range(size_t input, ValueRange range) {
  if (!inputs_[input].is_index) inputs_[input].range = range;
}

void InputSeeder::set_dynamic_sizes(int32_t size) {
  for (Input& input : inputs_) {
    for (size_t axis = 0; axis < input.tensor.shape.size(); ++axis) {
      if ((sizes_that_vary(input.tensor) >> axis & 1) != 0) input.tensor.shape[axis] = size;
    }
  }
}

bool InputSeeder::has_dynamic_sizes() const {
  return std::ranges::any_of(inputs_,
                             [](const Input& input) { return sizes_that_vary(input.tensor) != 0; });
}

std::vector<Array> InputSeeder::draw(uint64_t seed) const {
  Random random(seed);
  std::vector<Array> arrays;
  for (const Input& input : inputs_) {
    const Tensor& tensor = input.tensor;
    if (tensor.type == DataType::kString) {
      std::vector<std::string_view> texts(element_count(tensor.shape));
      for (std::string_view& text : texts) text = words_[random() % words_.size()];
      arrays.push_back(Array::of_strings(tensor.shape, texts));
      continue;
    }
    std::vector<float> values(element_count(tensor.shape));
    for (float& value : values) value = draw_share(random);
    const std::optional<PictureLayout> layout = picture_layout(tensor.shape);
    if (layout && !input.is_index && !values.empty()) {
      const size_t size = values.size() / tensor.shape[0];
      for (size_t start = 0; start < values.size(); start += size)
        paint_dead_leaves(*layout, random, std::span(values).subspan(start, size));
    }
    const auto [low, high] = input.range;
    for (float& value : values) {
      value = input.is_whole ? std::min(std::floor(low + value * (high - low + 1)), high)
                             : low + value * (high - low);
    }
    const Array real = Array::of(tensor.shape, std::move(values));
    const bool takes_reals = is_float(tensor.type) || tensor.is_quantized();
    arrays.push_back(takes_reals ? real : real.cast(tensor.type));
  }
  return arrays;
}

std::vector<Array> seeded_inputs(const Model& model, uint64_t seed,
                                 std::optional<ValueRange> range) {
  return InputSeeder(model, range).draw(seed);
}

}  // namespace pare
