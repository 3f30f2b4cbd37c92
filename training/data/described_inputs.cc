#include "training/data/described_inputs.h"

#include <algorithm>
#include <cmath>

#include "graph/metadata/ends.h"
#include "graph/metadata/standard.h"
#include "runtime/base/log.h"
#include "runtime/ops/custom_options.h"
#include "training/data/waveform_adapter.h"

namespace pare {
namespace {

constexpr float kWhite = 255;
constexpr size_t kColours = 3;

size_t channels_of(const Tensor& input) {
  return InputAdapter(input, {}).takes_colours() ? kColours : 1;
}

size_t values_in(const Preprocessing& settings) {
  return std::max({settings.mean.size(), settings.std.size(), size_t{1}});
}

bool suits(const Preprocessing& settings, const Tensor& input) {
  const auto is_right = [&](size_t count) { return count <= 1 || count == channels_of(input); };
  return is_right(settings.mean.size()) && is_right(settings.std.size());
}

// The most by which two scalings differ on any pixel.
float distance(const Preprocessing& a, const Preprocessing& b) {
  float most = 0;
  for (size_t channel = 0; channel < kColours; ++channel) {
    for (const float pixel : {0.0F, kWhite})
      most = std::max(most, std::abs(a.value_of(pixel, channel) - b.value_of(pixel, channel)));
  }
  return most;
}

float span_of(const Preprocessing& settings) {
  const auto [low, high] = settings.extremes();
  return high - low;
}

bool agree(const Preprocessing& a, const Preprocessing& b) {
  // People round: 58.395 becomes 58.4.
  constexpr float kMostShareOfSpan = 1e-3F;
  return distance(a, b) <= kMostShareOfSpan * span_of(a);
}

Preprocessing with_scaling_of(Preprocessing settings, const Preprocessing& scaling) {
  settings.range = scaling.range;
  settings.mean = scaling.mean;
  settings.std = scaling.std;
  return settings;
}

// The standard has no range: its mean and std are in pixels, and are as many as each other.
standard::NormalizationT normalization_for(const Preprocessing& settings) {
  const auto [low, high] = settings.range.value_or(ValueRange(0, kWhite));
  const double gain = kWhite / (double{high} - low);
  const auto at = [](const std::vector<float>& values, size_t channel, double otherwise) {
    return values.empty() ? otherwise : values[channel % values.size()];
  };
  standard::NormalizationT result;
  for (size_t channel = 0; channel < values_in(settings); ++channel) {
    result.mean.push_back(static_cast<float>((at(settings.mean, channel, 0) - low) * gain));
    result.std.push_back(static_cast<float>(at(settings.std, channel, 1) * gain));
  }
  return result;
}

bool is_picture(const standard::EndT& end, const Tensor& input, size_t inputs) {
  return picture_of(end) ||
         (kind_of(end) == standard::Kind::NONE && could_be_picture(input, inputs));
}

std::optional<Preprocessing> stated_scaling(const standard::EndT& end, const Tensor& input) {
  const standard::NormalizationT* stated = normalization_of(end);
  if (stated == nullptr) return std::nullopt;
  const Preprocessing scaling{.mean = stated->mean, .std = stated->std};
  const auto is_finite = [](float value) { return std::isfinite(value); };
  const auto is_normal = [](float value) { return std::isnormal(value); };
  if (scaling.scales_pixels() && suits(scaling, input) &&
      std::ranges::all_of(scaling.mean, is_finite) && std::ranges::all_of(scaling.std, is_normal) &&
      std::isnormal(span_of(scaling)))
    return scaling;
  log_warning("the mean and std in the model's metadata cannot scale input '{}', and are not used",
              input.name);
  return std::nullopt;
}

// By the standard, pixels are scaled and then quantized. But the Task library hands a uint8 input
// the pixels as they are, so many such files carry a mean and std that were never true.
bool is_meant_for_grid(const Preprocessing& stated, const Tensor& input) {
  // As a share of the span. Channels that are scaled apart, as PyTorch's are, lie up to 0.1 from
  // the grid that they share. Other types have only the metadata to go by, so it takes much more.
  const float slack = input.type == DataType::kUInt8 ? 0.25F : 8;
  const Preprocessing grid = scaling_of_grid(input);
  if (distance(stated, grid) <= slack * std::min(span_of(stated), span_of(grid))) return true;
  log_info(
      "the mean and std in the model's metadata do not fit the range of input '{}', which "
      "gets pixels as they are",
      input.name);
  return false;
}

Preprocessing with_stated_scaling(const Preprocessing& own, const standard::EndT& end,
                                  const Tensor& input) {
  if (!InputAdapter(input, {}).takes_reals()) return own;
  const std::optional<Preprocessing> stated = stated_scaling(end, input);
  if (!stated || (own.scales_pixels() && agree(own, *stated))) return own;
  if (is_8bit(input.type) &&
      (gives_pixels_back(*stated, input) || !is_meant_for_grid(*stated, input)))
    return own.scales_pixels() ? own : with_scaling_of(own, scaling_of_grid(input));
  // Pare keeps the two alike, so another tool has written the standard one since.
  if (own.scales_pixels())
    log_warning(
        "the model's standard metadata scales pixels otherwise than the settings that Pare "
        "has stored. It is used, as apps use it");
  return with_scaling_of(own, *stated);
}

// An Mfcc node is told the rate of its sound.
std::optional<int> rate_in_graph(const Subgraph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.custom_name != kMfcc || node.input(1) == kAbsent) continue;
    const Tensor& rate = graph.tensors[node.inputs[1]];
    if (rate.is_constant() && rate.type == DataType::kInt32 && element_count(rate.shape) == 1)
      return rate.values().as<int32_t>()[0];
  }
  return std::nullopt;
}

Preprocessing with_input(Preprocessing settings, const standard::EndT* end, const Subgraph& graph,
                         size_t index) {
  const Tensor& input = graph.tensors[graph.inputs[index]];
  if (!settings.sample_rate) settings.sample_rate = rate_in_graph(graph);
  if (end == nullptr) return settings;
  if (const standard::SoundT* sound = sound_of(*end); sound && sound->sample_rate > 0)
    settings.sample_rate = std::min<uint32_t>(sound->sample_rate, INT32_MAX);
  return is_picture(*end, input, graph.inputs.size()) ? with_stated_scaling(settings, *end, input)
                                                      : settings;
}

void set_scaling(standard::EndT& end, const Preprocessing& settings, const Tensor& input) {
  if (normalization_of(end) == nullptr)
    end.steps.emplace_back(std::make_unique<standard::StepT>())
        ->action.Set(standard::NormalizationT());
  *normalization_of(end) = normalization_for(settings);
  std::vector<float> lowest;
  std::vector<float> highest;
  for (size_t channel = 0; channel < values_in(settings); ++channel) {
    const float black = settings.value_of(0, channel);
    const float white = settings.value_of(kWhite, channel);
    lowest.push_back(std::min(black, white));
    highest.push_back(std::max(black, white));
  }
  end.bounds = std::make_unique<standard::BoundsT>();
  end.bounds->lowest = stored_bounds(lowest, input, false);
  end.bounds->highest = stored_bounds(highest, input, true);
}

void describe_picture(standard::EndT& end, const Preprocessing& settings, const Tensor& input,
                      bool overrules) {
  const bool is_new = picture_of(end) == nullptr;
  if (is_new) set_content(end, standard::PictureT());
  standard::Colours& colours = picture_of(end)->colours;
  // The standard has no BGR. With no colours stated, apps refuse the model and do not misread it.
  if (settings.bgr) {
    colours = standard::Colours::Unstated;
  } else if (is_new || overrules) {
    colours = channels_of(input) == kColours ? standard::Colours::Rgb : standard::Colours::Grey;
  }
  if (!settings.scales_pixels() || !suits(settings, input)) return;
  const std::optional<Preprocessing> stated = stated_scaling(end, input);
  const bool is_said = stated && (agree(settings, *stated) || with_stated_scaling({}, end, input) ==
                                                                  with_scaling_of({}, settings));
  if (!is_said) set_scaling(end, settings, input);
}

void describe_sound(standard::EndT& end, int sample_rate, int channels) {
  if (sound_of(end) == nullptr) set_content(end, standard::SoundT());
  sound_of(end)->sample_rate = sample_rate;
  if (sound_of(end)->channels == 0) sound_of(end)->channels = channels;
}

}  // namespace

Preprocessing with_described(const Preprocessing& own, const Model& model,
                             std::optional<size_t> input) {
  const Subgraph& graph = model.main();
  if (graph.inputs.empty()) return own;
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  const auto of = [&](size_t index) {
    return with_input(own, metadata ? described_input(*metadata, index) : nullptr, graph, index);
  };
  Preprocessing first = of(input.value_or(0));
  for (size_t index = 1; metadata && !input && index < graph.inputs.size(); ++index) {
    if (of(index) != first) return own;
  }
  return first;
}

std::optional<int> described_channels(const Model& model, size_t input) {
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  const standard::EndT* end = metadata ? described_input(*metadata, input) : nullptr;
  const standard::SoundT* sound = end ? sound_of(*end) : nullptr;
  if (sound == nullptr || sound->channels == 0) return std::nullopt;
  return std::min<uint32_t>(sound->channels, INT32_MAX);
}

void describe_inputs(Model& model, const Preprocessing& settings, bool overrules) {
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  if (!metadata) return;
  const Subgraph& graph = model.main();
  const size_t inputs = graph.inputs.size();
  bool has_sound = false;
  for (size_t index = 0; index < inputs; ++index) {
    const standard::EndT* end = described_input(*metadata, index);
    has_sound |= end && sound_of(*end);
  }
  for (size_t index = 0; index < inputs && described_input(*metadata, index); ++index) {
    standard::EndT& end = *described_input(*metadata, index);
    const Tensor& input = graph.tensors[graph.inputs[index]];
    const std::optional<WaveformLayout> waveform = WaveformLayout::of(input);
    // Only one input is taken for sound. The others of a streaming model hold its state.
    const bool is_open = !has_sound && (overrules || kind_of(end) == standard::Kind::NONE);
    if (settings.sample_rate && waveform && (sound_of(end) || is_open)) {
      describe_sound(end, *settings.sample_rate, waveform->channels);
      has_sound = true;
    } else if ((settings.scales_pixels() || settings.bgr) &&
               (is_picture(end, input, inputs) || (overrules && could_be_picture(input, inputs)))) {
      describe_picture(end, settings, input, overrules);
    }
  }
  store_metadata(model, *metadata);
}

bool could_be_picture(const Tensor& input, size_t inputs) {
  const InputAdapter adapter(input, {});
  // Beside other inputs, a flat square is more likely a row of features.
  return adapter.takes_pictures() && (adapter.takes_reals() || input.type == DataType::kUInt8) &&
         (inputs == 1 || input.shape.size() == 4);
}

Preprocessing scaling_of_grid(const Tensor& input) {
  if (!input.is_quantized()) return {.mean = {0}, .std = {1}};
  const Quantization& grid = input.quantization;
  return {.mean = {static_cast<float>(int64_t{grid.zero_point()} - range_of(input.type).min)},
          .std = {1 / grid.scale()}};
}

bool gives_pixels_back(const Preprocessing& settings, const Tensor& input) {
  // The usual 127.5 and 127.5 are a step from the usual grid of 128 and 128.
  constexpr float kMostSteps = 2;
  const Preprocessing grid = scaling_of_grid(input);
  return distance(settings, grid) <= kMostSteps * span_of(grid) / kWhite;
}

}  // namespace pare
