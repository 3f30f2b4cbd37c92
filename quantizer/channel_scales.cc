#include "quantizer/channel_scales.h"

#include <cmath>

namespace pare {
namespace {

// A product or a sum has to pay for its pass over the tensor, by cutting the error to this share.
constexpr double kWorthwhile = 0.7;
// The powers of a channel's range by which it is divided. Its weights' range gets the rest.
constexpr std::array kStrengths = {0.35F, 0.5F, 0.65F, 0.8F};
// The weights' error is predicted from this many of a layer's outputs.
constexpr int64_t kOutputsSampled = 64;
// A channel's range is about this many of its standard deviations.
constexpr double kDeviationsPerRange = 8;
// No channel is scaled up by more than this beside the widest.
constexpr float kMostRatio = 1e6F;

// Calls visit(input channel, weight) for each weight of one output.
void for_each_weight(const ReadingLayer& reader, int64_t output, const auto& visit) {
  const int64_t count = reader.layer.group_channels();
  const int64_t first = reader.layer.group_of(output) * count;
  const std::span<float> row = reader.real->row(output);
  for (size_t tap = 0; tap < row.size(); tap += count) {
    for (int64_t c = 0; c < count; ++c) visit(first + c, row[tap + c]);
  }
}

// Padding stands for zeros, which an offset would change.
bool takes_offsets(const ReadingLayer& reader) {
  const Geometry& g = reader.layer.geometry;
  return g.height.size == 1 && g.width.size == 1;
}

std::vector<float> middles_of(const std::vector<Range>& ranges) {
  std::vector<float> middles;
  for (const Range& range : ranges) middles.push_back(range.min / 2 + range.max / 2);
  return middles;
}

// Of the grid that all channels share.
double step_of(const std::vector<Range>& ranges, const ChannelScales& scales) {
  Range all{0, 0};
  for (int64_t c = 0; c < std::ssize(ranges); ++c) all.include(scales.of(c, ranges[c]));
  return all.width() / Grid::kSteps;
}

// How far each channel reaches from its offset.
std::vector<float> reaches_of(const std::vector<Range>& ranges, const std::vector<float>& offsets) {
  const ChannelScales shifted{std::vector<float>(ranges.size(), 1), offsets};
  std::vector<float> reaches;
  for (int64_t c = 0; c < std::ssize(ranges); ++c)
    reaches.push_back(shifted.of(c, ranges[c]).peak());
  const float least = std::ranges::max(reaches) / kMostRatio;
  for (float& reach : reaches) reach = std::max(reach, least);
  return reaches;
}

// Predicts the error in the readers' outputs, taking each rounding as uniform noise.
class InputNoise {
 public:
  InputNoise(const std::vector<Range>& ranges, std::span<const ReadingLayer> readers)
      : ranges_(ranges), readers_(readers), squares_(ranges.size()), peaks_(ranges.size()) {
    for (const ReadingLayer& reader : readers) {
      std::ranges::transform(squares_, reader.input_squares(), squares_.begin(), std::plus<>());
      std::ranges::transform(peaks_, reader.input_peaks(), peaks_.begin(), std::ranges::max);
    }
  }

  ChannelScales scales_at(float strength, const std::vector<float>& offsets) const {
    const float least_peak = std::ranges::max(peaks_) / kMostRatio;
    ChannelScales scales{reaches_of(ranges_, offsets), offsets};
    for (size_t c = 0; c < peaks_.size(); ++c) {
      scales.factors[c] = std::pow(std::max(peaks_[c], least_peak), 1 - strength) /
                          std::pow(scales.factors[c], strength);
    }
    return scales;
  }

  double error_with(const ChannelScales& scales) const {
    const double step = step_of(ranges_, scales);
    double sum = 0;
    for (size_t c = 0; c < ranges_.size(); ++c)
      sum += squares_[c] * std::pow(step / scales.factors[c], 2);
    for (const ReadingLayer& reader : readers_) sum += of_weights(reader, scales.factors);
    return std::sqrt(sum);
  }

 private:
  double of_weights(const ReadingLayer& reader, const std::vector<float>& factors) const {
    const int64_t outputs = reader.layer.outputs();
    const int64_t count = std::min(outputs, kOutputsSampled);
    const double steps = (1 << (reader.bits - 1)) - 1;
    double sum = 0;
    double all_inputs = 0;
    float layer_peak = 0;
    for (int64_t i = 0; i < count; ++i) {
      float peak = 0;
      double inputs = 0;
      for_each_weight(reader, outputs * i / count, [&](int64_t c, float weight) {
        peak = std::max(peak, std::abs(weight) / factors[c]);
        const double deviation = ranges_[c].width() * factors[c] / kDeviationsPerRange;
        inputs += weight == 0 ? 0 : deviation * deviation;
      });
      sum += inputs * peak * peak;
      all_inputs += inputs;
      layer_peak = std::max(layer_peak, peak);
    }
    if (!reader.has_channel_scales) sum = all_inputs * layer_peak * layer_peak;
    return sum / (steps * steps) * static_cast<double>(outputs) / static_cast<double>(count);
  }

  const std::vector<Range>& ranges_;
  std::span<const ReadingLayer> readers_;
  // Of the weights that read each channel.
  std::vector<float> squares_;
  std::vector<float> peaks_;
};

// The geometric mean of the steps that the channels get, in their own units.
double usual_step(const std::vector<Range>& ranges, const ChannelScales& scales) {
  double sum = 0;
  for (const float factor : scales.factors) sum -= std::log(factor);
  return step_of(ranges, scales) * std::exp(sum / static_cast<double>(ranges.size()));
}

}  // namespace

std::vector<Range> expected_ranges(const TensorStatistics& seen) {
  // On each side, as a share of the channel's width. A value that is cut off does far more harm
  // than a coarser step, so the room is several times what unseen samples have already needed.
  constexpr float kLeastRoom = 0.1F;
  constexpr float kManyValues = 1000;
  constexpr float kRoomPerSurprise = 4;
  const float room =
      std::max(kLeastRoom * std::max(1.0F, std::cbrt(kManyValues / static_cast<float>(seen.count))),
               kRoomPerSurprise * seen.surprise);
  // A channel that was nearly silent on the samples may wake on others.
  std::vector<float> widths;
  for (const Range& channel : seen.channels) widths.push_back(channel.width());
  if (widths.empty()) return {};
  std::ranges::sort(widths);
  const float usual_width = widths[widths.size() / 2];
  const Range all = seen.range();
  std::vector<Range> ranges;
  for (const Range& channel : seen.channels) {
    const bool is_quiet = channel.width() == 0 || (all.min > -all.max / 8 && channel.min <= 0);
    const float more =
        std::max(room * channel.width(), is_quiet ? usual_width - channel.width() : 0);
    ranges.push_back(
        {std::max(channel.min - more, all.min), std::min(channel.max + more, all.max)});
  }
  return ranges;
}

std::vector<float> ReadingLayer::input_peaks() const {
  std::vector<float> peaks(layer.geometry.in_channels);
  for (int64_t output = 0; output < layer.outputs(); ++output) {
    for_each_weight(*this, output, [&](int64_t c, float weight) {
      peaks[c] = std::max(peaks[c], std::abs(weight));
    });
  }
  return peaks;
}

std::vector<float> ReadingLayer::input_squares() const {
  std::vector<float> squares(layer.geometry.in_channels);
  for (int64_t output = 0; output < layer.outputs(); ++output)
    for_each_weight(*this, output, [&](int64_t c, float weight) { squares[c] += weight * weight; });
  return squares;
}

void ReadingLayer::make_up_for(const ChannelScales& scales) const {
  for (int64_t output = 0; output < layer.outputs(); ++output) {
    double shift = 0;
    for_each_weight(*this, output, [&](int64_t c, float& weight) {
      shift += double{weight} * scales.offset(c);
      weight /= scales.factors[c];
    });
    real->bias[output] += static_cast<float>(shift);
  }
}

ChannelScales scales_for_input(const TensorStatistics& seen,
                               std::span<const ReadingLayer> readers) {
  const std::vector<Range> ranges = expected_ranges(seen);
  const InputNoise noise(ranges, readers);
  ChannelScales best;
  double least = noise.error_with({std::vector<float>(ranges.size(), 1)});
  const auto try_with = [&](const std::vector<float>& offsets) {
    least *= kWorthwhile;
    for (const float strength : kStrengths) {
      ChannelScales scales = noise.scales_at(strength, offsets);
      const double error = noise.error_with(scales);
      if (error < least) std::tie(best, least) = std::pair(std::move(scales), error);
    }
  };
  try_with({});
  if (std::ranges::all_of(readers, takes_offsets)) try_with(middles_of(ranges));
  return best;
}

ChannelScales scales_for_output(const TensorStatistics& seen, bool may_shift) {
  const std::vector<Range> ranges = expected_ranges(seen);
  ChannelScales best;
  double least = step_of(ranges, {std::vector<float>(ranges.size(), 1)});
  const auto try_with = [&](const std::vector<float>& offsets) {
    least *= kWorthwhile;
    ChannelScales scales{reaches_of(ranges, offsets), offsets};
    for (float& factor : scales.factors) factor = 1 / factor;
    const double step = usual_step(ranges, scales);
    if (step < least) std::tie(best, least) = std::pair(std::move(scales), step);
  };
  try_with({});
  if (may_shift) try_with(middles_of(ranges));
  return best;
}

}  // namespace pare
