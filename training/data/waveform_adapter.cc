#include "training/data/waveform_adapter.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/log.h"
#include "training/data/described_inputs.h"

namespace pare {
namespace {

// As of 7.1 surround sound, or a microphone array. A longer axis counts time.
constexpr int kMostChannels = 8;
// Nearly all models of speech and sound events have it.
constexpr int kUsualRate = 16000;

bool takes_raw_pcm(const Tensor& input) {
  return input.type == DataType::kInt16 && !input.is_quantized();
}

}  // namespace

std::optional<WaveformLayout> WaveformLayout::of(const Tensor& input) {
  if (!is_float(input.type) && !input.is_quantized() && !takes_raw_pcm(input)) return std::nullopt;
  const Shape shape = input.signature();
  const auto is_long = [](int size) { return size == kDynamic || size > kMostChannels; };
  int time_axis = rank_of(shape) - 1;
  while (time_axis >= 0 && !is_long(shape[time_axis])) --time_axis;
  if (time_axis < 0) return std::nullopt;
  WaveformLayout layout{time_axis, shape[time_axis]};
  for (int axis = 1; axis < rank_of(shape); ++axis) {
    if (axis == time_axis || shape[axis] == 1) continue;
    if (is_long(shape[axis]) || shape[axis] == 0 || layout.channels > 1) return std::nullopt;
    layout.channels = shape[axis];
    layout.channels_first = axis < time_axis;
  }
  return layout;
}

WaveformAdapter::WaveformAdapter(const Model& model, size_t input, InputAdapter adapter,
                                 const Sound& first)
    : adapter_(std::move(adapter)),
      sample_rate_(adapter_.preprocessing().sample_rate.value_or(first.sample_rate)) {
  const Tensor& tensor = adapter_.input();
  const std::optional<WaveformLayout> layout = WaveformLayout::of(tensor);
  require(layout.has_value(),
          "input '{}' takes {} {}, which is no waveform. Compute what it takes as in training, and "
          "give an .npy file",
          tensor.name, name_of(tensor.type), to_string(tensor.signature()));
  layout_ = *layout;
  const int channels = described_channels(model, input).value_or(layout_.channels);
  if (channels != layout_.channels) {
    require(layout_.channels == 1 && channels <= kMostChannels &&
                (takes_any_length() || layout_.frames % channels == 0),
            "the model's metadata gives input '{}' {} channels, which do not fit its shape {}. "
            "Write it anew with `pare metadata --replace`",
            tensor.name, channels, to_string(tensor.signature()));
    layout_.channels = interleaved_ = channels;
    if (!takes_any_length()) layout_.frames /= channels;
  }
  if (!adapter_.preprocessing().sample_rate) require_likely_rate(first);
}

void WaveformAdapter::require_likely_rate(const Sound& first) const {
  const bool lasts_a_second = layout_.frames == sample_rate_;
  const bool fills_input = takes_any_length() || layout_.frames == first.frames();
  const std::string& name = adapter_.input().name;
  if (!lasts_a_second && !(sample_rate_ == kUsualRate && fills_input)) {
    fail(
        "it has {} samples at {} Hz, input '{}' takes {}, and the model does not say at which "
        "sample rate. If it takes a waveform, give --sample-rate as in training",
        first.frames(), sample_rate_, name,
        takes_any_length() ? "any number" : std::to_string(layout_.frames));
  }
  log_warning(
      "the model does not state its sample rate, so {} Hz is taken to be right for input "
      "'{}'. --sample-rate states it",
      sample_rate_, name);
}

std::vector<float> WaveformAdapter::fitted(const Sound& sound, int frames) const {
  const int channels = layout_.channels;
  const bool mixes = sound.channels != channels;
  require(!mixes || channels == 1 || sound.channels == 1,
          "it has {} channels, and the model takes {}. Save it with as many", sound.channels,
          channels);
  // These name no file, so that each is said once for a whole folder.
  if (mixes)
    log_info("{}", channels == 1 ? "the model takes one channel, so it gets the mean of a clip's"
                                 : "a mono clip goes to each of the model's channels");
  if (sound.frames() != frames)
    log_warning("the model takes {} samples, so {}", frames,
                sound.frames() < frames ? "a shorter clip is padded with silence"
                                        : "a longer clip is cut, and only its start is used");
  std::vector<float> values(element_count(Shape{frames, channels}));
  for (int64_t frame = 0; frame < std::min(frames, sound.frames()); ++frame) {
    const float* given = &sound.values[frame * sound.channels];
    const float mean = std::accumulate(given, given + sound.channels, 0.0F) / sound.channels;
    for (int64_t channel = 0; channel < channels; ++channel)
      values[layout_.channels_first ? channel * frames + frame : frame * channels + channel] =
          mixes ? mean : given[channel];
  }
  return values;
}

Array WaveformAdapter::from_sound(const Sound& sound) const {
  constexpr float kPcmStep = 0x1p-15F;
  require(sound.sample_rate == sample_rate_,
          "its sample rate is {0} Hz, and {1} is {2} Hz. Resample it, as with `sox IN.wav -r {2} "
          "OUT.wav`",
          sound.sample_rate,
          adapter_.preprocessing().sample_rate ? "the model's" : "the first clip's", sample_rate_);
  const int frames = takes_any_length() ? sound.frames() : layout_.frames;
  Shape shape = adapter_.input().shape;
  shape[0] = 1;
  shape[layout_.time_axis] = frames * interleaved_;
  const Array values = Array::of(shape, fitted(sound, frames));
  return adapter_.from_values(
      takes_raw_pcm(adapter_.input())
          ? quantize(values, Quantization::per_tensor(kPcmStep, 0), DataType::kInt16)
          : values);
}

}  // namespace pare
