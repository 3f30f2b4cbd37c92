// Spectrograms.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "graph/fourier.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// Keras's own, below which it takes no root or logarithm.
constexpr double kAudioEpsilon = 1e-7;

// The layer's weights are the windowed Fourier basis, so each channel is convolved with those.
Results lower_stft(const Call& c) {
  c.ignore("frame_length fft_length window periodic scaling");
  const std::string mode = c.text("mode", "log");
  const Wire x = c.channels_first() ? c.real() : move_axis(c.real(), -1, 1);
  const Wire signals = reshape_to_sizes(x, {-1, size_along(x, 2), 1});
  const Sliding sliding{
      sliding_of(c, 1).padding, {c.integer("frame_step", c["frame_length"].integer() / 2)}, {1}};
  const auto part = [&](std::string_view name) {
    return convolve(signals, c.weight(name), sliding);
  };
  const Wire real = mode == "imag" ? Wire() : part("real_kernel");
  const Wire imaginary = mode == "real" ? Wire() : part("imag_kernel");
  Wire y = real ? real : imaginary;
  if (mode == "angle") y = binary(Op::ATAN2, imaginary, real);
  if (mode == "stft") y = concat({real, imaginary}, 2);
  if (is_one_of(mode, "psd magnitude log")) y = math::square(real) + math::square(imaginary);
  // All bins but the first and the last stand for a negative frequency too.
  if (mode == "psd") y = y + pad(slice(y, 2, 1, -1), {0, 0, 0, 0, 1, 1});
  if (is_one_of(mode, "magnitude log")) y = math::sqrt(maximum(y, kAudioEpsilon));
  if (mode == "log") y = unary(Op::LOG, y);
  // [batch, channels, frames, bins]
  y = reshape_to_sizes(y, {size_along(x, 0), size_along(x, 1), size_along(y, 1), size_along(y, 2)});
  if (c.flag("expand_dims")) return c.channels_first() ? y : move_axis(y, 1, -1);
  const Wire joined = reshape_to_sizes(move_axis(y, 1, 2), {size_along(y, 0), size_along(y, 2),
                                                            size_along(y, 1) * size_along(y, 3)});
  return c.in_own_format(joined);
}

// A periodic window of `length`, in the middle of a frame.
Array window_of(const Setting& name, int32_t length, int32_t frame) {
  require(length > 0 && length <= frame, "its window must fit in its FFT");
  require(name.is_null() || name.is("hann") || name.is("hamming"), "its window is unknown");
  const double mean = name.is_null() ? 1 : name.is("hann") ? 0.5 : 0.54;
  // TensorFlow's periodic window of odd length is the symmetric one.
  const int32_t period = std::max(length - length % 2, 1);
  std::vector<float> weights(byte_count(DataType::kFloat32, {frame}) / sizeof(float));
  for (int32_t i = 0; i < length; ++i)
    weights[(frame - length) / 2 + i] =
        static_cast<float>(mean - (1 - mean) * std::cos(2 * std::numbers::pi * i / period));
  return Array::vector(weights);
}

// HTK's mel scale.
double mel_of(double hertz) { return 1127 * std::log1p(hertz / 700); }

// [bands, bins]: triangles that are evenly spaced in mel. The bin of 0 Hz is left out.
Array mel_weights(const Call& c, int32_t bins) {
  const int32_t bands = c.integer("num_mel_bins", 128);
  const double highest = c.number("sampling_rate", 16000) / 2;
  const double first = mel_of(c.number("min_freq", 20));
  const double step = (mel_of(c.number("max_freq", highest)) - first) / (bands + 1);
  std::vector<float> weights(byte_count(DataType::kFloat32, {to_dimension(bands), bins}) /
                             sizeof(float));
  for (int32_t band = 0; band < bands; ++band) {
    for (int32_t bin = 1; bin < bins; ++bin) {
      const double distance =
          std::abs(mel_of(highest * bin / (bins - 1)) - (first + (band + 1) * step)) / step;
      weights[static_cast<size_t>(band) * bins + bin] =
          static_cast<float>(std::max(1 - distance, 0.0));
    }
  }
  return Array::of({bands, bins}, weights);
}

Wire decibels(const Call& c, Wire power) {
  const double least = c.number("min_power", 1e-10);
  const double reference = 10 * std::log10(std::max(std::abs(c.number("ref_power", 1)), least));
  const Wire levels = unary(Op::LOG, maximum(power, least)) * (10 / std::numbers::ln10) - reference;
  // Keras takes the loudest of the whole batch.
  return maximum(levels,
                 reduce(Op::REDUCE_MAX, levels, sequence(levels.rank())) - c.number("top_db", 80));
}

Results lower_mel(const Call& c) {
  c.ignore("min_power ref_power top_db");
  const int32_t length = c.integer("fft_length", 2048);
  const int32_t stride = c.integer("sequence_stride", 512);
  require(length > 1 && stride > 0, "it needs a positive FFT length and stride");
  const Wire x = c.real();
  Ints margins(2 * static_cast<size_t>(std::max(x.rank(), 1)));
  margins.rbegin()[0] = margins.rbegin()[1] = length / 2;
  const Wire padded = emit(Op::MIRROR_PAD, {x, c.constant(Array::of({x.rank(), 2}, margins))},
                           Options::make(fb::CreateMirrorPadOptions, 0));
  const Wire starts =
      iota(binary(Op::FLOOR_DIV, size_along(padded, -1) - length, stride) + 1) * stride;
  const Wire frames =
      gather(padded, expand_dims(starts, 1) + iota(int_scalar(x, length)), x.rank() - 1);
  const Wire windowed =
      frames * c.constant(window_of(c["window"], c.integer("sequence_length", length), length));
  const Wire sizes = unary(Op::COMPLEX_ABS, real_fourier_transform(windowed, length));
  const double exponent = c.number("mag_exp", 2);
  const Wire power = exponent == 2 ? math::square(sizes) : binary(Op::POW, sizes, exponent);
  const Wire bands = fully_connected(power, c.constant(mel_weights(c, length / 2 + 1)));
  return move_axis(c.flag("power_to_db") ? decibels(c, bands) : bands, -1, -2);
}

}  // namespace

std::vector<Kind> audio_layers() {
  return {
      {"STFTSpectrogram", lower_stft, Mask::kOwn,
       [](const Layer& layer) {
         return Slots{{"real_kernel", !layer.config["mode"].is("imag")},
                      {"imag_kernel", !layer.config["mode"].is("real")}};
       }},
      {"MelSpectrogram", lower_mel},
  };
}

}  // namespace pare::keras
