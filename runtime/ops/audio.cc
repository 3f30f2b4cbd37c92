// Fourier transforms, spectrograms and mel-frequency cepstral coefficients.
#include "runtime/ops/audio.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "runtime/ops/custom_options.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

using Complex = std::complex<double>;
using std::numbers::pi;

constexpr int32_t kMostBands = 4096;

// For a size that is a power of two.
class FourierTransform {
 public:
  explicit FourierTransform(size_t size) : size_(size) {
    for (size_t half = 1; half < size; half *= 2) {
      for (size_t k = 0; k < half; ++k)
        turns_.push_back(std::polar(1.0, -pi * static_cast<double>(k) / static_cast<double>(half)));
    }
    for (size_t i = 1, reversed = 0; i < size; ++i) {
      size_t bit = size / 2;
      for (; reversed & bit; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) swaps_.emplace_back(i, reversed);
    }
  }

  // In place, over values that lie `step` apart.
  void operator()(Complex* values, size_t step = 1) const {
    for (const auto& [a, b] : swaps_) std::swap(values[a * step], values[b * step]);
    for (size_t half = 1; half < size_; half *= 2) {
      for (size_t start = 0; start < size_; start += 2 * half) {
        Complex* even = values + start * step;
        Complex* odd = even + half * step;
        for (const Complex& turn : std::span(turns_).subspan(half - 1, half)) {
          // Spelled out, since std::complex's product checks for infinities.
          const Complex turned(odd->real() * turn.real() - odd->imag() * turn.imag(),
                               odd->real() * turn.imag() + odd->imag() * turn.real());
          *odd = *even - turned;
          *even += turned;
          even += step;
          odd += step;
        }
      }
    }
  }

 private:
  size_t size_;
  std::vector<Complex> turns_;
  std::vector<std::pair<size_t, size_t>> swaps_;
};

void infer_rfft(const OpContext& context) {
  const Shape lengths = context.shape_operand(1);
  Shape shape = context.in().shape;
  require_type(context.in(), DataType::kFloat32, "the input");
  require(lengths.size() == 2 && shape.size() >= 2 && is_static(lengths) &&
              element_count(lengths) <= kLongestTransform &&
              std::has_single_bit(static_cast<uint64_t>(element_count(lengths))),
          "it needs two constant lengths that are powers of two");
  shape[shape.size() - 2] = lengths[0];
  shape.back() = lengths[1] / 2 + 1;
  context.set_output(DataType::kComplex64, shape);
}

Kernel prepare_rfft(const OpContext& context) {
  const Shape lengths = context.shape_operand(1);
  return [&x = context.in(), &y = context.out(), height = int64_t{lengths[0]},
          width = int64_t{lengths[1]}, down = FourierTransform(lengths[0]),
          across = FourierTransform(lengths[1]),
          plane = std::vector<Complex>(element_count(lengths))]() mutable {
    auto* target = y.as<std::complex<float>>();
    for (int64_t n = 0, count = element_count(x.shape, 0, x.rank() - 2); n < count; ++n) {
      std::ranges::fill(plane, 0);
      for (int64_t row = 0; row < std::min<int64_t>(height, x.dim(-2)); ++row) {
        std::copy_n(x.as<float>() + (n * x.dim(-2) + row) * x.dim(-1),
                    std::min<int64_t>(width, x.dim(-1)), &plane[row * width]);
        across(&plane[row * width]);
      }
      for (int64_t column = 0; column < y.dim(-1); ++column) down(&plane[column], width);
      for (int64_t row = 0; row < height; ++row)
        target = std::copy_n(&plane[row * width], y.dim(-1), target);
    }
  };
}

struct Framing {
  int32_t window;
  int32_t stride;
  bool squared;

  static Framing of(const OpContext& context) {
    const CustomOptions options(*context.node);
    const Framing framing{options.integer("window_size"), options.integer("stride"),
                          options.integer("magnitude_squared", 0) != 0};
    require(framing.window >= 2 && framing.window <= kLongestTransform && framing.stride >= 1,
            "its window or stride is out of range");
    return framing;
  }
  int32_t transform_size() const {
    return static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(window)));
  }
};

void infer_spectrogram(const OpContext& context) {
  const Value& x = context.in();
  require_rank(x, 2, "the audio");
  require_type(x, DataType::kFloat32, "the audio");
  const Framing framing = Framing::of(context);
  int32_t frames = kDynamic;
  if (x.dim(0) != kDynamic)
    frames = x.dim(0) < framing.window ? 0 : 1 + (x.dim(0) - framing.window) / framing.stride;
  context.set_output(DataType::kFloat32, {x.dim(1), frames, framing.transform_size() / 2 + 1});
}

Kernel prepare_spectrogram(const OpContext& context) {
  const Framing framing = Framing::of(context);
  std::vector<double> hann(framing.window);
  for (int32_t i = 0; i < framing.window; ++i)
    hann[i] = 0.5 - 0.5 * std::cos(2 * pi * i / framing.window);
  // Two frames go through one transform, as its real and its imaginary part.
  const size_t size = framing.transform_size();
  return [&x = context.in(), &y = context.out(), framing, hann, transform = FourierTransform(size),
          pair = std::vector<Complex>(size)]() mutable {
    const int64_t channels = y.dim(0);
    const int64_t frames = y.dim(1);
    const int64_t bins = y.dim(2);
    const auto samples_of = [&](int64_t row) {
      return x.as<float>() + row % frames * framing.stride * channels + row / frames;
    };
    for (int64_t row = 0; row < channels * frames; row += 2) {
      const int64_t partner = std::min(row + 1, channels * frames - 1);
      const float* first = samples_of(row);
      const float* second = samples_of(partner);
      std::fill(pair.begin() + framing.window, pair.end(), 0);
      for (int64_t i = 0; i < framing.window; ++i)
        pair[i] = {hann[i] * first[i * channels], hann[i] * second[i * channels]};
      transform(pair.data());
      for (int64_t bin = 0; bin < bins; ++bin) {
        const Complex mirrored = std::conj(pair[bin == 0 ? 0 : pair.size() - bin]);
        for (const auto& [target, twice] :
             {std::pair(partner, pair[bin] - mirrored), std::pair(row, pair[bin] + mirrored)}) {
          const auto power =
              static_cast<float>((twice.real() * twice.real() + twice.imag() * twice.imag()) / 4);
          y.as<float>()[target * bins + bin] = framing.squared ? power : std::sqrt(power);
        }
      }
    }
  };
}

void infer_mfcc(const OpContext& context) {
  const Value& x = context.in();
  require_rank(x, 3, "the spectrogram");
  require_type(x, DataType::kFloat32, "the spectrogram");
  const int32_t coefficients = CustomOptions(*context.node).integer("dct_coefficient_count");
  context.set_output(DataType::kFloat32, {x.dim(0), x.dim(1), to_dimension(coefficients)});
}

// A frequency bin gives `share` of its magnitude to the band `lower`, and the rest to the next.
struct MelBin {
  int64_t index;
  int32_t lower;
  double share;
};

// Bands count from 1. Band 0 and the one after the last only catch what spills over the ends.
std::vector<MelBin> mel_bins(const OpContext& context, int32_t bands) {
  const CustomOptions options(*context.node);
  const double low = options.integer("lower_frequency_limit");
  const double high = options.integer("upper_frequency_limit");
  const int32_t bins = context.in().dim(2);
  const auto rate = static_cast<double>(context.int_scalar(1));
  require(bins >= 2 && rate > 0 && low >= 0 && high > low, "its frequencies are out of range");
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const double hertz_per_bin = 0.5 * rate / (bins - 1);
  const double spacing = (mel(high) - mel(low)) / (bands + 1);
  const auto last = static_cast<int64_t>(high / hertz_per_bin);
  require(last < bins, "its upper frequency {} is over half the sample rate", high);
  std::vector<MelBin> result;
  for (auto bin = static_cast<int64_t>(1.5 + low / hertz_per_bin); bin <= last; ++bin) {
    const double position = (mel(static_cast<double>(bin) * hertz_per_bin) - mel(low)) / spacing;
    const int32_t lower = std::clamp(static_cast<int32_t>(position), 0, bands);
    result.push_back({bin, lower, lower + 1 - position});
  }
  return result;
}

Kernel prepare_mfcc(const OpContext& context) {
  const int32_t bands = CustomOptions(*context.node).integer("filterbank_channel_count");
  const int64_t coefficients = context.out().dim(2);
  require(coefficients > 0 && coefficients <= bands && bands <= kMostBands,
          "it cannot take {} coefficients from {} bands", coefficients, bands);
  std::vector<double> cosines;
  for (int32_t k = 0; k < coefficients; ++k) {
    for (int32_t band = 0; band < bands; ++band)
      cosines.push_back(std::sqrt(2.0 / bands) * std::cos(pi / bands * k * (band + 0.5)));
  }
  return [=, &x = context.in(), &y = context.out(), bins = mel_bins(context, bands),
          energy = std::vector<double>(bands + 2)]() mutable {
    constexpr double kFloor = 1e-12;
    for (int64_t frame = 0, frames = element_count(x.shape, 0, 2); frame < frames; ++frame) {
      std::ranges::fill(energy, 0);
      for (const MelBin& bin : bins) {
        const double magnitude =
            std::sqrt(static_cast<double>(x.as<float>()[frame * x.shape[2] + bin.index]));
        energy[bin.lower] += magnitude * bin.share;
        energy[bin.lower + 1] += magnitude * (1 - bin.share);
      }
      for (double& value : energy) value = std::log(std::max(value, kFloor));
      for (int64_t k = 0; k < coefficients; ++k) {
        y.as<float>()[frame * coefficients + k] = static_cast<float>(
            std::inner_product(energy.begin() + 1, energy.end() - 1, &cosines[k * bands], 0.0));
      }
    }
  };
}

}  // namespace

std::vector<OpDef> audio_ops() {
  return {
      {Op::RFFT2D, infer_rfft, prepare_rfft, operands(1)},
      {Op::CUSTOM, infer_spectrogram, prepare_spectrogram, 0, kAudioSpectrogram},
      {Op::CUSTOM, infer_mfcc, prepare_mfcc, operands(1), kMfcc},
  };
}

}  // namespace pare
